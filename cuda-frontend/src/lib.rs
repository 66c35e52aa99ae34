//! The CUDA runtime and driver APIs over a simulated GPU.
//!
//! Rust programs start from [`Simulation`]. CUDA programs come in through the C entry points, which are thin faces of
//! the same driver and hold its only process-wide instance.

pub mod binary;
mod driver;
mod error;
#[doc(hidden)]
pub mod ffi;
mod graph;
mod handle;
mod hardware;
mod memory;
mod module;
pub mod records;
mod settings;
mod simulation;
mod time;
mod timeline;

pub use error::{Error, Result};
pub use settings::Settings;
pub use simulation::{Launch, Module, Simulation};
