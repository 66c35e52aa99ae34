//! `heddle topology`.

mod import;
mod show;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use heddle_components::TOPOLOGIES;
use heddle_components::gpu::Gpu;
use heddle_engine::Graph;

use crate::options::load_topology;
use crate::output_file::OutputFile;
use crate::plot::diagram::Diagram;
use crate::text::{left_aligned_table, print};

const EXAMPLES: &str = "\
Examples:
  heddle topology list
  heddle topology check my_gpu.ron
  heddle topology show h100 --set l2_size=100MiB
  heddle topology draw chiplet -o chiplet.svg
  heddle topology import gpgpusim.config -o imported.ron";

/// List, check, expand, draw or import descriptions of GPUs
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the built-in GPUs
    List,
    /// Build a GPU, and say what is wrong with it
    Check(Machine),
    /// Print a GPU's peaks, islands and window, and every value by its path
    Show {
        #[command(flatten)]
        machine: Machine,
        /// List each component too, with its island and its peers
        #[arg(long)]
        all: bool,
    },
    /// Draw a GPU as SVG, with one box for each array
    Draw {
        #[command(flatten)]
        machine: Machine,
        #[command(flatten)]
        destination: Destination,
    },
    /// Turn a GPGPU-Sim configuration into a topology, and list what could not be carried over
    Import {
        #[arg(value_name = "gpgpusim.config")]
        configuration: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
}

#[derive(Debug, clap::Args)]
struct Machine {
    /// A built-in GPU or a topology file
    #[arg(value_name = "NAME|FILE.ron")]
    gpu: String,
    /// Change a parameter or a count of the topology
    #[arg(long = "set", value_name = "PATH=VALUE")]
    overrides: Vec<String>,
}

#[derive(Debug, clap::Args)]
struct Destination {
    /// Write to this file [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Machine {
    fn graph(&self) -> Result<Arc<Graph>> {
        Ok(load_topology(&self.gpu, &self.overrides)?.expand()?.into())
    }
}

fn write(path: Option<&Path>, text: &str) -> Result<()> {
    match path {
        Some(path) => OutputFile::claim(path)?.write(|file| Ok(file.write_all(text.as_bytes())?)),
        None => Ok(print(text)?),
    }
}

fn list() -> Result<String> {
    let row = |&(name, _): &(&str, &str)| {
        Ok(vec![name.to_owned(), load_topology(name, [])?.expand()?.description().to_owned()])
    };
    Ok(left_aligned_table(&TOPOLOGIES.iter().map(row).collect::<Result<Vec<_>>>()?))
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        match self.action {
            Action::List => print(list()?)?,
            Action::Check(machine) => {
                let graph = machine.graph()?;
                Gpu::check(graph.clone())?;
                print(format_args!("{} is sound: {}\n", graph.name(), show::size(&graph)))?;
            }
            Action::Show { machine, all } => {
                let graph = machine.graph()?;
                print(show::page(&graph, &Gpu::check(graph.clone())?, all))?;
            }
            Action::Draw { machine, destination } => {
                write(destination.output.as_deref(), &Diagram::of(&*machine.graph()?).svg())?
            }
            Action::Import { configuration, destination } => {
                import::import(&configuration, destination.output.as_deref())?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
