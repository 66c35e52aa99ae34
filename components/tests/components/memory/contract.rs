use heddle_components::memory::contract::{check, check_topology};
use heddle_components::memory::{Reply, Request};
use heddle_engine::{ComponentType, Topology};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::network::{mesh_links, ring_links};

#[test]
fn every_component_that_takes_requests_keeps_the_contract() {
    let answers = |kind: &&ComponentType| {
        let mut ports = kind.ports().into_iter();
        ports
            .any(|port| port.receives.is_some_and(|m| m.is::<Request>()) && port.sends.is_some_and(|m| m.is::<Reply>()))
    };
    let kinds: Vec<_> = ComponentType::all().into_iter().filter(answers).map(|kind| kind.name).collect();
    assert!(kinds.len() >= 7, "{kinds:?}");
    for kind in kinds {
        check(kind).unwrap();
    }
}

#[test]
fn so_do_they_with_the_least_room() {
    check("Cache(size: 128, ways: 1, mshrs: 1, queue: 1, fetch: 128, prefetcher: NextLine)").unwrap();
    check("Cache(size: 1024, ways: 2, write: Through, replacement: Random, prefetcher: Stride)").unwrap();
    check("Dram(read_queue: 1, write_queue: 1, scheduler: Fcfs, standard: Gddr6)").unwrap();
    check("Crossbar(buffer: 1, latency: 0)").unwrap();
}

/// The components and links between `traffic` and `slice`.
fn interconnect(slices: u32, limits: &str) -> impl Strategy<Value = (String, String)> + use<> {
    let link = |name: &str, from: &str, to: &str, pattern: &str| {
        format!(r#"{name}: (from: "{from}", to: "{to}", pattern: {pattern}, {limits}),"#)
    };
    let through = |part: &str, pattern: &str| {
        link("above", "traffic.memory", &format!("{part}.upstream"), pattern)
            + &link("below", &format!("{part}.downstream"), "slice.upstream", pattern)
    };
    let half = slices / 2;
    let twins = link("left", "traffic[0].memory", &format!("slice[0..{half}].upstream"), "AllToAll")
        + &link("right", "traffic[1..].memory", &format!("slice[{half}..].upstream"), "AllToAll")
        + &link("east", &format!("slice[0..{half}].twin"), &format!("slice[{half}..].from_twin"), "AllToAll")
        + &link("west", &format!("slice[{half}..].twin"), &format!("slice[0..{half}].from_twin"), "AllToAll");
    let choices = [
        ("", link("direct", "traffic.memory", "slice.upstream", "AllToAll")),
        ("", twins),
        ("switch: Crossbar(buffer: 1)", through("switch", "AllToAll")),
        ("middle: Cache(count: 2, size: 512, ways: 2, mshrs: 2, write: Through)", through("middle", "AllToAll")),
        ("router: RingRouter(count: 5, buffer: 2)", through("router", "Interleaved") + &ring_links(true, limits)),
        ("router: MeshRouter(count: 6, buffer: 2)", through("router", "Interleaved") + &mesh_links(3, limits)),
    ];
    select(choices.map(|(components, links)| (components.to_owned(), links)).to_vec())
}

fn cache() -> impl Strategy<Value = String> {
    let policies = (
        select(vec!["Lru", "Fifo", "Srrip", "Random"]),
        select(vec!["None", "None", "NextLine", "Stride"]),
        select(vec!["Back", "Back", "Through"]),
        select(vec![32, 64, 128]),
    );
    (1..4_u32, 1..4_u32, 1..4_u32, 1..3_u32, any::<bool>(), policies).prop_map(
        |(sets, ways, mshrs, queue, allocate, (replacement, prefetcher, write, fetch))| {
            format!(
                "size: {}, ways: {ways}, mshrs: {mshrs}, queue: {queue}, allocate_writes: {allocate}, fetch: {fetch},
                replacement: {replacement}, prefetcher: {prefetcher}, write: {write}",
                sets * ways * 128
            )
        },
    )
}

fn topology() -> impl Strategy<Value = String> {
    (2..6_u32, 1..3_u32, 1..6_u32).prop_flat_map(|(slices, credits, latency)| {
        let limits = format!("latency: {latency}, credits: {credits}");
        let sizes = (2..5_u32, 1..6_u32, 1..4_u32, select(vec![2048, 1 << 20]), any::<u16>());
        (interconnect(slices, &limits), cache(), sizes).prop_map(move |((components, links), cache, sizes)| {
            let (sources, channels, queue, footprint, seed) = sizes;
            format!(
                r#"(format: 1, window: 3, epoch: 6, addresses: (interleave: 128), clocks: (core: "1 GHz", memory: "1.7 GHz"),
                components: (
                    traffic: Traffic(count: {sources}, pattern: Random, requests: 60, size: 64, footprint: {footprint},
                        writes: 0.3, atomics: 0.2, seed: {seed}),
                    slice: Cache(count: {slices}, {cache}),
                    dram: Dram(count: {channels}, clock: memory, read_queue: {queue}, write_queue: {queue}),
                    {components}
                ),
                links: ({links} bus: (from: "slice.downstream", to: "dram.upstream", pattern: Blocks, {limits})))"#
            )
        })
    })
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, max_shrink_iters: 32, ..Config::default() })]

    #[test]
    fn random_topologies_with_tiny_queues_lose_nothing(text in topology()) {
        let statistics = check_topology(&Topology::parse("random.ron", &text).unwrap()).unwrap();
        let total = |owner, name| statistics.total(owner, name);
        // What leaves one level arrives at the next, and an atomic that reaches the DRAM is a read and a write.
        let left = total("slice", "sectors_fetched") + total("slice", "sectors_written_out");
        let arrived = (total("dram", "bytes_read") + total("dram", "bytes_written")) / 32 + total("slice", "sectors_from_twin");
        prop_assert!(arrived >= left, "{arrived} sectors arrived of {left}");
    }
}
