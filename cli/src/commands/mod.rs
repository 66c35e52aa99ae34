//! The command line. Each command is a file with an `Arguments` struct and its `execute`.

mod bench;
mod completions;
mod components;
mod correlate;
mod demo;
mod inspect;
mod launch;
mod new_plugin;
mod record;
mod report;
mod run;
mod sweep;
mod topology;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::inject::Library;

const EXAMPLES: &str = "\
Examples:
  heddle demo                          Run a built-in kernel on a simulated H100
  heddle run -- ./program ARGUMENT     Run a CUDA program, and time its kernels
  heddle run --help                    See a command's flags and examples";

/// Runs unmodified CUDA programs with no GPU, and says how many cycles they would take, and why.
#[derive(Debug, clap::Parser)]
#[command(name = "heddle", version, after_help = EXAMPLES)]
pub(crate) struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Run(Box<run::Arguments>),
    Launch(Box<launch::Arguments>),
    Demo(Box<demo::Arguments>),
    Inspect(inspect::Arguments),
    Record(Box<record::Arguments>),
    Sweep(Box<sweep::Arguments>),
    Correlate(correlate::Arguments),
    Report(report::Arguments),
    Topology(topology::Arguments),
    Components(components::Arguments),
    Bench(Box<bench::Arguments>),
    NewPlugin(new_plugin::Arguments),
    Completions(completions::Arguments),
    /// The child process of `launch`
    #[command(hide = true)]
    LaunchHere {
        file: PathBuf,
    },
    /// One job of a sweep
    #[command(hide = true)]
    SweepJob {
        /// The folder is that of a Slurm array, of which this is a task
        #[arg(long)]
        array: bool,
        folder: PathBuf,
    },
}

impl CommandLine {
    pub(crate) fn execute(self, library: Library) -> Result<ExitCode> {
        match self.command {
            Command::Run(arguments) => arguments.execute(library),
            Command::Launch(arguments) => arguments.execute(library),
            Command::Demo(arguments) => arguments.execute(library),
            Command::Inspect(arguments) => arguments.execute(),
            Command::Record(arguments) => arguments.execute(library),
            Command::Sweep(arguments) => arguments.execute(),
            Command::Correlate(arguments) => arguments.execute(),
            Command::Report(arguments) => arguments.execute(),
            Command::Topology(arguments) => arguments.execute(),
            Command::Components(arguments) => arguments.execute(),
            Command::Bench(arguments) => arguments.execute(),
            Command::NewPlugin(arguments) => arguments.execute(),
            Command::Completions(arguments) => arguments.execute(),
            Command::LaunchHere { file } => launch::run_here(&file),
            Command::SweepJob { array, folder } => crate::sweep::run_job(&folder, array, library),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::CommandLine as clap::CommandFactory>::command().debug_assert();
    }
}
