//! What differs between the machines of several runs, and what that did.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::html::{grid, note, panel, table, text};
use super::kernel::Kernel;
use crate::plot::{Axis, Mark, Plot, Series};
use crate::text::{duration, shortened};

const KERNELS_PLOTTED: usize = 12;
const LONGEST_VALUE: usize = 22;

pub(super) fn html(runs: &[Run]) -> String {
    let kernels: Vec<_> = runs.iter().map(Run::kernels).collect();
    grid(&[panel("What differs in the machines", &differences(runs)), panel("Speed-up", &plot(runs, &kernels))])
        + &times(runs, &kernels)
}

fn headed_by_runs(first: &str, runs: &[Run], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    table(&[first].into_iter().chain(runs.iter().map(|run| run.name.trim_end())).collect::<Vec<_>>(), rows)
}

fn differences(runs: &[Run]) -> String {
    let none = BTreeMap::new();
    let settings: Vec<_> =
        runs.iter().map(|run| run.statistics.machine.as_ref().map_or(&none, |it| &it.settings)).collect();
    let paths: BTreeSet<_> = settings.iter().flat_map(|settings| settings.keys()).collect();
    let differing =
        paths.into_iter().filter(|&path| settings.iter().any(|other| other.get(path) != settings[0].get(path)));
    let row = |path: &String| {
        let values =
            settings.iter().map(|settings| setting(settings.get(path).map_or("–", |value| value.trim_matches('"'))));
        [format!("<code>{}</code>", text(path))].into_iter().chain(values).collect()
    };
    let rows: Vec<_> = differing.map(row).collect();
    if rows.is_empty() { note("Nothing: the machines are the same.") } else { headed_by_runs("Setting ", runs, rows) }
}

/// A long value shows in full as a tooltip.
fn setting(value: &str) -> String {
    match shortened(value, LONGEST_VALUE) {
        short if short == value => text(value),
        short => format!("<span title=\"{}\">{}</span>", text(value), text(&short)),
    }
}

/// The time that the kernel of the baseline takes in another run.
fn time_in(others: &[Kernel<'_>], kernel: &Kernel<'_>) -> Option<f64> {
    others
        .iter()
        .find(|other| other.longest.name == kernel.longest.name)
        .map(|other| other.nanoseconds)
        .filter(|&time| time > 0.0)
}

fn times(runs: &[Run], kernels: &[Vec<Kernel<'_>>]) -> String {
    let row = |name: String, times: Vec<Option<f64>>| {
        let cell = |(run, time): (usize, &Option<f64>)| match (*time, times[0]) {
            (Some(time), Some(baseline)) if run > 0 => format!("{} <b>{:.2}×</b>", duration(time), baseline / time),
            (Some(time), _) => duration(time),
            (None, _) => "–".into(),
        };
        [name].into_iter().chain(times.iter().enumerate().map(cell)).collect()
    };
    let by_kernel = kernels[0].iter().map(|kernel| {
        row(
            format!("<code>{}</code>", text(&kernel.name())),
            kernels.iter().map(|others| time_in(others, kernel)).collect(),
        )
    });
    let total = row(
        "<b>All kernels</b>".into(),
        runs.iter().map(|run| Some(run.nanoseconds()).filter(|&time| time > 0.0)).collect(),
    );
    headed_by_runs("Time, and speed-up over the first ", runs, by_kernel.chain([total]))
}

fn plot(runs: &[Run], kernels: &[Vec<Kernel<'_>>]) -> String {
    let baseline: Vec<_> = kernels[0].iter().filter(|kernel| kernel.nanoseconds > 0.0).take(KERNELS_PLOTTED).collect();
    if baseline.is_empty() {
        return String::new();
    }
    let speed_ups = |(run, others): (&Run, &Vec<Kernel<'_>>)| {
        let points = baseline
            .iter()
            .enumerate()
            .filter_map(|(at, kernel)| Some((at as f64, kernel.nanoseconds / time_in(others, kernel)?)));
        Series::new(&run.name, Mark::Bars, points)
    };
    let (x, y) = (
        Axis::Categories(baseline.iter().map(|kernel| kernel.name()).collect()),
        Axis::Linear(format!("speed-up over {}", runs[0].name)),
    );
    Plot { title: String::new(), x, y, series: runs.iter().zip(kernels).map(speed_ups).collect() }.svg()
}
