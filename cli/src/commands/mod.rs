//! The command line. Each command is a file with an `Arguments` struct and its `execute`.

mod bench;
mod completions;
mod components;
mod new_plugin;
mod run;
mod topology;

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
    Topology(topology::Arguments),
    Components(components::Arguments),
    Bench(Box<bench::Arguments>),
    NewPlugin(new_plugin::Arguments),
    Completions(completions::Arguments),
}

impl CommandLine {
    pub(crate) fn execute(self, library: Library) -> Result<ExitCode> {
        match self.command {
            Command::Run(arguments) => arguments.execute(library),
            Command::Topology(arguments) => arguments.execute(),
            Command::Components(arguments) => arguments.execute(),
            Command::Bench(arguments) => arguments.execute(),
            Command::NewPlugin(arguments) => arguments.execute(),
            Command::Completions(arguments) => arguments.execute(),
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
