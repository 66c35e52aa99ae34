//! `heddle bench`: one component or group under a synthetic load.

mod memory;
mod mix;
mod rig;
mod sm;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use self::rig::Rig;
use crate::options::GpuOptions;
use crate::output_file::OutputFile;
use crate::plot::{Plot, short};
use crate::text::{print, table};

const EXAMPLES: &str = "\
Examples:
  heddle bench dram --pattern streaming,random --plot dram.svg
  heddle bench l2 --set subject.replacement=Srrip --set traffic.footprint=1MiB --set memory.latency=300
  heddle bench Crossbar --sources 8 --sinks 8 --pattern hot-spot --csv crossbar.csv
  heddle bench memory --gpu a100 --trace accesses.csv
  heddle bench sm --mix fp32,fp32+shared --chains 4
  heddle bench TwoLevel --set subject.scheduler.active=2

--set reaches the GPU's topology, the `subject`, the `traffic` generators (see `heddle components Traffic`) and the
ideal `memory` behind the subject.";

/// Measure one component, or one group, under a synthetic load
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A type of component; a warp scheduler; an array or a group of the GPU; or `memory` for all that lies behind its SMs
    subject: String,
    /// Write the results as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Plot the results as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    gpu: GpuOptions,
    #[command(flatten)]
    traffic: memory::TrafficOptions,
    #[command(flatten)]
    instructions: sm::MixOptions,
}

/// What a benchmark measured.
struct Results {
    /// The first names the series; the others are numbers.
    columns: &'static [&'static str],
    rows: Vec<(String, Vec<f64>)>,
    plot: Plot,
}

impl Results {
    fn cells(&self, number: impl Fn(f64) -> String) -> Vec<Vec<String>> {
        let row = |(series, values): &(String, Vec<f64>)| {
            let values = values.iter().map(|&value| if value.is_finite() { number(value) } else { String::new() });
            [series.clone()].into_iter().chain(values).collect()
        };
        [self.columns.iter().map(|&column| column.to_owned()).collect()]
            .into_iter()
            .chain(self.rows.iter().map(row))
            .collect()
    }
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let csv = self.csv.as_deref().map(OutputFile::claim).transpose()?;
        let plot = self.plot.as_deref().map(OutputFile::claim).transpose()?;
        let rig = Rig::new(&self.subject, &self.gpu, self.traffic.sources.get(), self.traffic.sinks.get())?;
        let results = match rig.has_generators() {
            true => memory::measure(&rig, &self.traffic)?,
            false => sm::measure(rig.title.clone(), rig.graph(&[])?, &self.instructions)?,
        };
        print(format_args!("{}\n{}", results.plot.title, table(&results.cells(short))))?;
        if let Some(file) = csv {
            file.write(|file| {
                let mut writer = csv::Writer::from_writer(file);
                results.cells(|value| value.to_string()).iter().try_for_each(|row| writer.write_record(row))?;
                Ok(writer.flush()?)
            })?;
        }
        if let Some(file) = plot {
            file.write(|file| Ok(file.write_all(results.plot.svg().as_bytes())?))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
