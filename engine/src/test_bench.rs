//! Drives one component alone.

use crate::graph::{GraphBuilder, NodeSpec};
use crate::{
    Build, Channel, Clock, Component, ComponentType, Context, Cycle, Error, Link, Message, MessageType, NodeId,
};
use crate::{Output, Peer, PortInfo, Ports, Result, Services, Simulation, Statistics, Threads, ensure};
use serde::{Deserialize, Serialize};
use std::any::{Any, TypeId, type_name};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

const SUBJECT: NodeId = NodeId(0);

/// Sends one message, if there is room.
type Attempt = Box<dyn FnMut(&mut Context) -> bool + Send>;

/// Stands in for one peer of one port.
#[derive(Default, Serialize, Deserialize)]
struct Probe {
    #[serde(skip)]
    receives: Option<MessageType>,
    #[serde(skip)]
    unsent: VecDeque<Attempt>,
    stalled: bool,
    received: Vec<(Cycle, Vec<u8>)>,
}

static PROBE: ComponentType = ComponentType::new::<Probe>("Probe", "A test bench's end of a link.");

impl Component for Probe {
    type Parameters = ();
    type Ports = ();

    fn build(_: &(), _: (), build: &Build) -> Result<Probe> {
        Ok(Probe { receives: build.node.ports().find_map(|(port, _)| port.receives), ..Probe::default() })
    }

    fn wake(&mut self, context: &mut Context) {
        while self.unsent.front_mut().is_some_and(|attempt| attempt(context)) {
            self.unsent.pop_front();
        }
        let Some(message) = self.receives.filter(|_| !self.stalled) else { return };
        for payload in context.ports.inputs[0].save_payloads(message).expect("a message can be serialised") {
            if context.ports.inputs[0].ready() <= context.now {
                context.ports.inputs[0].pop(context.now, context.ports.clock, context.outbox);
                self.received.push((context.now, payload));
            }
        }
    }
}

/// A [`TestBench`] that is being set up.
pub struct TestBenchSetup<C: Component> {
    parameters: C::Parameters,
    peers: Vec<(String, usize)>,
    services: Services,
    clock: Clock,
    latency: Cycle,
    bytes_per_cycle: Option<f64>,
    credits: u16,
}

impl<C: Component> TestBenchSetup<C> {
    /// Gives a port `count` peers in place of one. With none, an optional port is left open.
    pub fn peers(mut self, port: &str, count: usize) -> Self {
        self.peers.push((port.to_owned(), count));
        self
    }

    /// Shares a service with the component.
    pub fn service<T: Any + Send + Sync>(self, service: Arc<T>) -> Self {
        self.services.insert(service);
        self
    }

    /// Sets the clock, in place of 1 GHz.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets every link's latency, width and credits, in place of one cycle, no limit and 16.
    pub fn links(self, latency: Cycle, bytes_per_cycle: Option<f64>, credits: u16) -> Self {
        Self { latency: latency.max(1), bytes_per_cycle, credits: credits.max(1), ..self }
    }

    /// Builds the component and its peers.
    pub fn start(self) -> Result<TestBench<C>> {
        let ports: Arc<[PortInfo]> = C::Ports::describe().into();
        let names = || ports.iter().map(|port| port.name);
        if let Some((name, _)) = self.peers.iter().find(|(name, _)| !names().any(|port| port == name)) {
            return Err(Error::unknown("port", name, names()));
        }
        let registered = ComponentType::all().into_iter().find(|kind| kind.id == TypeId::of::<C>());
        let kind = registered.ok_or_else(|| format!("`{}` needs `register_component!`", type_name::<C>()))?;
        let (clock, mut builder) = (self.clock, GraphBuilder::default());
        let spec = |path: String, array: &str, kind, ports, parameters| NodeSpec {
            path,
            array: array.into(),
            kind,
            ports,
            parameters,
            clock,
            origin: None,
        };
        builder.add_node(spec("subject".into(), "subject", kind, ports.clone(), Arc::new(self.parameters)))?;
        let rate = self.bytes_per_cycle.map(|width| width * clock.hertz());
        let latency = clock.time_of(self.latency);
        let channel = Channel { latency, send_rate: rate, receive_rate: rate, credits: Some(self.credits) };
        for (position, port) in ports.iter().enumerate() {
            builder.add_link(Link { name: port.name.to_owned(), forward: channel, backward: channel });
            let mirror: Arc<[_]> = [PortInfo { sends: port.receives, receives: port.sends, ..port.clone() }].into();
            for peer in 0..self.peers.iter().rfind(|(name, _)| name == port.name).map_or(1, |(_, count)| *count) {
                let path = format!("probe.{}[{peer}]", port.name);
                let ends = [
                    (SUBJECT, position),
                    (builder.add_node(spec(path, "probe", &PROBE, mirror.clone(), Arc::new(())))?, 0),
                ];
                builder.connect(ends[usize::from(port.sends.is_none())], ends[usize::from(port.sends.is_some())])?;
            }
        }
        let graph = builder.finish(vec![("main".to_owned(), clock)], latency, latency);
        graph.check_linked()?;
        Ok(TestBench {
            simulation: Simulation::new(graph, self.services, Threads::up_to(1))?,
            clock,
            subject: PhantomData,
        })
    }
}

