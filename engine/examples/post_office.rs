//! The engine with no GPU: customers queue at the counters of a post office.
//!
//! Each counter's queue is an M/D/1 system, so the mean wait can be checked against theory. Run it with
//! `cargo run -p heddle-engine --example post_office -- counters=5 counter.service=30`: the arguments change the topology.

use heddle_engine::*;
use serde::{Deserialize, Serialize};

const TOPOLOGY: &str = r#"(
    format: 1,
    parameters: (counters: 4, gap: 10),
    clocks: (minutes: "1 kHz"),
    components: (
        door: Door(customers: 200000, mean_gap: gap),
        counter: Desk(count: counters, service: 24),
    ),
    links: (hall: (from: "door.hall", to: "counter.queue", latency: 1, credits: Unlimited)),
)"#;

/// Statistics are kept for each job, and here there is just one.
const DAY: JobId = JobId(0);

/// Messages are plain data.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Customer {
    joined_queue: Cycle,
}

impl Message for Customer {
    fn wire_bytes(&self) -> u32 {
        1
    }
}

parameters! {
    struct DoorParameters {
        /// How many come in all.
        customers: u64 = 1000,
        /// The mean time from one to the next.
        mean_gap: f64 [cycles] = 10.0,
    }
}

ports! {
    struct DoorPorts {
        /// Leads to every counter.
        hall: Output<Customer>,
    }
}

/// A component's whole state is serde data, its random numbers included.
#[derive(Serialize, Deserialize)]
struct Door {
    left: u64,
    mean_gap: f64,
    next_arrival: f64,
    seed: u64,
    hall: Output<Customer>,
}

register_component!(Door, "Lets customers in at random times, each to a random counter.");

impl Door {
    /// From 0 up to 1.
    fn random(&mut self) -> f64 {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 11) as f64 / (1u64 << 53) as f64
    }
}

impl Component for Door {
    type Parameters = DoorParameters;
    type Ports = DoorPorts;

    fn build(parameters: &DoorParameters, ports: DoorPorts, _: &Build) -> Result<Self> {
        Ok(Door {
            left: parameters.customers,
            mean_gap: parameters.mean_gap,
            next_arrival: 0.0,
            seed: 1,
            hall: ports.hall,
        })
    }

    /// Every component is woken at cycle 0. This one then asks for each of its later wake-ups.
    fn wake(&mut self, context: &mut Context) {
        while self.left > 0 && self.next_arrival as Cycle <= context.now() {
            let counter = (self.random() * self.hall.peers(context) as f64) as Peer;
            if !self.hall.try_send(context, counter, Customer { joined_queue: context.now() + 1 }) {
                return;
            }
            self.next_arrival -= self.mean_gap * (1.0 - self.random()).ln();
            self.left -= 1;
        }
        context.wake_at(if self.left > 0 { self.next_arrival as Cycle } else { NEVER });
    }
}

parameters! {
    struct DeskParameters {
        /// How long each customer takes.
        service: u64 [cycles] = 1,
    }
}

ports! {
    struct DeskPorts {
        /// Where customers wait.
        queue: Input<Customer>,
    }
}

counters! {
    struct DeskCounters {
        /// From joining the queue to being served.
        wait: Histogram [cycles],
    }
}

#[derive(Serialize, Deserialize)]
struct Desk {
    service: Cycle,
    free_at: Cycle,
    queue: Input<Customer>,
    counters: PerJob<DeskCounters>,
}

register_component!(Desk, "Serves one customer at a time.");

impl Component for Desk {
    type Parameters = DeskParameters;
    type Ports = DeskPorts;

    fn build(parameters: &DeskParameters, ports: DeskPorts, _: &Build) -> Result<Self> {
        ensure!(parameters.service > 0, "`service` must be at least 1");
        Ok(Desk { service: parameters.service, free_at: 0, queue: ports.queue, counters: PerJob::default() })
    }

    /// The port's own queue is the line of customers: whoever isn't received stays in it.
    fn wake(&mut self, context: &mut Context) {
        if context.now() >= self.free_at
            && let Some((_, customer)) = self.queue.recv(context)
        {
            self.counters.of(DAY).wait.record(context.now() - customer.joined_queue);
            self.free_at = context.now() + self.service;
        }
        if context.now() < self.free_at {
            context.wake_at(self.free_at);
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<DeskCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }
}

fn waits(changes: impl IntoIterator<Item = String>) -> Result<Histogram> {
    let mut topology = Topology::parse("post_office", TOPOLOGY)?;
    changes.into_iter().try_for_each(|change| topology.set(&change))?;
    let mut simulation = Simulation::new(topology.expand()?, Services::default(), Threads::up_to(2))?;
    simulation.run(Time::NEVER)?;
    Ok(simulation.statistics(DAY).histogram("counter", "wait"))
}

fn main() -> Result<()> {
    let waits = waits(std::env::args().skip(1))?;
    println!(
        "{} customers waited {:.1} minutes on average, and 1% over {}",
        waits.count(),
        waits.mean(),
        waits.quantile(0.99)
    );
    Ok(())
}

#[test]
fn the_mean_wait_is_that_of_an_m_d_1_queue() {
    let (service, utilisation) = (24.0, 24.0 / (4.0 * 10.0));
    let theory = utilisation * service / (2.0 * (1.0 - utilisation));
    let mean = waits([]).unwrap().mean();
    assert!((mean / theory - 1.0).abs() < 0.03, "{mean}, and {theory} in theory");
}
