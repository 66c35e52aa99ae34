//! Parses, links, lowers and executes PTX.

mod error;
pub mod exec;
pub mod ir;
#[doc(hidden)]
pub mod isa;
pub mod link;
mod lower;
pub mod machine;
pub mod memory;
mod module;
pub mod passes;
pub mod syntax;
#[doc(hidden)]
pub mod tensor;
pub mod texture;

pub use error::{Error, ErrorKind, Result};
pub use module::{Dimensions, Kernel, KernelInfo, LoadOptions, LoadedModule, Parameter, Resources, VariableInfo};
