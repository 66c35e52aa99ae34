use super::{Run, assert_near, machine, run, wire};

/// A cache of 64 KiB in front of a memory that takes 100 cycles.
fn cache(settings: &[&str]) -> Run {
    let components = r#"traffic: Traffic(requests: 4000), cache: Cache(size: "64 KiB", latency: 10),
        memory: IdealMemory(latency: 100)"#;
    let links = wire("above", "traffic.memory", "cache.upstream", "AllToAll")
        + &wire("below", "cache.downstream", "memory.upstream", "AllToAll");
    run(&machine(components, &links), settings)
}

#[test]
fn idle_latency_is_the_pipeline_and_the_wires() {
    let chase = cache(&["traffic.pattern=PointerChase", "traffic.footprint=4 KiB", "traffic.requests=300"]);
    assert_eq!((chase.latency(0.5), chase.latency(1.0)), (2 + 10, 2 + 10 + 2 + 100 + 10));
    assert_eq!(chase.total("memory", "bytes_read"), 4096);
}

#[test]
fn hits_are_bound_by_the_data_banks_or_by_the_tags() {
    let hits = |size| cache(&["traffic.footprint=1 KiB", "traffic.rate=4", size]).bytes_per_cycle();
    assert_near(hits("traffic.size=128"), 64.0, 0.02);
    assert_near(hits("traffic.size=32"), 32.0, 0.02);
}

#[test]
fn misses_are_bound_by_the_mshrs() {
    assert_near(cache(&["cache.mshrs=8"]).bytes_per_cycle(), 8.0 * 128.0 / 112.0, 0.02);
}

#[test]
fn atomics_take_a_cycle_for_each_sector_and_leave_the_line_dirty() {
    assert_near(cache(&["traffic.atomics=1", "traffic.footprint=128"]).bytes_per_cycle(), 32.0, 0.02);
    let stream = cache(&["traffic.atomics=1"]);
    assert_eq!(stream.total("memory", "bytes_read"), 4000 * 128);
    assert_eq!(stream.total("memory", "bytes_written"), 4000 * 128 - (64 << 10));
}

#[test]
fn a_larger_cache_helps_a_working_set_that_then_fits() {
    let sized = |size| cache(&["traffic.footprint=96 KiB", "traffic.outstanding=4", size]);
    let (small, large) = (sized("cache.size=64 KiB"), sized("cache.size=128 KiB"));
    assert_eq!((small.total("cache", "read_hits"), large.total("memory", "bytes_read")), (0, 96 << 10));
    assert!(small.cycles() > 3.0 * large.cycles());
}

#[test]
fn write_policies_decide_what_reaches_the_memory() {
    let written = |policy| {
        let run = cache(&["traffic.writes=1", "traffic.footprint=8 KiB", policy]);
        assert_eq!(run.total("memory", "bytes_read"), 0);
        run.total("memory", "bytes_written")
    };
    assert_eq!(
        ["cache.write=Back", "cache.write=Through", "cache.allocate_writes=false"].map(written),
        [0, 512_000, 512_000]
    );
}

#[test]
fn a_wider_fetch_brings_the_neighbouring_sector() {
    let fetched = |fetch| cache(&["traffic.pattern=Strided", "traffic.size=32", fetch]).total("memory", "bytes_read");
    assert_eq!(["cache.fetch=32", "cache.fetch=64"].map(fetched), [4000 * 32, 4000 * 64]);
}

#[test]
fn prefetchers_hide_the_latency_of_the_patterns_that_they_know() {
    let latency = |pattern, prefetcher| {
        cache(&["traffic.outstanding=1", "traffic.requests=300", pattern, prefetcher]).mean_latency()
    };
    let (next_line, stride) = ("cache.prefetcher=NextLine(degree: 16)", "cache.prefetcher=Stride(degree: 16)");
    assert!(latency("traffic.pattern=Streaming", next_line) < 20.0);
    assert!(latency("traffic.pattern=Strided", next_line) > 120.0);
    assert!(latency("traffic.pattern=Strided", stride) < 20.0);
}

#[test]
fn a_write_at_home_takes_the_twins_copy_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.csv");
    // Generator 1 reads a line of slice 0 twice, then twice more after generator 0 has written to it twice.
    let rows = ["0,1,read", "500,1,read", "1000,0,write", "1100,0,write", "1500,1,read", "2000,1,read"];
    std::fs::write(&path, format!("cycle,sm,operation,address\n{},0\n", rows.join(",0\n"))).unwrap();
    let components = format!(
        "traffic: Traffic(count: 2, pattern: Trace, trace: {path:?}), slice: Cache(count: 2), dram: Dram(count: 2)"
    );
    let links = wire("above", "traffic.memory", "slice.upstream", "OneToOne")
        + &wire("between", "slice.twin", "slice.from_twin", "Ring")
        + &wire("below", "slice.downstream", "dram.upstream", "OneToOne");
    let twins = run(&machine(&components, &links), &["addresses.map=Linear"]);
    assert_eq!(twins.total("slice[0]", "invalidations"), 1);
    assert_eq!(["read_hits", "sectors_fetched"].map(|name| twins.total("slice[1]", name)), [8, 8]);
    assert_eq!(twins.total("dram", "bytes_read"), 128);
}

#[test]
fn a_trace_is_replayed_as_spreadsheets_save_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("the trace.csv");
    let clean = "cycle,address,operation,sectors\n500,0x1000,read,3\n1500, 4096 ,Read,1\n1500,0X80,write,\n";
    for text in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")),
        format!("A title\nsep=;\n{};;;\n  \n", clean.replace(',', ";").replace("address", "\"Address\"")),
        format!("# by address\n{}# the end\n", clean.replace(',', "\t")),
        "launch,cycle,address,operation,sectors\n0,500,4096,read,3\n1,1000,4096,read,1\n1,1000,128,write,\n".into(),
    ] {
        std::fs::write(&path, &text).unwrap();
        let replay = cache(&["traffic.pattern=Trace", &format!("traffic.trace={path:?}")]);
        let counts = ["sectors_read", "read_hits", "sectors_written"].map(|name| replay.total("cache", name));
        assert_eq!(counts, [3, 1, 4], "{text}");
        assert_near(replay.cycles(), 1010.0, 0.01);
    }
}
