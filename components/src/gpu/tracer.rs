//! Traces of instructions and of memory requests, as CSV.
//!
//! Each SM writes into a buffer of its own. At an epoch's end the buffers go to the files in the order of the SMs, so
//! a trace is the same on any number of threads.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use heddle_engine::Cycle;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

/// Which traces to write, and of what.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TraceOptions {
    /// The file to append a row to for each instruction, under [`TraceOptions::INSTRUCTION_HEADER`].
    pub instructions: Option<PathBuf>,
    /// Whether those rows have the values that the instruction wrote.
    pub registers: bool,
    /// The file to append a row to for each line that an SM accesses, under [`TraceOptions::MEMORY_HEADER`].
    pub memory: Option<PathBuf>,
    /// Only kernels whose name, as in the PTX, contains this.
    pub kernel: Option<String>,
    /// Only blocks with these linear indices.
    pub blocks: Option<Range<u64>>,
    /// Only these cycles, counted from each launch.
    pub cycles: Option<Range<u64>>,
}

impl TraceOptions {
    /// The first line of an instruction trace.
    pub const INSTRUCTION_HEADER: &str = "launch,cycle,sm,block,warp,line,operation,mask,values";
    /// The first line of a memory trace.
    pub const MEMORY_HEADER: &str = "launch,cycle,sm,block,warp,line,operation,address,sectors";

    pub(crate) fn is_on(&self) -> bool {
        self.instructions.is_some() || self.memory.is_some()
    }

    pub(crate) fn takes_kernel(&self, name: &str) -> bool {
        self.is_on() && self.kernel.as_ref().is_none_or(|part| name.contains(part))
    }

    pub(crate) fn takes(&self, block: u64, cycle: Cycle) -> bool {
        let within = |range: &Option<Range<u64>>, value| range.as_ref().is_none_or(|range| range.contains(&value));
        within(&self.blocks, block) && within(&self.cycles, cycle)
    }
}

/// One trace file.
pub(crate) struct Tracer {
    path: PathBuf,
    file: File,
    buffers: Vec<Mutex<Vec<u8>>>,
}

impl Tracer {
    pub fn open(path: &Path, sms: usize) -> Result<Self, String> {
        let file = File::options().append(true).create(true).open(path).map_err(|error| failure(path, &error))?;
        Ok(Self { path: path.to_owned(), file, buffers: (0..sms).map(|_| Mutex::default()).collect() })
    }

    pub fn buffer(&self, sm: usize) -> MutexGuard<'_, Vec<u8>> {
        self.buffers[sm].lock()
    }

    /// Writes the epoch's rows in one piece, since other GPUs and processes may append to the same file.
    pub fn flush(&self) -> Result<(), String> {
        let mut rows = Vec::new();
        self.buffers.iter().for_each(|buffer| rows.append(&mut buffer.lock()));
        (&self.file).write_all(&rows).map_err(|error| failure(&self.path, &error))
    }
}

fn failure(path: &Path, error: &io::Error) -> String {
    format!("can't write the trace {}: {error}", path.display())
}
