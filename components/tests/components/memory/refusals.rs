use super::{machine, try_run, wire};

fn two_levels() -> String {
    let components = "traffic: Traffic(requests: 100, pattern: Random, footprint: \"2 GiB\"), cache: Cache, near: Dram, far: IdealMemory";
    let links = wire("above", "traffic.memory", "cache.upstream", "AllToAll")
        + r#"below: (from: "cache.downstream", to: ["near.upstream", "far.upstream"])"#;
    machine(components, &links)
}

#[track_caller]
fn assert_refused(text: &str, settings: &[&str], words: &[&str]) {
    let error = try_run(text, settings).err().expect("it ran").to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[test]
fn impossible_parameters_are_refused_by_name() {
    let refused = |setting, words: &[&str]| assert_refused(&two_levels(), &[setting], words);
    refused("cache.size=1000", &["cache", "1000 bytes don't make whole sets"]);
    refused("cache.ways=0", &["cache", "1 to 64 ways"]);
    refused("cache.mshrs=0", &["cache", "MSHRs"]);
    refused("cache.queue=0", &["cache", "`queue`"]);
    refused("cache.data_rate=0", &["cache", "`data_rate`"]);
    refused("cache.replacement=Srrip(bits: 9)", &["Srrip", "`bits`"]);
    refused("near.read_queue=0", &["near", "`read_queue`"]);
    refused("near.standard.bank_groups=0", &["near", "banks"]);
    refused("near.standard.bus_bits=0", &["near", "whole number of cycles"]);
    refused("addresses.interleave=100", &["`addresses.interleave`"]);
    refused("traffic.writes=2", &["traffic", "`writes`"]);
}

#[test]
fn address_ranges_may_touch_but_not_overlap() {
    assert_refused(&two_levels(), &["far.start=512 MiB"], &["`far`", "overlap", "`near`"]);
    let run = try_run(&two_levels(), &["far.start=1 GiB"]).unwrap();
    assert!(run.total("near", "bytes_read") > 0);
    assert_eq!(run.total("near", "bytes_read") + run.total("far", "bytes_read"), 100 * 128);
}

#[test]
fn an_unreachable_memory_is_named() {
    let links = wire("bus", "traffic.memory", "dram.upstream", "OneToOne");
    assert_refused(
        &machine("traffic: Traffic(count: 2), dram: Dram(count: 2)", &links),
        &[],
        &["traffic[0]", "`dram[1]`"],
    );
}

#[test]
fn a_bad_trace_is_refused_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.csv");
    let settings = ["traffic.pattern=Trace", &format!("traffic.trace={path:?}")];
    assert_refused(&two_levels(), &settings, &["can't read", "trace.csv"]);
    for (text, cause) in [
        ("A title\naddress\n0x10\nlots\n", "trace.csv:4: `lots` is no address"),
        ("cycle,address\n#N/A,16\n", "trace.csv:2: `cycle` is a whole number, not `#N/A`"),
        ("cycle,address\n16\n", "trace.csv:2: the header has 2 columns, and this row 1"),
        ("cycle,address\n", "has no rows"),
        ("16\n32\n", "needs a CSV header"),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_refused(&two_levels(), &settings, &[cause]);
    }
}
