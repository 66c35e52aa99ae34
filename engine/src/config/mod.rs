//! Values as a topology writes them, and the typed parameters that they become.

mod expression;
mod parameter;
mod quantity;
mod syntax;
mod value;

pub use parameter::{Choices, Parameter, ParameterInfo, Reader};
pub(crate) use quantity::{Dimension, Quantity};
pub(crate) use syntax::{MAX_BYTES, parse, parse_assignment};
pub use value::Value;
pub(crate) use value::{Field, Kind, Scope};

/// Joins the lines of a doc comment into one.
pub(crate) fn one_line(doc: &str) -> String {
    doc.split_whitespace().collect::<Vec<_>>().join(" ")
}
