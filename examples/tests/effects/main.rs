//! Each example has the effect that it claims.

use heddle_examples as _;

mod bimodal_insertion;
mod read_combiner;
mod support;
