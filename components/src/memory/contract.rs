//! The test that every component of the memory system must pass, a plug-in too.
//!
//! ```
//! heddle_components::memory::contract::check("Cache(size: \"8 KiB\", mshrs: 2)")?;
//! # Ok::<(), heddle_engine::Error>(())
//! ```

use heddle_engine::{
    ComponentType, Outcome, Result, Services, Simulation, Statistics, Threads, Time, Topology, ensure,
};

const GENERATORS: u64 = 3;
const REQUESTS: u64 = 200;

/// The generators' parameters: a stream, a small set of lines under every operation, and a hot spot.
const TRAFFIC: [&str; 3] = [
    "pattern: Streaming",
    "pattern: Random, footprint: 32768, size: 32, writes: 0.3, atomics: 0.2",
    "pattern: HotSpot, size: 64, writes: 0.4, atomics: 0.1",
];

/// Far longer than any working component takes.
const PATIENCE_SECONDS: f64 = 0.01;

/// Drives `component`, as a topology would write it, with reads, writes, atomics and fences through tiny queues.
///
/// It needs a port `upstream`; a port `downstream`, if it has one, is wired to an ideal memory. It passes if it answers
/// each request that needs a reply just once and to its sender, comes to rest with no work left, and gives the same
/// statistics on one thread, on three, and across a checkpoint.
pub fn check(component: &str) -> Result<()> {
    let kind = ComponentType::find(component.split('(').next().unwrap_or(component).trim())?;
    let (memory, link) = match kind.ports().iter().any(|port| port.name == "downstream") {
        true => (
            "memory: IdealMemory(latency: 20)",
            r#"below: (from: "tested.downstream", to: "memory.upstream", latency: 4, credits: 2)"#,
        ),
        false => ("", ""),
    };
    for traffic in TRAFFIC {
        let text = format!(
            r#"(format: 1, window: 4, epoch: 4,
                components: (traffic: Traffic(count: {GENERATORS}, requests: {REQUESTS}, {traffic}), tested: {component}, {memory}),
                links: (above: (from: "traffic.memory", to: "tested.upstream", latency: 4, credits: 2), {link}))"#
        );
        let checked = Topology::parse("the contract test", &text).and_then(|topology| check_topology(&topology));
        let sent = checked.map_err(|error| format!("`{component}` breaks the contract under `{traffic}`: {error}"))?;
        let sent = sent.total("Traffic", "requests");
        ensure!(sent == GENERATORS * REQUESTS, "`{component}` took only {sent} requests under `{traffic}`");
    }
    Ok(())
}

/// Holds a whole topology, whose requests come from `Traffic` components, to the same contract. Returns its statistics.
pub fn check_topology(topology: &Topology) -> Result<Statistics> {
    let graph = std::sync::Arc::new(topology.expand()?);
    let start = |threads| Simulation::new(graph.clone(), Services::default(), Threads::exactly(threads));
    let mut unbroken = start(1)?;
    let statistics = finish(&mut unbroken)?;
    let [requests, posted, replies] = ["requests", "posted", "replies"].map(|name| statistics.total("Traffic", name));
    ensure!(replies == requests - posted, "{} requests needed a reply, and {replies} came", requests - posted);

    let mut first_half = start(3)?;
    first_half.run(Time(unbroken.now().0 / 2))?;
    let mut second_half = start(1)?;
    second_half.restore(&first_half.save()?)?;
    ensure!(finish(&mut first_half)? == statistics, "the statistics differ between one thread and three");
    ensure!(finish(&mut second_half)? == statistics, "the statistics differ after a checkpoint");
    Ok(statistics)
}

fn finish(simulation: &mut Simulation) -> Result<Statistics> {
    let outcome = simulation.run(Time::from_seconds(PATIENCE_SECONDS))?;
    ensure!(matches!(outcome, Outcome::Idle), "it never comes to rest: {}", simulation.waits().join("; "));
    simulation.deadlock().map_or_else(|| Ok(simulation.totals()), Err)
}
