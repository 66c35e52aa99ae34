//! The worked study's commands run, and its answer holds.

use std::os::unix::fs::symlink;

use crate::session::Session;

#[test]
fn the_study_gives_its_answer() {
    let session = Session::new();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/study"), session.path("study")).unwrap();
    for command in include_str!("../../docs/study.md").lines().filter_map(|line| line.strip_prefix("heddle ")) {
        session.heddle(command).succeeds();
    }
    assert!(session.read("l2/speedups.svg").contains("one_partition"));
    let mut results = csv::Reader::from_path(session.path("l2/results.csv")).unwrap();
    let column = results.headers().unwrap().iter().position(|name| name == "speedup").unwrap();
    let speedups: Vec<f64> = results.records().map(|row| row.unwrap()[column].parse().unwrap()).collect();
    let [_, large, one_small, one_large] = speedups[..] else { panic!("{speedups:?}") };
    assert!(large > 1.2 && one_large / one_small < 1.01 && one_large / large < 1.15, "{speedups:?}");
}
