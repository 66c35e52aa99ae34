//! The flags that say what to record of a run.

use std::io::Write;
use std::ops::Range;
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use heddle_components::gpu::{Observe, TraceOptions};

use crate::output_file::OutputFile;

/// What to say of a run.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Results")]
pub(crate) struct ReportOptions {
    /// Write the statistics, as JSON, even if the run fails or is interrupted
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Write them as tidy CSV, one figure in each row
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Add figures for each line of PTX, and of source if the program was built with -lineinfo
    #[arg(long, conflicts_with = "functional")]
    pub profile_lines: bool,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub timeline: Option<PathBuf>,
    /// Show no progress bar, and no table of kernels
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    pub traces: TraceFlags,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Traces")]
#[command(group(clap::ArgGroup::new("trace").multiple(true).conflicts_with("functional")))]
pub(crate) struct TraceFlags {
    /// Write a CSV row for each instruction that a warp issues
    #[arg(long, value_name = "FILE", group = "trace")]
    trace_instructions: Option<PathBuf>,
    /// Add the values that each instruction writes
    #[arg(long, requires = "trace_instructions")]
    trace_registers: bool,
    /// Write a CSV row for each cache line that a warp accesses; `heddle bench` replays it
    #[arg(long, value_name = "FILE", group = "trace")]
    trace_memory: Option<PathBuf>,
    /// Trace only kernels whose name contains this
    #[arg(long, value_name = "TEXT", requires = "trace")]
    trace_kernel: Option<String>,
    /// Trace only these blocks, by linear index, as in 0-3
    #[arg(long, value_name = "RANGE", requires = "trace", value_parser = half_open)]
    trace_blocks: Option<Range<u64>>,
    /// Trace only these cycles of each launch, as in 5000-6000
    #[arg(long, value_name = "RANGE", requires = "trace", value_parser = half_open)]
    trace_cycles: Option<Range<u64>>,
}

fn half_open(text: &str) -> Result<Range<u64>> {
    let range = crate::options::range(text)?;
    Ok(*range.start()..range.end().saturating_add(1))
}

impl ReportOptions {
    /// What the GPU must observe. The trace files are begun here, since every process of the run appends to them.
    pub(super) fn observe(&self) -> Result<Observe> {
        let (flags, mut observe) = (&self.traces, Observe::default());
        (observe.lines, observe.blocks) = (self.profile_lines, self.timeline.is_some());
        let begin = |path: &Option<PathBuf>, header: &str| {
            let Some(path) = path else { return Ok(None) };
            OutputFile::claim(path)?.write(|file: &mut dyn Write| Ok(writeln!(file, "{header}")?))?;
            path::absolute(path).map(Some).with_context(|| format!("can't write {}", path.display()))
        };
        let trace = &mut observe.trace;
        trace.instructions = begin(&flags.trace_instructions, TraceOptions::INSTRUCTION_HEADER)?;
        trace.memory = begin(&flags.trace_memory, TraceOptions::MEMORY_HEADER)?;
        (trace.registers, trace.kernel) = (flags.trace_registers, flags.trace_kernel.clone());
        (trace.blocks, trace.cycles) = (flags.trace_blocks.clone(), flags.trace_cycles.clone());
        Ok(observe)
    }
}
