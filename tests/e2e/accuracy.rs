//! Cycles are deterministic, so the errors against the H100 may only shrink. Lower a bound when they do.

use std::path::Path;

use heddle_tests::accuracy::{Comparison, HELD_OUT, Study, WORKLOADS, mean};

use crate::session::HEDDLE;

/// The bounds are on mean errors, in percent, at the `small` size.
fn check(suite: &str, cycle_bound: f64, instruction_bound: f64) {
    let comparisons = Study { heddle: Path::new(HEDDLE), suite, gpu: "h100", size: "small" }.run().unwrap();
    let cycles = mean(comparisons.iter().map(Comparison::cycle_error));
    let instructions = mean(comparisons.iter().map(Comparison::instruction_error));
    let each: Vec<String> = comparisons.iter().map(|it| format!("{} {:.1}%", it.name, it.cycle_error())).collect();
    println!("{suite}: {cycles:.2}% in cycles, {instructions:.2}% in instructions");
    assert!(cycles <= cycle_bound, "the mean error in cycles is {cycles:.2}%: {each:#?}");
    assert!(instructions <= instruction_bound, "the mean error in instructions is {instructions:.2}%");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn the_workloads_err_no_more_than_they_did() {
    check(WORKLOADS, 8.1, 5.1);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn the_held_out_workloads_err_no_more_than_they_did() {
    check(HELD_OUT, 6.9, 7.6);
}
