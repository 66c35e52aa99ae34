//! The built-in GPUs' memory systems, with a generator in place of each SM.

use heddle_components::TOPOLOGIES;
use heddle_components::memory::Summary;
use heddle_components::memory::contract::check_topology;
use heddle_engine::Topology;

use super::{Run, assert_near, run};

fn without_sms(gpu: &str, traffic: &str) -> String {
    let (sms, groups) = match gpu {
        "chiplet" => (String::new(), format!(r#"groups: (Die: (components: (sm: Traffic(count: 4, {traffic})))),"#)),
        _ => (format!("sm: Traffic(count: sms, {traffic})"), String::new()),
    };
    format!(
        r#"(format: 1, extends: "{gpu}", {groups} components: (dispatcher: Remove, {sms}), links: (blocks: Remove))"#
    )
}

fn drive(gpu: &str, traffic: &str, settings: &[&str]) -> Run {
    run(&without_sms(gpu, traffic), settings)
}

#[test]
fn each_has_its_data_sheets_bandwidth() {
    for (gpu, bytes_per_second, l2_mib) in
        [("v100", 900e9, 6), ("a100", 1555e9, 40), ("h100", 3352e9, 50), ("h200", 4800e9, 60)]
    {
        let summary =
            Summary::of(&Topology::parse_with(gpu, &without_sms(gpu, ""), TOPOLOGIES).unwrap().expand().unwrap())
                .unwrap();
        assert_near(summary.bytes_per_second, bytes_per_second, 0.005);
        assert_eq!(summary.l2_bytes, l2_mib << 20);
    }
}

#[test]
fn each_keeps_the_contract() {
    for (gpu, _) in TOPOLOGIES {
        let text = without_sms(gpu, "pattern: Random, requests: 10, writes: 0.3, atomics: 0.1");
        check_topology(&Topology::parse_with(gpu, &text, TOPOLOGIES).unwrap()).unwrap();
    }
}

#[test]
fn half_of_a_stream_crosses_between_the_h100s_partitions() {
    let stream = drive("h100", "requests: 100", &[]);
    let sectors = 132.0 * 100.0 * 4.0;
    assert_near(stream.total("l2", "sectors_read") as f64, 1.5 * sectors, 0.03);
    assert_eq!(stream.total("dram", "bytes_read") as f64, 32.0 * sectors);
    assert_eq!(stream.total("l2", "sectors_fetched"), stream.total("l2", "sectors_read"));
}

#[test]
fn half_the_dram_bandwidth_nearly_doubles_a_stream() {
    let cycles = |clock| drive("tiny", "requests: 1000", &[clock]).cycles();
    assert_near(cycles("clocks.memory=1 GHz") / cycles("clocks.memory=2 GHz"), 2.0, 0.06);
}

#[test]
fn a_slower_die_link_slows_the_chiplets_unless_pages_are_local() {
    let cycles = |translation, link| drive("chiplet", "requests: 1024", &[translation, link]).cycles();
    let (interleaved, first_touch) =
        ("addresses.translation=Interleaved(page: 4096)", "addresses.translation=FirstTouch");
    let (fast, slow) = ("die_link_bandwidth=768 GB/s", "die_link_bandwidth=96 GB/s");
    assert!(cycles(interleaved, slow) > 2.0 * cycles(interleaved, fast));
    assert_eq!(cycles(first_touch, slow), cycles(first_touch, fast));
}

#[test]
fn contested_first_touches_settle_alike_on_any_thread_count() {
    let text = without_sms("chiplet", r#"pattern: Random, requests: 200, rate: 0.1, footprint: "4 MiB""#);
    let mut topology = Topology::parse_with("contested", &text, TOPOLOGIES).unwrap();
    topology.set("addresses.translation=FirstTouch").unwrap();
    let statistics = check_topology(&topology).unwrap();
    assert_near(statistics.total("die.remote", "requests") as f64, 0.75 * 16.0 * 200.0, 0.15);
}
