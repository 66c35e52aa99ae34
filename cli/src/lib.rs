#![doc = include_str!("../library.md")]
#![deny(unsafe_code)]

#[cfg(feature = "allocator")]
#[expect(unsafe_code, reason = "an allocator hands out raw memory")]
mod allocator;
mod commands;
mod fingerprint;
#[expect(unsafe_code, reason = "it works with the dynamic loader, and patches a program's code")]
mod inject;
mod options;
mod output_file;
mod plot;
#[expect(unsafe_code, reason = "signals and descriptors need libc")]
mod process;
mod progress;
mod report;
mod resume;
mod statistics;
mod sweep;
mod target;
mod text;

use std::process::ExitCode;

use clap::Parser;
pub use heddle_carry::shared_library;
pub use heddle_components::TOPOLOGIES;
pub use heddle_components::gpu::KernelRecord;
pub use heddle_cuda::{Error, Launch, Module, Settings, Simulation};
pub use heddle_engine::Topology;

/// Runs the command that this process's arguments name.
///
/// `library` is the shared library to load into CUDA programs. A plug-in crate gets the whole command, with its own
/// components in it, from a library of the crate types `cdylib` and `rlib` that holds `use heddle as _;`, and this `main`:
///
/// ```text
/// use my_plugin as _;
///
/// fn main() -> std::process::ExitCode {
///     heddle::main(heddle::shared_library!(my_plugin))
/// }
/// ```
pub fn main(library: &'static [u8]) -> ExitCode {
    match commands::CommandLine::parse().execute(inject::Library(library)) {
        Ok(status) => status,
        Err(error) => {
            text::tell(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
