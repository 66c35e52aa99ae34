//! The statements of a function's body.

use super::Source;
use super::ast::{BodyText, Statement};
use crate::{Error, Result};

pub(super) fn parse<'a>(source: &'a Source, text: &BodyText) -> Result<Vec<Statement<'a>>> {
    Err(Error::unsupported(format!("no parser for {:?}", text.bytes)).at(source, text.line))
}
