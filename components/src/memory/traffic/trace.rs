//! Address traces: CSV with an `address` column, and optionally `operation`, `sectors`, `launch`, `cycle` and `sm`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use heddle_engine::{Build, Cycle, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::memory::{Operation, Sectors};

/// How far into a file its header may be: titles and comments can come before.
const PREAMBLE_BYTES: u64 = 64 << 10;

#[derive(Deserialize)]
struct Row {
    address: String,
    operation: Option<String>,
    sectors: Option<u8>,
    launch: Option<u64>,
    cycle: Option<Cycle>,
    sm: Option<usize>,
}

/// One access of a trace.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Entry {
    pub address: u64,
    pub operation: Operation,
    /// If the trace doesn't say, the generator's `size` does.
    pub sectors: Option<Sectors>,
    /// It is sent no sooner than this, counted from the trace's first.
    pub cycle: Cycle,
    /// Which generator sends it, modulo their number.
    source: usize,
}

impl Row {
    fn entry(self, index: usize) -> Result<Entry, String> {
        let address = match self.address.strip_prefix("0x").or(self.address.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => self.address.parse(),
        };
        let operation = match self.operation.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("read") => Operation::Read,
            Some("write") => Operation::Write,
            Some("atomic") => Operation::Atomic,
            Some("reduce") => Operation::Reduce,
            Some(other) => {
                return Err(format!("the operation is `read`, `write`, `atomic` or `reduce`, not `{other}`"));
            }
        };
        if let Some(mask) = self.sectors.filter(|mask| !(1..=15).contains(mask)) {
            return Err(format!("`sectors` is a mask from 1 to 15, not {mask}"));
        }
        Ok(Entry {
            address: address.map_err(|_| format!("`{}` is no address", self.address))?,
            operation,
            sectors: self.sectors.map(Sectors::from_bits),
            cycle: self.cycle.unwrap_or(0),
            source: self.sm.unwrap_or(index),
        })
    }
}

/// A reader that starts at the header, and the number of lines before that.
fn open(path: &str) -> Result<(csv::Reader<impl Read>, u64)> {
    let failed = |error| format!("can't read the trace `{path}`: {error}");
    let mut file = BufReader::new(File::open(path).map_err(failed)?).take(PREAMBLE_BYTES);
    for skipped in 0.. {
        let mut line = Vec::new();
        if file.read_until(b'\n', &mut line).map_err(failed)? == 0 {
            break;
        }
        let header = String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').to_lowercase();
        let has_address = |separator: &u8| {
            header.split([char::from(*separator), '\r']).any(|name| name.trim().trim_matches('"') == "address")
        };
        if let Some(separator) = b",;\t".iter().copied().find(has_address).filter(|_| !header.starts_with('#')) {
            let table = std::io::Cursor::new(header).chain(file.into_inner());
            let mut format = csv::ReaderBuilder::new();
            return Ok((format.delimiter(separator).trim(csv::Trim::All).flexible(true).from_reader(table), skipped));
        }
    }
    Err(format!("the trace `{path}` needs a CSV header with an `address` column").into())
}

fn row(record: &csv::StringRecord, header: &csv::StringRecord) -> Result<Row, String> {
    if record.len() != header.len() {
        return Err(format!("the header has {} columns, and this row {}", header.len(), record.len()));
    }
    record.deserialize(Some(header)).map_err(|error| match error.kind() {
        csv::ErrorKind::Deserialize { err, .. } if let Some(column) = err.field() => {
            format!("`{}` is a whole number, not `{}`", &header[column as usize], &record[column as usize])
        }
        _ => error.to_string(),
    })
}

fn read(path: &str) -> Result<Vec<Entry>> {
    let failed = |error: csv::Error| format!("can't read the trace `{path}`: {error}");
    let (mut reader, skipped) = open(path)?;
    let header = reader.headers().map_err(failed)?.clone();
    // Cycles count from each launch, which is taken to start where the trace has got to.
    let (mut entries, mut starts, mut latest) = (Vec::new(), BTreeMap::new(), 0);
    for record in reader.records() {
        let record = record.map_err(failed)?;
        // A spreadsheet's `#N/A` is no comment.
        if record.iter().all(str::is_empty) || record[0].split(' ').next() == Some("#") {
            continue;
        }
        let line = skipped + record.position().map_or(0, csv::Position::line);
        let placed = |problem| format!("{path}:{line}: {problem}");
        let row = row(&record, &header).map_err(placed)?;
        let start = *starts.entry(row.launch).or_insert(latest);
        let mut entry = row.entry(entries.len()).map_err(placed)?;
        entry.cycle = entry.cycle.saturating_add(start);
        latest = entry.cycle.max(latest);
        entries.push(entry);
    }
    ensure!(!entries.is_empty(), "the trace `{path}` has no rows");
    let first = entries.iter().map(|entry| entry.cycle).min().unwrap_or(0);
    entries.iter_mut().for_each(|entry| entry.cycle -= first);
    Ok(entries)
}

/// The traces that have been read, so that an array of generators reads each once.
#[derive(Default)]
struct Traces(Mutex<BTreeMap<String, Arc<[Entry]>>>);

/// The part of the trace at `path` that falls to one of several generators.
pub(super) fn share(path: &str, generator: usize, generators: usize, build: &Build) -> Result<Vec<Entry>> {
    let traces = build.services.get_or_build(|| Ok(Traces::default()))?;
    let mut traces = traces.0.lock();
    if !traces.contains_key(path) {
        traces.insert(path.to_owned(), read(path)?.into());
    }
    Ok(traces[path].iter().filter(|entry| entry.source % generators == generator).copied().collect())
}
