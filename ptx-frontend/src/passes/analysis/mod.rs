//! Facts about a function that several passes need.

mod alignment;
mod divergence;
mod dominators;
mod loops;
mod values;

pub(super) use alignment::Alignment;
pub(super) use divergence::{Divergence, Spread};
pub(super) use dominators::Dominators;
pub(super) use loops::Loops;
pub(super) use values::{Definition, Values};
