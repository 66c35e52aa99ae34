//! Draws a sweep's speed-ups: a group of bars for each workload, and a colour for each machine.

use super::results::Row;
use crate::plot::{Axis, Mark, Plot, Series};

pub(super) fn speedups(rows: &[Row]) -> String {
    let workloads: Vec<&[Row]> = rows.chunk_by(|one, next| one.point.workload == next.point.workload).collect();
    let bars = |(machine, first): (usize, &Row)| {
        let speedups = (0..).zip(&workloads).filter_map(|(x, rows)| Some((f64::from(x), rows[machine].speedup?)));
        Series::new(&first.point.machine.label, Mark::Bars, speedups)
    };
    Plot {
        title: "Speed-up over the baseline".into(),
        x: Axis::Categories(workloads.iter().map(|rows| rows[0].point.workload.clone()).collect()),
        y: Axis::Linear("baseline's simulated time over this one's".into()),
        series: workloads.first().into_iter().flat_map(|rows| rows.iter().enumerate()).map(bars).collect(),
    }
    .svg()
}
