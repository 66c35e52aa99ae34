//! The CUDA runtime and driver APIs over a simulated GPU.
//!
//! Rust programs start from [`Simulation`]. CUDA programs come in through the C entry points, which are thin faces of
//! the same driver and hold its only process-wide instance.
//!
//! What these pages do not show is there for heddle's other crates, and is no part of the API.

#![deny(unsafe_code)]

#[doc(hidden)]
pub mod binary;
mod checkpoint;
mod driver;
mod error;
#[doc(hidden)]
#[expect(unsafe_code, reason = "C calls it, with pointers")]
pub mod ffi;
mod graph;
mod graphics;
mod handle;
mod hardware;
#[doc(hidden)]
pub mod launch_file;
mod memory;
mod module;
#[doc(hidden)]
pub mod records;
#[doc(hidden)]
pub mod ron_file;
mod selection;
mod settings;
mod simulation;
mod texture;
mod time;
mod timeline;

#[doc(hidden)]
pub use checkpoint::CheckpointSettings;
pub use error::{Error, Result};
#[doc(hidden)]
pub use selection::{Limits, Selection};
pub use settings::Settings;
pub use simulation::{Launch, Module, Simulation};

/// A kernel's name as its source spells it, without parameters.
#[doc(hidden)]
pub fn demangled(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or_else(|| name.to_owned())
}
