//! Regions of interest, limits and sampling.

use heddle_tests::Program;
use serde_json::Value;

use crate::session::{Session, per_kernel};

/// A letter for each launch: timed or functional.
fn modes(statistics: &Value) -> String {
    let letter = |kernel: &Value| if kernel["mode"] == "timed" { 'T' } else { '.' };
    statistics["kernels"].as_array().unwrap().iter().map(letter).collect()
}

fn total(statistics: &Value, key: &str) -> f64 {
    per_kernel(statistics, key).iter().filter_map(Value::as_f64).sum()
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn only_the_chosen_launches_are_timed() {
    let (session, program) = (Session::new(), Program::new("long", "training").build());
    for (flags, expected) in [
        ("--kernel ^rectify$", ".T..T...T..T...T..T...T..T...T"),
        ("--launches 1,3-5,28-", ".T.TTT......................TT"),
        ("--profiler-range", "..............TTTTTTTTTTTTTT.."),
        ("--launches 10-11 --warm-caches", "..........TT.................."),
    ] {
        session
            .heddle_on(&format!("run --gpu tiny --max-kernels 30 --stats s.json {flags}"), &program, &["small"])
            .succeeds();
        assert_eq!(modes(&session.statistics("s.json")), expected, "{flags}");
    }
}

#[test]
#[cfg_attr(not(all(nvcc, python)), ignore = "needs nvcc and HEDDLE_TEST_PYTHON")]
fn nvtx_ranges_choose_launches() {
    let session = Session::new();
    let program = session.marked_program();
    for (flags, expected) in
        [("--nvtx ^outer$", "TT.."), ("--nvtx inner --nvtx é", ".TT."), ("--nvtx outer --profiler-range", ".T..")]
    {
        session.heddle_on(&format!("run --gpu tiny --stats s.json {flags}"), &program, &[]).succeeds();
        assert_eq!(modes(&session.statistics("s.json")), expected, "{flags}");
    }
}

/// The demo's second kernel reads what its first has written.
#[test]
fn warmed_caches_give_a_region_the_cycles_that_it_has_in_a_timed_run() {
    let session = Session::with_small_demo();
    for gpu in ["h100", "chiplet", "mesh"] {
        let [timed, stale, warmed] = ["", "--launches 1", "--launches 1 --warm-caches"].map(|flags| {
            session.heddle(&format!("launch demo.ron --gpu {gpu} {flags} --threads 1 --stats s.json")).succeeds();
            per_kernel(&session.statistics("s.json"), "cycles")[1].as_f64().unwrap()
        });
        let error = |cycles: f64| (cycles / timed - 1.0).abs();
        assert!(error(warmed) < 0.02 && error(stale) > 0.04, "{gpu}: {timed} timed, {stale} stale, {warmed} warmed");
    }
}

#[test]
fn a_launch_has_the_same_instructions_whatever_ran_before_it() {
    let session = Session::with_small_demo();
    let [functional, mixed] = ["--functional", "--launches 0"].map(|flags| {
        session.heddle(&format!("launch demo.ron --gpu tiny {flags} --stats s.json")).succeeds();
        per_kernel(&session.statistics("s.json"), "warp_instructions")
    });
    assert_eq!(functional, mixed);
}

#[test]
fn a_limit_stops_in_the_middle_of_a_kernel_with_its_statistics() {
    let session = Session::new();
    // Within an epoch, and within 10 µs on 16 sub-cores.
    for (flag, key, slack) in [("--max-cycles", "cycles", 64.0), ("--max-instructions", "warp_instructions", 160_000.0)]
    {
        session.heddle(&format!("demo --gpu tiny {flag} 30000 --stats s.json")).succeeds().says(&["limit of 30000"]);
        let statistics = session.statistics("s.json");
        assert_eq!(per_kernel(&statistics, "unfinished"), [true]);
        assert!(
            (total(&statistics, key) - 30_000.0).abs() <= slack && total(&statistics, key) > 29_000.0,
            "{key}: {}",
            total(&statistics, key)
        );
    }
}

#[test]
fn a_bad_pattern_or_range_is_refused() {
    let session = Session::new();
    session.heddle("demo --kernel (").fails_saying(&["`(` is not a regular expression"]);
    session.heddle("demo --launches 9-3").fails_saying(&["FIRST-LAST"]);
}

fn sampling_is_close(name: &str) {
    let (session, program) = (Session::new(), Program::new("long", name).build());
    let [full, sampled] = ["", "--sample --csv s.csv"].map(|flag| {
        session.heddle_on(&format!("run --gpu tiny {flag} --stats s.json"), &program, &["small"]).succeeds();
        session.statistics("s.json")
    });
    let (cycles, sampling) = (total(&full, "cycles"), &sampled["sampling"]);
    assert!(modes(&sampled).len() >= 1000);
    assert_eq!(sampling["cycles"].as_f64(), Some(total(&sampled, "cycles")));
    assert!((total(&sampled, "cycles") / cycles - 1.0).abs() < 0.03, "{cycles} cycles, but {sampling}");
    let interval = &sampling["cycles_interval"];
    assert!((interval["low"].as_f64()..=interval["high"].as_f64()).contains(&Some(cycles)), "{cycles}, {sampling}");
    assert!(sampling["timed_share"].as_f64() <= Some(0.1), "{sampling}");
    assert_eq!(sampling["estimated_launches"], session.read("s.csv").matches(",estimated.low,").count());
    session.heddle("report s.json -o page.html").succeeds();
    assert!(session.read("page.html").contains("<td>~"));
    for kernel in sampled["kernels"].as_array().unwrap().iter().filter(|kernel| kernel["mode"] == "functional") {
        let [low, cycles, high] = [&kernel["estimated"]["low"], &kernel["cycles"], &kernel["estimated"]["high"]]
            .map(|it| it.as_u64().unwrap());
        assert!(low <= cycles && cycles <= high);
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn sampling_estimates_a_solver() {
    sampling_is_close("solver");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn sampling_estimates_a_graph_search() {
    sampling_is_close("search");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn sampling_estimates_a_training_loop() {
    sampling_is_close("training");
}
