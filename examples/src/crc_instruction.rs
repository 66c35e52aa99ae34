//! A study of a new instruction: CRC-32C of one word, as x86 and Arm have, on a pipe of its own.
//!
//! It takes the place of calls to this function, so the same binary runs on hardware and on a plain heddle:
//!
//! ```text
//! extern "C" __device__ __noinline__ unsigned crc32c_word(unsigned crc, unsigned word) {
//!     crc ^= word;
//!     for (int bit = 0; bit < 32; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
//!     return crc;
//! }
//! ```
//!
//! Try another pipe with `--set 'sm.pipes.extra=[(name: "crc", lanes: 32, latency: 4)]'`.

use std::sync::Arc;

use heddle_components::register_pipe;
use heddle_ptx::exec::{Trap, WarpView};
use heddle_ptx::ir::{Effects, Extension, PluginInstruction};
use heddle_ptx::machine::{MachineOp, MachineReg, Unit};

const PIPE: &str = "crc";
const POLYNOMIAL: u32 = 0x82f6_3b78;

#[derive(Debug)]
struct Crc32c;

register_pipe!(PIPE, lanes: 8, latency: 6);
heddle_engine::inventory::submit!(PluginInstruction::new("crc32c_word", || Arc::new(Crc32c)));

impl Extension for Crc32c {
    fn effects(&self) -> Effects {
        Effects::NONE
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        vec![MachineOp::new("CRC32C", Unit::Plugin(PIPE), writes.iter().copied(), reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let mut result = *warp.source(0);
        for (crc, word) in result.0.iter_mut().zip(warp.source(1).0) {
            *crc = (0..32).fold(*crc ^ word, |crc, _| (crc >> 1) ^ ((crc & 1) * POLYNOMIAL));
        }
        warp.set(0, &result);
        Ok(())
    }
}
