//! `heddle bench` agrees with theory.

use crate::session::Session;

/// One column of the CSV that a benchmark writes.
fn measure(arguments: &str, column: &str) -> Vec<f64> {
    let session = Session::new();
    session.heddle(&format!("bench {arguments} --csv results.csv --plot results.svg")).succeeds();
    assert!(session.read("results.svg").contains("<polyline"));
    let mut reader = csv::Reader::from_path(session.path("results.csv")).unwrap();
    let position = reader.headers().unwrap().iter().position(|name| name == column).unwrap();
    reader.records().map(|row| row.unwrap()[position].parse().unwrap()).collect()
}

#[track_caller]
fn assert_near(measured: &[f64], theory: &[f64], tolerance: f64) {
    let near = |(measured, theory): (&f64, &f64)| (measured / theory - 1.0).abs() <= tolerance;
    assert!(measured.len() == theory.len() && measured.iter().zip(theory).all(near), "{measured:?}, not {theory:?}");
}

#[test]
fn an_idle_latency_is_the_sum_of_its_parts() {
    let chase = "--pattern pointer-chase --set traffic.requests=100";
    assert_eq!(measure(&format!("IdealMemory --set subject.latency=40 {chase}"), "p99_cycles"), [42.0]);
    // Four links, the memory, and the cache's pipeline each way.
    assert_eq!(
        measure(&format!("Cache --gpu tiny --set subject.latency=9 --set memory.latency=100 {chase}"), "p50_cycles"),
        [122.0]
    );
}

#[test]
fn throughput_follows_the_load_up_to_the_peak() {
    // A channel of 64 bits moves 16 bytes a cycle, less what refresh takes.
    let carried = measure("dram --pattern streaming --load 0.05,1 --set traffic.requests=4000", "carried_per_cycle");
    assert_near(&carried, &[0.05, 0.125 * (1.0 - 260.0 / 3900.0)], 0.03);
}

#[test]
fn a_whole_memory_system_a_group_and_a_trace_can_be_driven() {
    let light = "--pattern random --load 0.05 --set traffic.requests=300";
    assert_near(&measure(&format!("memory --gpu tiny {light}"), "carried_per_cycle"), &[0.05], 0.05);

    let session = Session::new();
    let group = r#"Slice: (components: (cache: Cache, channel: Dram), links: (fill: (from: "cache.downstream", to: "channel.upstream")))"#;
    session.write("gpu.ron", format!(r#"(format: 1, extends: "tiny", groups: ({group}))"#));
    session.write("trace.csv", "address\n0x1000\n0x1000\n0x2080\n");
    let table = session.heddle("bench Slice --gpu gpu.ron --trace trace.csv --load 0.01").succeeds().stdout;
    assert!(table.starts_with("One Slice") && table.contains("\nTrace "), "{table}");
    session.heddle("bench drum").fails_saying(&["did you mean"]);
}

#[test]
fn an_sm_is_bound_by_latency_and_then_by_its_pipes() {
    let sm = "RoundRobin --gpu tiny --set subject.pipes.fp64=(lanes:4,latency:20) --mix fp64 --warps 1,16";
    assert_near(&measure(sm, "instructions_per_cycle"), &[1.0 / 20.0, 4.0 * 4.0 / 32.0], 0.03);
    assert_near(&measure("RoundRobin --gpu tiny --mix fp32+alu --warps 16", "instructions_per_cycle"), &[4.0], 0.05);
}

#[test]
fn every_instruction_can_be_in_a_mix() {
    let rates =
        measure("sm --mix alu,imad,special,shuffle,shared,global,tensor+fp32 --warps 1", "instructions_per_cycle");
    assert!(rates.len() == 7 && rates.iter().all(|rate| (0.01..1.0).contains(rate)), "{rates:?}");
}
