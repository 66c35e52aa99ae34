use heddle_components::memory::contract::check_topology;
use heddle_engine::Topology;

use crate::support::traffic;

#[test]
fn a_chase_beyond_the_tlbs_reach_pays_for_walks_until_pages_grow() {
    let chase = |page| {
        let totals =
            traffic("tlb.ron", &["sms=1", "sm.pattern=PointerChase", "sm.requests=300", "sm.footprint=32 MiB", page]);
        (totals.total("tlb", "walks"), totals.histogram("sm", "latency").mean())
    };
    let ((small_walks, small_latency), (large_walks, large_latency)) =
        (chase("tlb.page=64 KiB"), chase("tlb.page=2 MiB"));
    assert!(small_walks > 270 && large_walks == 16, "{small_walks} and {large_walks}");
    assert!(small_latency > 2.0 * large_latency, "{small_latency} and {large_latency}");
}

#[test]
fn it_keeps_the_contract_with_one_walker() {
    let mut topology =
        Topology::parse_with("tlb.ron", include_str!("../../topologies/tlb.ron"), heddle_components::TOPOLOGIES)
            .unwrap();
    let traffic = "sm=Traffic(pattern: Random, requests: 100, writes: 0.4, atomics: 0.1)";
    for change in [traffic, "dispatcher=Remove", "blocks=Remove", "tlb.walkers=1"] {
        topology.set(change).unwrap();
    }
    check_topology(&topology).unwrap();
}
