//! Example plug-ins. Each is one file that uses the public interface alone, and can be copied into a crate made by
//! `heddle new-plugin`.

use heddle as _;

mod bimodal_insertion;
mod cache_conscious;
mod crc_instruction;
mod divide_by_ipc;
mod fair_share;
mod link_compression;
mod read_combiner;
mod tlb;
