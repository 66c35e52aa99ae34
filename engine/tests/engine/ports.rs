//! Latency, width, credits and order, on the test bench.

use crate::model::{Packet, Server, ServerParameters};
use heddle_engine::{Cycle, Peer, TestBench};

fn bench(parameters: ServerParameters, width: Option<f64>, credits: u16) -> TestBench<Server> {
    TestBench::new::<Server>(parameters).peers("clients", 3).peers("log", 0).links(10, width, credits).start().unwrap()
}

fn answers(bench: &mut TestBench<Server>) -> Vec<(Cycle, Peer)> {
    bench.finish(10_000).unwrap();
    bench.received::<Packet>("clients").into_iter().map(|(cycle, peer, _)| (cycle, peer)).collect()
}

#[test]
fn an_idle_round_trip_is_the_sum_of_its_latencies() {
    let mut bench = bench(ServerParameters { latency: 7, ..Default::default() }, Some(8.0), 4);
    bench.send("clients", 2, Packet::of(0, 64));
    assert_eq!(answers(&mut bench), [(27, 2)]);
}

#[test]
fn width_serialises_at_the_receiver_in_the_order_of_peers() {
    let mut bench = bench(ServerParameters::default(), Some(32.0), 4);
    [2, 0, 1].into_iter().for_each(|peer| bench.send("clients", peer, Packet::of(0, 80)));
    assert_eq!(answers(&mut bench), [(20, 0), (22, 1), (25, 2)]);
}

#[test]
fn a_credit_takes_a_round_trip() {
    let mut bench = bench(ServerParameters::default(), None, 2);
    (0..5).for_each(|_| bench.send("clients", 0, Packet::of(0, 1)));
    assert_eq!(answers(&mut bench), [(20, 0), (20, 0), (40, 0), (40, 0), (60, 0)]);
}

#[test]
fn back_pressure_holds_messages_and_loses_none() {
    let mut bench = bench(ServerParameters::default(), None, 1);
    bench.stall("clients", true);
    (0..3).for_each(|_| bench.send("clients", 1, Packet::of(0, 1)));
    bench.run(500).unwrap();
    assert!(bench.received::<Packet>("clients").is_empty());
    bench.stall("clients", false);
    assert_eq!(answers(&mut bench), [(500, 1), (520, 1), (540, 1)]);
}
