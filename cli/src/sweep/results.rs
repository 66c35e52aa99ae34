//! A sweep's table: a row for each point.

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::job::State;
use super::plan::Point;
use super::study::Study;
use crate::statistics::{Statistics, Totals};
use crate::text;

const FIGURES: [&str; 10] = [
    "status",
    "launches",
    "warp_instructions",
    "cycles",
    "nanoseconds",
    "estimated_launches",
    "cycles_margin",
    "speedup",
    "host_seconds",
    "jobs",
];

/// What became of one point.
#[derive(Debug)]
pub(super) struct Row<'a> {
    pub point: &'a Point,
    status: &'static str,
    /// The sums over its jobs, if all are done.
    measured: Option<Sums>,
    /// The baseline's simulated time over this point's. Cycles would not compare across clocks.
    pub speedup: Option<f64>,
    folders: String,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    kernels: Totals,
    /// How far the true cycles may be from a sampled run's.
    cycles_margin: u64,
    host_seconds: f64,
}

pub(super) fn rows<'a>(points: &'a [Point], out: &Path) -> Result<Vec<Row<'a>>> {
    let mut rows = points.iter().map(|point| Row::of(point, out)).collect::<Result<Vec<_>>>()?;
    let time = |row: &Row| row.measured.map(|sums| sums.kernels.nanoseconds).filter(|&time| time > 0.0);
    for workload in rows.chunk_by_mut(|one, next| one.point.workload == next.point.workload) {
        let baseline = time(&workload[0]);
        for row in workload {
            row.speedup = baseline.zip(time(row)).map(|(baseline, time)| baseline / time);
        }
    }
    Ok(rows)
}

impl<'a> Row<'a> {
    fn of(point: &'a Point, out: &Path) -> Result<Self> {
        let (status, measured) = match point.jobs.iter().map(|job| job.state()).find(|state| *state != State::Done) {
            Some(State::Failed(_)) => ("failed", None),
            Some(_) => ("unfinished", None),
            None => {
                let mut sums = Sums::default();
                for job in &point.jobs {
                    let statistics = Statistics::open(&job.statistics())?;
                    statistics.kernels.iter().for_each(|kernel| sums.kernels.add(&kernel.outline()));
                    sums.cycles_margin += statistics.sampling.map_or(0, |it| it.cycles_interval.high - it.cycles);
                    sums.host_seconds += statistics.host.wall_seconds;
                }
                ("ok", Some(sums))
            }
        };
        let folders =
            point.jobs.iter().map(|job| job.folder.strip_prefix(out).unwrap_or(&job.folder).display().to_string());
        Ok(Self { point, status, measured, speedup: None, folders: folders.collect::<Vec<_>>().join(" ") })
    }

    /// The cells under [`FIGURES`].
    fn figures(&self) -> [String; FIGURES.len()] {
        let cell = |figure: fn(Sums) -> String| self.measured.map(figure).unwrap_or_default();
        [
            self.status.to_owned(),
            cell(|sums| sums.kernels.launches.to_string()),
            cell(|sums| sums.kernels.warp_instructions.to_string()),
            cell(|sums| sums.kernels.cycles.to_string()),
            cell(|sums| format!("{:.0}", sums.kernels.nanoseconds)),
            cell(|sums| sums.kernels.estimated_launches.to_string()),
            cell(|sums| sums.cycles_margin.to_string()),
            self.speedup.map(|speedup| format!("{speedup:.4}")).unwrap_or_default(),
            cell(|sums| format!("{:.3}", sums.host_seconds)),
            self.folders.clone(),
        ]
    }
}

pub(super) fn write_csv(study: &Study, rows: &[Row], file: &mut dyn Write) -> Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    let mut write = |cells: Vec<&str>| csv.write_record(cells.into_iter().map(text::spreadsheet_text));
    write(["workload", "gpu"].into_iter().chain(study.axes.iter().map(|axis| &*axis.path)).chain(FIGURES).collect())?;
    for row in rows {
        let (Point { workload, machine, .. }, figures) = (row.point, row.figures());
        write(
            [workload, &machine.gpu].into_iter().chain(&machine.values).chain(&figures).map(String::as_str).collect(),
        )?;
    }
    Ok(csv.flush()?)
}

/// The gist, for a terminal.
pub(super) fn table(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let mut cells = vec![format!("{} on {}", text::shortened(&row.point.workload, 40), row.point.machine.label)];
        match row.measured {
            Some(Sums { kernels, .. }) => cells.extend([kernels.cycles_text(), text::duration(kernels.nanoseconds)]),
            None => cells.push(row.status.to_owned()),
        }
        cells.extend(row.speedup.map(|speedup| format!("{speedup:.3}")));
        cells
    };
    let headings = ["point", "cycles", "time", "speed-up"].map(String::from).to_vec();
    text::table(&[headings].into_iter().chain(rows.iter().map(line)).collect::<Vec<_>>())
}
