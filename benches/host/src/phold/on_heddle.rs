use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use heddle_engine::*;
use serde::{Deserialize, Serialize};

use crate::{LOOKAHEAD, NANOSECONDS, PROCESSES, Run, Token};

impl Message for Token {
    fn wire_bytes(&self) -> u32 {
        8
    }
}

ports! {
    struct ProcessPorts {
        /// From every process.
        input: Input<Token>,
        /// To every process.
        output: Output<Token>,
    }
}

#[derive(Serialize, Deserialize)]
struct Process {
    ports: ProcessPorts,
    held: BinaryHeap<Reverse<(Cycle, Token)>>,
    received: u64,
}

register_component!(Process, "Holds each token for a while, and passes it on.");

impl Component for Process {
    type Parameters = ();
    type Ports = ProcessPorts;

    fn build(_: &(), ports: ProcessPorts, build: &Build) -> Result<Self> {
        let held = Token::first(build.node.ordinal()).map(|token| Reverse((token.hold(), token))).collect();
        Ok(Process { ports, held, received: 0 })
    }

    fn wake(&mut self, context: &mut Context) {
        while let Some((_, token)) = self.ports.input.recv(context) {
            self.received += 1;
            self.held.push(Reverse((context.now() + token.next().hold(), token.next())));
        }
        while let Some(&Reverse((due, token))) = self.held.peek() {
            if due > context.now() {
                return context.wake_at(due);
            }
            self.ports.output.send(context, token.destination(), token);
            self.held.pop();
        }
    }
}

pub fn run(threads: usize) -> Run {
    let topology = format!(
        "(format: 1, components: (process: Process(count: {PROCESSES})),
          links: (all: (from: \"process.output\", to: \"process.input\", latency: {LOOKAHEAD}, credits: Unlimited)))"
    );
    let graph = Topology::parse("phold", &topology).and_then(|topology| topology.expand()).unwrap();
    let mut simulation = Simulation::new(graph, Services::default(), Threads::up_to(threads)).unwrap();
    let start = Instant::now();
    simulation.run(Time::from_nanoseconds(NANOSECONDS)).unwrap();
    let processes = simulation.graph().nodes().iter().filter_map(|node| simulation.component::<Process>(node.id()));
    (processes.map(|process| process.received).sum(), start.elapsed())
}
