//! Volta's `mma.m8n8k4` on halves: four products at once, each on two groups of four lanes. Hopper has no such
//! hardware, and runs it as shuffles and `f32` arithmetic.

use super::dot::CANONICAL_NAN;
use super::element::Element;
use super::product::{narrow, widen};
use crate::exec::{Trap, WarpView};
use crate::ir::{Effects, Extension};
use crate::isa::{LANES, Row};
use crate::machine::{MachineOp, MachineReg, Unit};

/// Reads two registers of A, two of B, and the addends.
#[derive(Debug)]
pub(super) struct QuadPairMma {
    /// For A and B: whether a lane holds four elements along k, rather than across it.
    pub along_k: [bool; 2],
    pub addend: Element,
    pub sum: Element,
}

/// The lane of `lane`'s product that has the number `member`, from 0 to 7.
fn partner(lane: usize, member: usize) -> usize {
    lane & 12 | member & 3 | (member & 4) << 2
}

/// The row and column of a lane's sum.
fn place(element: Element, lane: usize, index: usize) -> (usize, usize) {
    let upper = lane / 16 * 4;
    match element {
        Element::F16 => (lane % 4 + upper, index),
        _ => ((lane & 1) + (index & 2) + upper, (index & 5) + (lane & 2)),
    }
}

fn elements<const N: usize>(warp: &WarpView<'_, '_>, first: usize, element: Element) -> [[f32; LANES]; N] {
    std::array::from_fn(|index| match element {
        Element::F16 => widen(&warp.source(first + index / 2).0, element, index % 2, false).map(f32::from_bits),
        _ => warp.source(first + index).0.map(f32::from_bits),
    })
}

impl Extension for QuadPairMma {
    fn effects(&self) -> Effects {
        Effects { convergent: true, ..Effects::NONE }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let reads = || reads.iter().flatten().copied();
        let work = [("SHFL", Unit::Shuffle, 16), ("HADD2", Unit::Fp16, 44), ("FFMA", Unit::Fp32, 40)];
        let work =
            work.into_iter().flat_map(|(name, unit, count)| vec![MachineOp::new(name, unit, [], reads()); count]);
        work.chain([MachineOp::new("FADD", Unit::Fp32, writes.iter().copied(), reads())]).collect()
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let factors = [0, 2].map(|first| elements::<4>(warp, first, Element::F16));
        let factor = |which: usize, lane: usize, outer: usize, k: usize| match self.along_k[which] {
            true => factors[which][k][partner(lane, outer)],
            false => factors[which][outer % 4][partner(lane, outer & 4 | k)],
        };
        let mut addends = [[[0.0; 8]; 8]; 4];
        for (index, values) in elements::<8>(warp, 4, self.addend).iter().enumerate() {
            for (lane, &value) in values.iter().enumerate() {
                let (row, column) = place(self.addend, lane, index);
                addends[lane / 4 % 4][row][column] = value;
            }
        }
        let sum = |lane: usize, index: usize| {
            let (row, column) = place(self.sum, lane, index);
            let dot = (0..4).fold(0.0, |dot, k| factor(0, lane, row, k).mul_add(factor(1, lane, column, k), dot));
            let sum = addends[lane / 4 % 4][row][column] + dot;
            if sum.is_nan() { CANONICAL_NAN } else { sum.to_bits() }
        };
        for index in 0..self.sum.registers(256) {
            let word = |lane| match self.sum {
                Element::F16 => narrow(sum(lane, 2 * index)) | narrow(sum(lane, 2 * index + 1)) << 16,
                _ => sum(lane, index),
            };
            warp.set(index, &Row(std::array::from_fn(word)));
        }
        Ok(())
    }
}
