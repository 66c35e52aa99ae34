//! From text to a syntax tree.
//!
//! [`parse`] reads a module's declarations and skips the bodies of its functions; each is parsed when it is first
//! needed, by [`ast::Function::parse_body`].

pub mod ast;
mod body;
mod expression;
mod initializer;
mod lexer;
pub mod limits;
mod module;
mod operand;
mod parser;
mod source;
mod types;
mod variable;

pub use source::Source;
pub use types::{Class, StateSpace, Type};

use crate::Result;

/// Parses a module. `name` stands for it in error messages.
pub fn parse(name: impl Into<String>, text: impl Into<String>) -> Result<ast::Module> {
    module::parse(&std::sync::Arc::new(Source::new(name, text)))
}

#[cfg(test)]
mod tests;
