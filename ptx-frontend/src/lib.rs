//! Parses, links, lowers and executes PTX.
//!
//! A plug-in instruction implements [`ir::Extension`], and a plug-in pass is a [`passes::Pass`]. Timing models see a
//! kernel as the operations of [`machine`]. To run PTX from Rust, use `heddle::Simulation`.
//!
//! What these pages do not show is there for heddle's other crates, and is no part of the API.

mod error;
pub mod exec;
pub mod ir;
#[doc(hidden)]
pub mod isa;
#[doc(hidden)]
pub mod link;
mod lower;
pub mod machine;
#[doc(hidden)]
pub mod memory;
mod module;
pub mod passes;
#[doc(hidden)]
pub mod syntax;
#[doc(hidden)]
pub mod tensor;
#[doc(hidden)]
pub mod texture;

#[doc(hidden)]
pub use error::{Error, ErrorKind, Result};
pub use module::{Dimensions, KernelInfo};
#[doc(hidden)]
pub use module::{Kernel, LoadOptions, LoadedModule, Parameter, Resources, VariableInfo};
