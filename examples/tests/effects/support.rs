//! Machines to try the examples on.

use std::path::Path;

use heddle_components::TOPOLOGIES;
use heddle_engine::{Graph, Outcome, Services, Simulation, Statistics, Threads, Time, Topology};

/// A built-in GPU or a file of `topologies/`, with `changes`.
pub fn graph(name: &str, changes: &[&str]) -> Graph {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("topologies").join(name);
    let mut topology = Topology::load(if file.is_file() { file.to_str().unwrap() } else { name }, TOPOLOGIES).unwrap();
    changes.iter().for_each(|change| topology.set(change).unwrap());
    topology.expand().unwrap()
}

/// Each component's counters after traffic generators, in the places of the SMs, have run to their end.
pub fn traffic(name: &str, changes: &[&str]) -> Statistics {
    let graph = graph(name, &[&["sm=Traffic", "dispatcher=Remove", "blocks=Remove"], changes].concat());
    let mut simulation = Simulation::new(graph, Services::default(), Threads::up_to(1)).unwrap();
    assert_eq!(simulation.run(Time::NEVER).unwrap(), Outcome::Idle);
    assert!(simulation.deadlock().is_none(), "{:?}", simulation.deadlock());
    simulation.totals()
}
