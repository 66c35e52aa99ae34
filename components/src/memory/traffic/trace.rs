//! Address traces: CSV with an `address` column, and optionally `operation`, `sectors`, `cycle` and `sm`.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_engine::{Build, Cycle, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::memory::{Operation, Sectors};

#[derive(Deserialize)]
struct Row {
    address: String,
    operation: Option<String>,
    sectors: Option<u8>,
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
        let address = match self.address.strip_prefix("0x") {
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

fn read(path: &str) -> Result<Vec<Entry>> {
    let failed = |error: csv::Error| format!("can't read the trace `{path}`: {error}");
    let mut reader =
        csv::ReaderBuilder::new().trim(csv::Trim::All).comment(Some(b'#')).from_path(path).map_err(failed)?;
    let header = reader.headers().map_err(failed)?.clone();
    ensure!(
        header.iter().any(|name| name == "address"),
        "the trace `{path}` needs a CSV header with an `address` column"
    );
    let mut entries = Vec::new();
    for record in reader.records() {
        let record = record.map_err(failed)?;
        let entry = record.deserialize::<Row>(Some(&header)).map_err(failed)?.entry(entries.len());
        let line = record.position().map_or(0, csv::Position::line);
        entries.push(entry.map_err(|problem| format!("{path}:{line}: {problem}"))?);
    }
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
