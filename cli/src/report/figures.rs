//! The page's plots. Each is empty if there is nothing to plot.

use heddle_components::gpu::{KernelRecord, Percentiles, Properties};

use super::bottleneck::total;
use super::html::{table, text};
use super::kernel::Kernel;
use crate::plot::{Axis, Mark, Plot, Series};
use crate::statistics::{Machine, Statistics};

/// The kernels that get a colour and a name in a plot.
const KERNELS_NAMED: usize = 6;
/// More launches than this are thinned out evenly.
const LAUNCHES_PLOTTED: usize = 1000;

/// Warp instructions in a second against those for each byte of DRAM traffic, under the roofs of issue and bandwidth.
pub(super) fn roofline(kernels: &[Kernel<'_>], gpu: &Properties) -> String {
    let point = |kernel: &Kernel<'_>| {
        let launch = kernel.longest;
        let bytes = total(launch, "Dram", "bytes_read") + total(launch, "Dram", "bytes_written");
        let instructions = launch.warp_instructions as f64;
        (bytes > 0.0).then(|| (kernel.name(), (instructions / bytes, instructions / launch.nanoseconds)))
    };
    let points: Vec<_> = kernels.iter().filter_map(point).collect();
    if points.is_empty() || gpu.memory_bytes_per_second <= 0.0 {
        return String::new();
    }
    let (issue, bandwidth) =
        (f64::from(gpu.sms * gpu.sm.sub_cores) * gpu.core_hertz as f64 / 1e9, gpu.memory_bytes_per_second / 1e9);
    let ridge = issue / bandwidth;
    let (least, most) = points.iter().fold((ridge, ridge), |(least, most), (_, (x, _))| (least.min(*x), most.max(*x)));
    let roof = [least / 4.0, ridge, most * 4.0].map(|x| (x, issue.min(x * bandwidth)));
    let mut series = vec![Series::new("", Mark::Guide, roof)];
    series.extend(points.iter().take(KERNELS_NAMED).map(|(name, point)| Series::new(name, Mark::Dots, [*point])));
    if let Some(others) = points.get(KERNELS_NAMED..).filter(|others| !others.is_empty()) {
        let labels = others.iter().map(|(name, _)| name.clone()).collect();
        series.push(Series { labels, ..Series::new("others", Mark::Dots, others.iter().map(|(_, point)| *point)) });
    }
    let (x, y) = (
        Axis::Log("warp instructions for each byte of DRAM traffic".into()),
        Axis::Log("billion warp instructions a second".into()),
    );
    Plot { title: String::new(), x, y, series }.svg()
}

pub(super) fn launches(statistics: &Statistics) -> String {
    let timed: Vec<_> = statistics.kernels.iter().filter(|entry| entry.record.cycles > 0).collect();
    if timed.len() < 2 {
        return String::new();
    }
    let shown = timed.iter().step_by(timed.len().div_ceil(LAUNCHES_PLOTTED));
    let series = vec![Series::new(
        "",
        Mark::Dots,
        shown.map(|entry| (entry.stream_start_nanoseconds as f64 / 1e3, entry.record.cycles as f64)),
    )];
    Plot { title: String::new(), x: Axis::Linear("start, µs".into()), y: Axis::Linear("cycles".into()), series }.svg()
}

/// Instructions in a cycle of an SM, over the course of a launch.
pub(super) fn activity(launch: &KernelRecord, gpu: &Properties) -> String {
    let (interval, counts) = (launch.activity.interval_cycles as f64, &launch.activity.warp_instructions);
    if counts.is_empty() {
        return String::new();
    }
    let points = counts
        .iter()
        .enumerate()
        .map(|(at, &count)| ((at as f64 + 0.5) * interval, count as f64 / interval / f64::from(gpu.sms)));
    let series = vec![Series::new("", Mark::Line, points)];
    Plot {
        title: String::new(),
        x: Axis::Linear("cycles from the launch".into()),
        y: Axis::Linear("IPC of an SM".into()),
        series,
    }
    .svg()
}

/// Each latency's distribution: a box from the first to the third quartile, and a whisker to the 99th percentile.
pub(super) fn latencies(launch: &KernelRecord) -> String {
    let all = || {
        launch
            .components
            .iter()
            .flat_map(|(path, it)| it.latencies.iter().map(move |(name, latency)| (path, name, latency)))
    };
    let Some(longest) = all().map(|(.., latency)| latency.p99.max(1)).max() else { return String::new() };
    let span = |from: u64, to: u64| {
        let percent = |cycles: u64| 100.0 * cycles as f64 / longest as f64;
        format!("style=\"left:{:.1}%;width:{:.1}%\"", percent(from), percent(to.saturating_sub(from)))
    };
    let row = |(path, name, &Percentiles { min, p25, p50, p75, p99, .. }): (&String, &String, &Percentiles)| {
        let plot = format!("<span class=\"box\"><i {}></i><b {}></b></span>", span(min, p99), span(p25, p75));
        vec![text(&format!("{path} {}", name.replace('_', " "))), plot, p50.to_string(), p99.to_string()]
    };
    table(&["Latency, in cycles of its own clock ", " ", "Median", "99%"], all().map(row))
}

/// The topology, with each link as busy as the busier of its directions was.
pub(super) fn loaded_machine(machine: &Machine, launch: &KernelRecord) -> String {
    let mut diagram = machine.diagram.clone();
    diagram.title.clear();
    for wire in &mut diagram.wires {
        let directions = [wire.link.clone(), format!("{}.back", wire.link)];
        let loads = directions.iter().filter_map(|key| Some(launch.links.get(key)?.utilisation));
        // A link of unlimited width has no load.
        wire.load = loads.reduce(f64::max).filter(|&load| load > 0.0);
    }
    diagram.svg()
}
