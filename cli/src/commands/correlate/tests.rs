//! The fixtures are what Nsight Compute 2025.3 printed on an H100, for the workloads `scan` and `transpose`.

use serde_json::json;

use super::*;

const LONG: &str = include_str!("fixtures/long.csv");
const WIDE: &str = include_str!("fixtures/wide.csv");
const SECTIONS: &str = include_str!("fixtures/default_sections.csv");
const SCALED: &str = include_str!("fixtures/wide_scaled_units.csv");

fn scan() -> Statistics {
    let kernel = |name, blocks, cycles| {
        json!({
            "name": name, "grid": [blocks, 1, 1], "block": [1024, 1, 1], "cycles": cycles,
            "metrics": {"l1_hit_rate": 0.5},
            "components": {"dram": {"kind": "Dram", "count": 1, "counters": {"bytes_read": 1_086_720}, "latencies": {}}},
            "process": 0, "index": 0, "device": 0, "stream": 0, "stream_start_nanoseconds": 0, "stream_end_nanoseconds": 0,
        })
    };
    let kernels = [
        kernel("_Z10scan_tilesPjS_", 132, 12_000),
        kernel("_Z10scan_tilesPjS_", 1, 10_000),
        kernel("_Z16add_tile_offsetsPjPKj", 132, 6_000),
    ];
    serde_json::from_value(json!({"command": ["./my scan", "small"], "cold_caches": true, "kernels": kernels})).unwrap()
}

fn first(csv: &str, metric: &str) -> f64 {
    profile::read(csv, &Twin::all()).unwrap()[0].metrics[metric]
}

fn message(statistics: &Statistics, csv: &str, metrics: &[&str]) -> String {
    let metrics: Vec<String> = metrics.iter().map(|&name| name.into()).collect();
    correlate(statistics, csv, &metrics).err().expect("it is refused").to_string()
}

#[test]
fn every_layout_is_read_in_base_units() {
    assert_eq!([first(LONG, CYCLES), first(LONG, "dram__bytes_read.sum")], [11_124.0, 1_086_720.0]);
    assert_eq!([first(SECTIONS, CYCLES), first(SECTIONS, "gpu__time_duration.sum")], [11_026.0, 5_570.0]);
    assert_eq!([first(SCALED, CYCLES), first(SCALED, "dram__bytes_read.sum").round()], [619_971.0, 81_619_200.0]);
    assert_eq!(first(WIDE, "smsp__inst_executed.sum"), 760_320.0);
}

#[test]
fn errors_are_given_for_each_kernel_and_metric() {
    let words = report(&correlate(&scan(), LONG, &[]).unwrap()).split_whitespace().collect::<Vec<_>>().join(" ");
    for line in [
        "0 scan_tiles 11,124 12,000 +7.9%",
        "0 scan_tiles 49.90 50 +0.1 points",
        "0 scan_tiles 1,086,720 1,086,720 +0.0%",
    ] {
        assert!(words.contains(line), "{line} is not in {words}");
    }
    let plot = scatter_plot(&correlate(&scan(), WIDE, &["cycles".into()]).unwrap());
    assert_eq!(plot.series[1].points.iter().map(|point| point.1).collect::<Vec<_>>(), [12_000.0, 10_000.0, 6_000.0]);
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_reads_the_same() {
    let swap_marks = |field: &str| match field.starts_with(|it: char| it.is_ascii_digit()) {
        true => field.replace(',', "_").replace('.', ",").replace('_', "."),
        false => field.into(),
    };
    let line = |line: &str| line.trim_matches('"').split("\",\"").map(swap_marks).collect::<Vec<_>>().join(";");
    for clean in [LONG, WIDE] {
        let saved =
            format!("\u{feff}My \"measurements\r\n{}", clean.lines().map(line).collect::<Vec<_>>().join("\r\n\r\n"));
        assert_eq!(profile::read(&saved, &Twin::all()).unwrap(), profile::read(clean, &Twin::all()).unwrap());
    }
}

#[test]
fn ambiguous_and_broken_numbers_are_refused() {
    let read = |cycles, bytes| {
        let csv = format!("ID;Kernel Name;{CYCLES};dram__bytes_read.sum\n0;k;{cycles};{bytes}\n");
        profile::read(&csv, &Twin::all())
            .map(|launches| launches[0].metrics["dram__bytes_read.sum"])
            .map_err(|it| it.to_string())
    };
    assert_eq!(read("11.124", "1.024"), Ok(1024.0));
    assert!(read("900", "1.024").unwrap_err().contains("decimals or thousands"));
    assert!(read("900", "12x").unwrap_err().contains("`12x`"));
}

#[test]
fn the_first_difference_is_named_with_the_command_that_mends_it() {
    let other_program = message(&scan(), SCALED, &[]);
    assert!(
        other_program.contains("launch 0 is of scan_tiles in the statistics, but of transpose_strided"),
        "{other_program}"
    );
    assert!(
        other_program.contains("--cache-control all") && other_program.ends_with(" './my scan' small"),
        "{other_program}"
    );

    let mut changed = scan();
    changed.kernels[1].record.grid[0] = 2;
    assert!(message(&changed, LONG, &[]).contains("launch 1, of scan_tiles, has the grid [2, 1, 1]"));
    changed.kernels.truncate(1);
    assert!(message(&changed, LONG, &[]).contains("the statistics end before launch 1"));
    assert!(message(&scan(), &LONG[..LONG.find("\"2\",").unwrap()], &[]).contains("the CSV ends before launch 2"));
    assert!(message(&scan(), "==ERROR== no permission", &[]).contains("no header row"));
}

#[test]
fn a_missing_or_unknown_metric_is_named() {
    let missing = message(&scan(), SECTIONS, &["bytes_read"]);
    assert!(
        missing.contains("no dram__bytes_read.sum for launch 0") && missing.contains("--metrics dram__bytes_read.sum ")
    );
    assert!(message(&scan(), &LONG.replace(CYCLES, "other"), &[]).contains("no gpc__cycles_elapsed.max"));
    assert!(message(&scan(), LONG, &["cycle"]).contains("no twin of the metric `cycle`"));
}
