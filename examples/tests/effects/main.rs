//! Each example has the effect that it claims.

use heddle_examples as _;

mod bimodal_insertion;
mod link_compression;
mod read_combiner;
mod support;
mod tlb;
