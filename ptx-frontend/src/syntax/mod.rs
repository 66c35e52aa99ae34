//! From text to a syntax tree.
//!
//! [`parse`] reads a module's declarations and skips the bodies of its functions; each is parsed when it is first
//! needed, by [`ast::Function::parse_body`].

pub mod ast;
mod body;
mod source;
mod types;

pub use source::Source;
pub use types::{Class, StateSpace, Type};

use crate::Result;

/// Parses a module. `name` stands for it in error messages.
pub fn parse(name: impl Into<String>, text: impl Into<String>) -> Result<ast::Module> {
    Err(crate::Error::unsupported("no parser").at(&Source::new(name, text), 1))
}
