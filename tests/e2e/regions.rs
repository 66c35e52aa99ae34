//! Regions of interest, limits and sampling.

use heddle_tests::Program;
use serde_json::Value;

use crate::session::{Session, per_kernel};

/// A letter for each launch: timed, warm-up, or functional.
fn modes(statistics: &Value) -> String {
    let letter = |kernel: &Value| match (kernel["mode"].as_str(), kernel["warm_up"].as_bool()) {
        (Some("timed"), None) => 'T',
        (Some("timed"), _) => 'w',
        _ => '.',
    };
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
        ("--launches 10-11 --warm-up 2", "........wwTT.................."),
    ] {
        session
            .heddle_on(&format!("run --gpu tiny --max-kernels 30 --stats s.json {flags}"), &program, &["small"])
            .succeeds();
        assert_eq!(modes(&session.statistics("s.json")), expected, "{flags}");
    }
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
    let [full, sampled] = ["", "--sample"].map(|flag| {
        session.heddle_on(&format!("run --gpu tiny {flag} --stats s.json"), &program, &["small"]).succeeds();
        session.statistics("s.json")
    });
    let (cycles, sampling) = (total(&full, "cycles"), &sampled["sampling"]);
    assert!(modes(&sampled).len() >= 1000);
    assert_eq!(sampling["cycles"].as_f64(), Some(total(&sampled, "cycles")));
    assert!((total(&sampled, "cycles") / cycles - 1.0).abs() < 0.03, "{cycles} cycles, but {sampling}");
    assert!(sampling["timed_share"].as_f64() <= Some(0.1), "{sampling}");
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
