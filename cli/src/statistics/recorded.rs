//! A kernel as its process recorded it. The counters stay text, since most runs only copy them to the statistics file.

use std::io::Write;

use anyhow::Result;
use heddle_components::gpu::{KernelRecord, Mode};
use heddle_cuda::records;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::file::KernelEntry;

/// One launch from the host.
#[derive(Debug)]
pub(super) struct RecordedKernel {
    pub entry: KernelEntry<Outline>,
    json: Box<RawValue>,
}

/// The fields of a [`KernelRecord`] that totals and estimates need.
#[derive(Debug, Deserialize)]
pub(crate) struct Outline {
    pub name: String,
    pub mode: Mode,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub nanoseconds: f64,
    pub cycles: u64,
    pub warp_instructions: u64,
}

impl KernelEntry {
    pub(crate) fn outline(&self) -> KernelEntry<Outline> {
        let KernelRecord { mode, grid, block, shared_bytes, nanoseconds, cycles, warp_instructions, .. } = self.record;
        let name = self.record.name.clone();
        self.holding(Outline { name, mode, grid, block, shared_bytes, nanoseconds, cycles, warp_instructions })
    }
}

impl RecordedKernel {
    pub fn new(kernel: records::Kernel<Box<RawValue>>, process: usize) -> Result<Self> {
        let entry = KernelEntry {
            record: serde_json::from_str(kernel.statistics.get())?,
            process,
            index: kernel.launch,
            device: kernel.device,
            stream: kernel.stream,
            stream_start_nanoseconds: kernel.start_nanoseconds,
            stream_end_nanoseconds: kernel.end_nanoseconds,
            unfinished: kernel.unfinished,
            estimated: None,
        };
        Ok(Self { entry, json: kernel.statistics })
    }

    /// All its figures, with the estimates that the outline has been given.
    pub fn parse(&self) -> Result<KernelEntry> {
        let mut record: KernelRecord = serde_json::from_str(self.json.get())?;
        (record.cycles, record.nanoseconds) = (self.entry.record.cycles, self.entry.record.nanoseconds);
        Ok(self.entry.holding(record))
    }

    /// Writes the JSON of what [`parse`](Self::parse) gives.
    pub fn write(&self, file: &mut dyn Write) -> Result<()> {
        if self.entry.estimated.is_some() {
            return Ok(file.write_all(&serde_json::to_vec(&self.parse()?)?)?);
        }
        let other_keys = serde_json::to_string(&self.entry.holding(()))?;
        Ok(write!(file, "{{{},{}}}", members(self.json.get()), members(&other_keys))?)
    }
}

/// A JSON object without its braces.
pub(super) fn members(object: &str) -> &str {
    &object["{".len()..object.len() - "}".len()]
}
