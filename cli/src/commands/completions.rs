//! `heddle completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use crate::text;

const EXAMPLES: &str = "\
Examples:
  heddle completions bash > ~/.local/share/bash-completion/completions/heddle
  heddle completions fish > ~/.config/fish/completions/heddle.fish";

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The shell
    shell: clap_complete::Shell,
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::CommandLine::command(), "heddle", &mut script);
        text::print(String::from_utf8(script)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
