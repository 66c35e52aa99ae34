//! Tests of the crate from outside.

mod coverage;
mod forms;
mod lowered_forms;
mod mutations;
mod run;
mod samples;
mod vectors;