/// One component with a probe on each of its ports.
///
/// Its methods panic on a port or a peer that doesn't exist, or a message of the wrong type, as a test should.
pub struct TestBench<C = ()> {
    simulation: Simulation,
    clock: Clock,
    subject: PhantomData<C>,
}

impl TestBench {
    /// Starts to set up a bench for a `C`.
    #[expect(clippy::new_ret_no_self, reason = "the bench itself exists once it is started")]
    pub fn new<C: Component>(parameters: C::Parameters) -> TestBenchSetup<C> {
        let (peers, services, clock) = Default::default();
        TestBenchSetup { parameters, peers, services, clock, latency: 1, bytes_per_cycle: None, credits: 16 }
    }
}

impl<C: Component> TestBench<C> {
    fn probes(&self, port: &str) -> (PortInfo, Vec<NodeId>) {
        let found = self.simulation.graph().node(SUBJECT).ports().find(|(info, _)| info.name == port);
        let (info, peers) = found.unwrap_or_else(|| panic!("the component has no port `{port}`"));
        (info.clone(), peers.iter().map(|peer| peer.node).collect())
    }

    fn probe(&mut self, node: NodeId) -> &mut Probe {
        self.simulation.component_mut(node).expect("every peer is a probe")
    }

    /// Sends `message` to `port` from one of its peers, now or as soon as there is room.
    pub fn send<M: Message>(&mut self, port: &str, peer: Peer, message: M) {
        let (info, probes) = self.probes(port);
        assert!(info.receives.is_some_and(|kind| kind.is::<M>()), "`{port}` {}", info.signature());
        self.probe(probes[peer])
            .unsent
            .push_back(Box::new(move |context| Output::new(0).try_send(context, 0, message)));
    }

    /// Takes what the peers of `port` have received, with the cycle and the peer, in order.
    pub fn received<M: Message>(&mut self, port: &str) -> Vec<(Cycle, Peer, M)> {
        let (info, probes) = self.probes(port);
        assert!(info.sends.is_some_and(|kind| kind.is::<M>()), "`{port}` {}", info.signature());
        let mut all = Vec::new();
        for (peer, probe) in probes.into_iter().enumerate() {
            let decode = |(cycle, bytes): (Cycle, Vec<u8>)| {
                (cycle, peer, postcard::from_bytes(&bytes).expect("a message survives serde"))
            };
            all.extend(self.probe(probe).received.drain(..).map(decode));
        }
        all.sort_by_key(|&(cycle, peer, _)| (cycle, peer));
        all
    }

    /// Makes the peers of `port` stop receiving, or go on, to put back-pressure on the component.
    pub fn stall(&mut self, port: &str, stalled: bool) {
        self.probes(port).1.into_iter().for_each(|probe| self.probe(probe).stalled = stalled);
    }

    /// Lets `cycles` pass, rounded up to a multiple of the links' latency.
    pub fn run(&mut self, cycles: Cycle) -> Result<()> {
        let until = self.simulation.now() + self.clock.time_of(cycles);
        while self.simulation.run(until)? == crate::Outcome::Stopped {}
        self.simulation.skip_to(until);
        Ok(())
    }

    /// Runs until nothing is left to happen. It is an error if that takes over `limit` cycles, or is a deadlock.
    pub fn finish(&mut self, limit: Cycle) -> Result<()> {
        let until = self.simulation.now() + self.clock.time_of(limit);
        while self.simulation.run(until)? != crate::Outcome::Idle {
            ensure!(self.simulation.now() < until, "still busy after {limit} cycles");
        }
        self.simulation.deadlock().map_or(Ok(()), Err)
    }

    /// The present cycle.
    pub fn now(&self) -> Cycle {
        self.clock.cycle_at(self.simulation.now())
    }

    /// The component, which is woken to act on any change.
    pub fn component(&mut self) -> &mut C {
        self.simulation.component_mut(SUBJECT).expect("the subject is a C")
    }

    /// Its counters over all jobs, under the path `subject`.
    pub fn statistics(&mut self) -> Statistics {
        self.simulation.totals()
    }
}
