//! Tidy CSV, timelines and traces.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::session::{Session, per_kernel};

const LAUNCH: &str = "launch demo.ron --gpu tiny";

fn rows(session: &Session, file: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(session.path(file)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn observing_changes_no_cycle_and_traces_do_not_depend_on_threads() {
    let session = Session::with_small_demo();
    session.heddle(&format!("{LAUNCH} --stats plain.json")).succeeds();
    let [alone, together] = [1, 2].map(|threads| {
        let flags =
            "--profile-lines --timeline t.json --trace-instructions i.csv --trace-registers --trace-memory m.csv";
        session
            .heddle(&format!("{LAUNCH} --threads {threads} --stats seen.json {flags} --trace-blocks 0-7"))
            .succeeds();
        ["t.json", "i.csv", "m.csv"].map(|file| session.read(file))
    });
    assert!(alone == together);
    for key in ["cycles", "components"] {
        assert_eq!(
            per_kernel(&session.statistics("seen.json"), key),
            per_kernel(&session.statistics("plain.json"), key)
        );
    }
}

#[test]
fn the_table_is_the_same_whether_or_not_counters_are_kept() {
    let session = Session::with_small_demo();
    let [plain, kept] = ["", "--stats s.json"].map(|flags| {
        let stderr = session.heddle(&format!("{LAUNCH} {flags}")).succeeds().stderr;
        stderr.lines().filter(|line| !line.contains("simulated in")).map(String::from).collect::<Vec<_>>()
    });
    assert_eq!(plain, kept);
    let cycles = &per_kernel(&session.statistics("s.json"), "cycles")[0];
    assert!(plain.concat().replace(',', "").contains(&cycles.to_string()), "{plain:?}");
}

#[test]
fn statistics_describe_the_topology_as_it_was_at_the_start() {
    let session = Session::new();
    session.write("mine.ron", r#"(format: 1, extends: "tiny", parameters: (channels: 4))"#);
    session.heddle_on("run --gpu mine.ron --stats s.json", "sh", &["-c", "echo edited > mine.ron"]).succeeds();
    assert_eq!(session.statistics("s.json")["machine"]["settings"]["channels"], "4");
}

#[test]
fn an_instruction_trace_has_every_issue_and_obeys_its_filters() {
    let session = Session::with_small_demo();
    session.heddle(&format!("{LAUNCH} --stats s.json --trace-instructions i.csv --trace-kernel tiled")).succeeds();
    assert_eq!(per_kernel(&session.statistics("s.json"), "warp_instructions")[1], rows(&session, "i.csv").len());

    let filters = "--trace-kernel strided --trace-blocks 3 --trace-cycles 4000-9000";
    session.heddle(&format!("{LAUNCH} --trace-instructions i.csv --trace-registers {filters}")).succeeds();
    let rows = rows(&session, "i.csv");
    let is_chosen = |row: &BTreeMap<String, String>| {
        (4000..=9000).contains(&row["cycle"].parse::<u32>().unwrap()) && row["block"] == "3"
    };
    assert!(rows.iter().all(is_chosen));
    assert!(rows.iter().any(|row| row["values"].starts_with("0x0 0x1 0x2 0x3") && row["mask"] == "0xffffffff"));
}

#[test]
fn bench_replays_a_memory_trace() {
    let session = Session::with_small_demo();
    session.heddle(&format!("{LAUNCH} --trace-memory m.csv --trace-kernel strided --trace-blocks 0")).succeeds();
    // Each of eight warps reads one line, and writes to 32.
    assert_eq!(rows(&session, "m.csv").len(), 8 * 33);
    session.heddle("bench Cache --trace m.csv").succeeds();
}

#[test]
fn the_csv_has_the_figures_of_the_json() {
    let session = Session::with_small_demo();
    session.heddle(&format!("{LAUNCH} --stats s.json --csv s.csv")).succeeds();
    let (rows, statistics) = (rows(&session, "s.csv"), session.statistics("s.json"));
    let total = |scope: &str, component: &str, figure: &str| -> u64 {
        let chosen = rows
            .iter()
            .filter(|row| row["scope"] == scope && row["component"].starts_with(component) && row["figure"] == figure);
        chosen.map(|row| row["value"].parse::<u64>().unwrap()).sum()
    };
    let cycles: u64 = per_kernel(&statistics, "cycles").iter().filter_map(Value::as_u64).sum();
    assert_eq!([total("kernel", "", "cycles"), total("stream", "", "cycles")], [cycles; 2]);
    assert_eq!(total("kernel", "sm", "warp_instructions"), total("device", "sm[", "warp_instructions"));
}

/// A slice of a timeline, in microseconds.
#[derive(Debug)]
struct Slice {
    track: String,
    name: String,
    start: f64,
    end: f64,
    details: Value,
}

/// The slices and the number of counter values. Checks what the Trace Event Format asks: every event has its phase's
/// keys, and slices on one thread don't overlap.
fn timeline(session: &Session) -> (Vec<Slice>, usize) {
    let trace: Value = serde_json::from_str(&session.read("t.json")).unwrap();
    let (mut names, mut free_at, mut slices, mut counters) = (BTreeMap::new(), BTreeMap::new(), Vec::new(), 0);
    for event in trace["traceEvents"].as_array().unwrap() {
        assert!(event["name"].is_string() && event["pid"].is_u64() && event["args"].is_object(), "{event}");
        let thread = event["tid"].as_u64();
        match event["ph"].as_str().unwrap() {
            "M" => drop(names.insert(thread, event["args"]["name"].as_str().unwrap())),
            "C" => counters += usize::from(event["ts"].is_number() && event["args"]["value"].is_number()),
            "X" => {
                let (start, name) = (event["ts"].as_f64().unwrap(), event["name"].as_str().unwrap().to_owned());
                let end = start + event["dur"].as_f64().unwrap();
                assert!(free_at.insert(thread, end).is_none_or(|free_at| free_at <= start + 1e-6), "{event}");
                slices.push(Slice {
                    track: names[&thread].to_owned(),
                    name,
                    start,
                    end,
                    details: event["args"].clone(),
                });
            }
            other => panic!("phase {other}"),
        }
    }
    (slices, counters)
}

#[test]
fn a_timeline_is_a_valid_trace_with_kernels_blocks_and_counters() {
    let session = Session::with_small_demo();
    session.heddle(&format!("{LAUNCH} --timeline t.json")).succeeds();
    let (slices, counters) = timeline(&session);
    let count = |track: &str| slices.iter().filter(|it| it.track.trim_end_matches(char::is_numeric) == track).count();
    assert_eq!((count("stream "), count("SM ")), (2, 8 * 32 + 8 * 8));
    assert!(counters > 10);
}

#[test]
#[cfg_attr(not(all(nvcc, python)), ignore = "needs nvcc and HEDDLE_TEST_PYTHON")]
fn a_timeline_has_the_copies_and_the_nvtx_ranges() {
    let session = Session::new();
    session.heddle_on("run --gpu tiny --timeline t.json", session.marked_program(), &[]).succeeds();
    let (slices, _) = timeline(&session);
    let on = |track: &str| slices.iter().filter(|slice| slice.track == track).collect::<Vec<_>>();
    let (copies, ranges, kernels) = (on("stream 0 copies"), on("NVTX"), on("stream 0"));
    let copied: Vec<_> = copies.iter().map(|copy| (&*copy.name, copy.details["bytes"].as_u64().unwrap())).collect();
    assert_eq!(copied, [("host to device", 256), ("fill", 64), ("device to host", 16)]);
    let names: Vec<_> = ranges.iter().map(|range| &*range.name).collect();
    assert_eq!(names, ["outer", "cudaProfilerStart", "inner", "wide <\"é\">"]);
    // The host waits for the last copy within the outer range, and the stream runs the kernels after it.
    assert!(ranges[0].start <= copies[0].start && copies[2].end <= ranges[0].end, "{slices:?}");
    assert!(kernels.len() == 4 && copies[2].end <= kernels[0].start, "{slices:?}");
}

#[test]
fn an_unwritable_path_is_reported_before_the_simulation() {
    let session = Session::with_small_demo();
    for flag in ["--csv", "--timeline", "--trace-instructions", "--trace-memory"] {
        let outcome = session.heddle(&format!("{LAUNCH} {flag} no/file")).fails_saying(&["can't write no/file"]);
        assert!(!outcome.stderr.contains("simulated in"));
    }
}
