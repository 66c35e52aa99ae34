//! Each example has the effect that it claims.

use heddle_examples as _;

mod bimodal_insertion;
mod cache_conscious;
mod crc_instruction;
mod divide_by_ipc;
mod fair_share;
mod link_compression;
mod read_combiner;
mod support;
mod tlb;
