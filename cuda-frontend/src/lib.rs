//! The CUDA runtime and driver APIs over a simulated GPU.

#[doc(hidden)]
pub mod ffi;
pub mod records;
mod settings;

pub use settings::Settings;
pub mod binary;
