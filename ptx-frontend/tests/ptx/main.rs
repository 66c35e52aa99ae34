//! Tests of the crate from outside.

mod forms;
mod vectors;
