//! Parses, links, lowers and executes PTX.

mod error;
#[doc(hidden)]
pub mod isa;
pub mod link;
pub mod machine;
pub mod memory;
pub mod syntax;
pub mod texture;

pub use error::{Error, ErrorKind, Result};
