//! Clients that ask servers, chosen at random, and fold each answer and its cycle into a checksum.

use heddle_engine::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Packet {
    pub value: u64,
    pub sent: Cycle,
    pub bytes: u32,
    pub job: JobId,
}

impl Packet {
    pub fn of(value: u64, bytes: u32) -> Packet {
        Packet { value, sent: 0, bytes, job: JobId(0) }
    }
}

impl Message for Packet {
    fn wire_bytes(&self) -> u32 {
        self.bytes
    }
}

pub trait Picker: AnyPolicy {
    fn pick(&mut self) -> u64;
}

impl SlotKind for dyn Picker {
    const NAME: &str = "picker";
    type Setup = u64;
}

parameters! {
    pub struct ScatterParameters {
        /// Added to the client's own seed.
        seed: u64 = 0,
    }
}

#[derive(Serialize, Deserialize)]
struct Scatter(u64);

impl Policy<dyn Picker> for Scatter {
    type Parameters = ScatterParameters;
    fn build(parameters: ScatterParameters, client: &u64) -> Result<Self> {
        Ok(Scatter(client * 1000 + parameters.seed))
    }
}

impl Picker for Scatter {
    fn pick(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 >> 33
    }
}

register_policy!(Scatter as dyn Picker, "Picks at random.");

parameters! {
    pub struct ClientParameters {
        /// How many questions it asks.
        requests: u64 = 40,
        /// How many may be open.
        outstanding: u64 = 4,
        /// Whom it asks.
        picker: Choice<dyn Picker> = Choice::named("Scatter"),
        /// Whether it stops the run when it is done.
        stops: bool = false,
    }
}

ports! {
    pub struct ClientPorts {
        /// Questions and answers.
        servers: Duplex<Packet, Packet>,
    }
}

counters! {
    pub struct ClientCounters {
        /// Answers received.
        answers: u64 [packets],
        /// A digest of them, their order and their cycles.
        checksum: u64 [none],
        /// From question to answer.
        latency: Histogram [cycles],
    }
}

#[derive(Serialize, Deserialize)]
pub struct Client {
    pub parameters: ClientParameters,
    ports: ClientPorts,
    picker: Slot<dyn Picker>,
    next: u64,
    asked: u64,
    pub answered: u64,
    counters: PerJob<ClientCounters>,
}

impl Component for Client {
    type Parameters = ClientParameters;
    type Ports = ClientPorts;

    fn build(parameters: &ClientParameters, ports: ClientPorts, build: &Build) -> Result<Self> {
        ensure!(parameters.outstanding > 0, "`outstanding` must be above zero");
        let mut picker = parameters.picker.build(&build.node.id().0.into())?;
        let (next, counters) = (picker.pick(), PerJob::default());
        Ok(Client { parameters: parameters.clone(), ports, picker, next, asked: 0, answered: 0, counters })
    }

    fn wake(&mut self, context: &mut Context) {
        let Duplex { output, input } = self.ports.servers;
        while let Some((peer, answer)) = input.recv(context) {
            self.answered += 1;
            let counters = self.counters.of(answer.job);
            counters.answers += 1;
            counters.checksum += (answer.value + context.now() + peer as u64) * self.answered % 1_000_003;
            counters.latency.record(context.now() - answer.sent);
            if self.parameters.stops && self.answered == self.parameters.requests {
                context.stop();
            }
        }
        while self.asked < self.parameters.requests.min(self.answered + self.parameters.outstanding) {
            let job = JobId(self.asked as u32 % 2);
            let question = Packet { value: self.next, sent: context.now(), bytes: 8 + self.next as u32 % 100, job };
            if !output.try_send(context, self.next as usize % output.peers(context), question) {
                break;
            }
            (self.asked, self.next) = (self.asked + 1, self.picker.pick());
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<ClientCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }

    fn waiting_for(&self) -> Option<String> {
        (self.asked > self.answered).then(|| format!("{} answers", self.asked - self.answered))
    }
}

register_component!(Client, "Asks servers.");

choices! {
    pub enum Fault {
        /// It works.
        Sound,
        /// It takes no question.
        Deaf,
        /// It answers none.
        Forgetful,
        /// It panics at the first.
        Panicky,
        /// It reports an error at the first.
        Failing,
    }
}

parameters! {
    pub struct ServerParameters {
        /// From one question to the next.
        interval: u64 [cycles] = 0,
        /// From a question to its answer.
        latency: u64 [cycles] = 0,
        /// Unused, but it has a unit.
        size: u64 [bytes] = 1024,
        /// What is wrong with it.
        fault: Fault = Fault::Sound,
    }
}

ports! {
    pub struct ServerPorts {
        /// Questions and answers.
        clients: Duplex<Packet, Packet>,
        /// Gets a copy of each question, if there is room.
        log: Option<Output<Packet>>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Server {
    parameters: ServerParameters,
    ports: ServerPorts,
    free: Cycle,
    digest: u64,
}

impl Component for Server {
    type Parameters = ServerParameters;
    type Ports = ServerPorts;

    fn build(parameters: &ServerParameters, ports: ServerPorts, _: &Build) -> Result<Self> {
        Ok(Server { parameters: parameters.clone(), ports, free: 0, digest: 0 })
    }

    fn wake(&mut self, context: &mut Context) {
        let Duplex { output, input } = self.ports.clients;
        while let Some((peer, question)) = input.peek(context) {
            match self.parameters.fault {
                Fault::Deaf => return,
                Fault::Forgetful => {}
                Fault::Panicky => panic!("out of tea"),
                Fault::Failing => return context.fail("out of coffee"),
                Fault::Sound if context.now() < self.free => return context.wake_at(self.free),
                Fault::Sound if !output.can_send(context, peer) => return,
                Fault::Sound => {
                    self.digest = (self.digest * 31 + question.value) % 1_000_003;
                    let answer = Packet { value: self.digest, ..question };
                    output.send_at(context, peer, answer, context.now() + self.parameters.latency);
                }
            }
            self.ports.log.map(|log| log.try_send(context, 0, question));
            input.recv(context);
            self.free = context.now() + self.parameters.interval;
        }
    }
}

register_component!(Server, "Answers clients.");

pub const MACHINE: &str = r#"(
    format: 1,
    parameters: (clients: 3, servers: 2, storage: "8 KiB"),
    clocks: (main: "1755 MHz", slow: "877 MHz"),
    components: (
        client: Client(count: clients),
        server: Server(count: servers, clock: slow, interval: 2, size: "storage / servers"),
    ),
    links: (
        net: (from: "client.servers", to: "server.clients", latency: 40, width: 32, credits: 2),
    ),
)"#;

pub fn graph(assignments: &[&str]) -> Result<Graph> {
    let mut topology = Topology::parse("machine.ron", MACHINE)?;
    assignments.iter().try_for_each(|assignment| topology.set(assignment))?;
    topology.expand()
}

pub fn simulation(assignments: &[&str], threads: usize) -> Simulation {
    Simulation::new(graph(assignments).unwrap(), Services::default(), Threads::exactly(threads)).unwrap()
}

/// Runs to the end, and gives all that must not depend on the host.
pub fn finish(simulation: &mut Simulation) -> (Time, Statistics, Vec<LinkStatistics>) {
    while simulation.run(Time::NEVER).unwrap() != Outcome::Idle {}
    assert!(simulation.deadlock().is_none(), "{:?}", simulation.deadlock());
    (simulation.now(), simulation.totals(), simulation.link_statistics())
}
