//! Reads Nsight Compute's CSV: the long layout, a row for each metric, and the wide one of `--page raw`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use csv::StringRecord;

use super::numbers::{Notation, scale};
use super::twins::{CYCLES, Twin};

const KERNEL: &str = "Kernel Name";
/// How Nsight's sections label the metrics that have twins.
const LABELS: [(&str, &str); 7] = [
    ("Elapsed Cycles", CYCLES),
    ("Duration", "gpu__time_duration.sum"),
    ("Executed Instructions", "smsp__inst_executed.sum"),
    ("Executed Ipc Elapsed", "sm__inst_executed.avg.per_cycle_elapsed"),
    ("Achieved Occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"),
    ("Avg. Active Threads Per Warp", "smsp__thread_inst_executed_per_inst_executed.ratio"),
    ("L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"),
];

/// What was measured of one launch.
#[derive(Debug, PartialEq)]
pub(super) struct Launch {
    pub kernel: String,
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    /// In base units.
    pub metrics: BTreeMap<&'static str, f64>,
}

/// A figure as it is written.
struct Cell {
    launch: u64,
    metric: &'static str,
    text: String,
    scale: f64,
}

/// The launches in order, with those metrics that are among `twins`.
pub(super) fn read(text: &str, twins: &[Twin]) -> Result<Vec<Launch>> {
    let (table, separator) = find_table(text).context("the CSV has no header row with \"ID\" and \"Kernel Name\"")?;
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let header = reader.headers()?.clone();
    let column = |name| header.iter().position(|title| title == name);
    let [id, kernel, grid, block, metric, unit, value] =
        ["ID", KERNEL, "Grid Size", "Block Size", "Metric Name", "Metric Unit", "Metric Value"].map(column);
    let known = |name: &str| {
        let name = LABELS.iter().find(|(label, _)| *label == name).map_or(name, |(_, metric)| metric);
        twins.iter().map(|twin| twin.nsight).find(|nsight| *nsight == name)
    };
    let wide: Vec<(usize, &str)> =
        header.iter().enumerate().filter_map(|(column, title)| Some((column, known(title)?))).collect();

    let (mut launches, mut cells, mut units) = (BTreeMap::new(), Vec::new(), StringRecord::new());
    for row in reader.records() {
        let row = row?;
        let field = |column: Option<usize>| column.and_then(|column| row.get(column)).unwrap_or_default();
        let Ok(launch) = field(id).replace([',', '.'], "").parse::<u64>() else {
            if launches.is_empty() && field(id).is_empty() && row.iter().any(|field| !field.is_empty()) {
                units = row;
            }
            continue;
        };
        launches.entry(launch).or_insert_with(|| Launch {
            kernel: field(kernel).into(),
            grid: dimensions(field(grid)),
            block: dimensions(field(block)),
            metrics: BTreeMap::new(),
        });
        let long = known(field(metric)).map(|metric| (metric, field(value), field(unit)));
        let wide =
            wide.iter().map(|&(column, metric)| (metric, field(Some(column)), units.get(column).unwrap_or_default()));
        // A metric that the GPU lacks is "n/a".
        let figures = long.into_iter().chain(wide).filter(|(_, text, _)| text.contains(|it: char| it.is_ascii_digit()));
        cells.extend(figures.map(|(metric, text, unit)| Cell {
            launch,
            metric,
            text: text.into(),
            scale: scale(unit),
        }));
    }

    let notation = notation(&cells, separator)?;
    for cell in cells {
        let value = notation.parse(&cell.text).map(|value| (cell.metric, value * cell.scale));
        launches.entry(cell.launch).and_modify(|launch| launch.metrics.extend(value));
    }
    Ok(launches.into_values().collect())
}

/// The text from the header on, and its separator. Banners and the program's own output come before.
fn find_table(text: &str) -> Option<(&str, u8)> {
    let mut rest = text.trim_start_matches('\u{feff}');
    loop {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let is_header = |&separator: &u8| {
            let has = |title| line.split(char::from(separator)).any(|field| field.trim().trim_matches('"') == title);
            has("ID") && has(KERNEL)
        };
        match b",;\t".iter().copied().find(is_header) {
            Some(separator) => return Some((rest, separator)),
            None if after.is_empty() => return None,
            None => rest = after,
        }
    }
}

/// `(132, 1, 1)`
fn dimensions(text: &str) -> Option<[u32; 3]> {
    let sizes = text.trim_matches(['(', ')']).split(',').map(|size| size.trim().parse().ok());
    sizes.collect::<Option<Vec<u32>>>()?.try_into().ok()
}

/// The one notation in which every figure is a number, and cycles are whole.
fn notation(cells: &[Cell], separator: u8) -> Result<Notation> {
    let fits = |notation: Notation, cell: &Cell| {
        notation
            .parse(&cell.text)
            .is_some_and(|value| cell.metric != CYCLES || cell.scale > 1.0 || value.fract() == 0.0)
    };
    let misfit = |notation| cells.iter().find(|cell| !fits(notation, cell));
    match (misfit(Notation::POINT), misfit(Notation::COMMA)) {
        (Some(cell), Some(_)) => {
            bail!("{} of launch {} is `{}`, which is not a number like the others", cell.metric, cell.launch, cell.text)
        }
        (Some(_), None) => Ok(Notation::COMMA),
        (None, None) if separator != b',' => {
            match cells.iter().find(|cell| Notation::POINT.parse(&cell.text) != Notation::COMMA.parse(&cell.text)) {
                Some(cell) => bail!("nothing in the CSV tells whether `{}` has decimals or thousands", cell.text),
                None => Ok(Notation::POINT),
            }
        }
        (None, _) => Ok(Notation::POINT),
    }
}
