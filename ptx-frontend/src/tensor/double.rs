//! `mma` on doubles: a chain of fused multiply-adds, in order of k.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::element::Shape;
use super::mma::tensor_op;
use crate::exec::{Trap, WarpView};
use crate::ir::{Effects, Extension};
use crate::isa::{LANES, Row, SimdLevel};
use crate::machine::{MachineOp, MachineReg, MatrixElement};
use crate::syntax::ast::Instruction;

/// Reads A, B and the addends.
#[derive(Debug)]
pub(super) struct DoubleMma {
    shape: Shape,
    rounding: Round,
}

impl DoubleMma {
    pub fn new(shape: Shape, instruction: &Instruction<'_>) -> Self {
        let directed = [("rz", Round::TowardZero), ("rm", Round::TowardNegative), ("rp", Round::TowardPositive)];
        let rounding = directed.into_iter().find(|(name, _)| instruction.has(name));
        Self { shape, rounding: rounding.map_or(Round::NearestTiesToEven, |(_, rounding)| rounding) }
    }

    #[inline(always)]
    fn multiply_add(&self, a: f64, b: f64, c: f64) -> f64 {
        if self.rounding == Round::NearestTiesToEven {
            return a.mul_add(b, c);
        }
        let [a, b, c] = [a, b, c].map(|value| Double::from_bits(value.to_bits().into()));
        f64::from_bits(a.mul_add_r(b, c, self.rounding).value.to_bits() as u64)
    }
}

impl Extension for DoubleMma {
    fn effects(&self) -> Effects {
        Effects { convergent: true, ..Effects::NONE }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let Shape { m, n, k } = self.shape;
        vec![tensor_op(MatrixElement::F64, m * n * k, writes, reads)]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let (halves, steps) = (self.shape.m as usize / 8, self.shape.k as usize / 4);
        let mut values = [[0.0; LANES]; 16];
        for (index, values) in values.iter_mut().enumerate().take(halves * steps + steps + 2 * halves) {
            let (low, high) = (warp.source_word(index, 0), warp.source_word(index, 1));
            *values =
                std::array::from_fn(|lane| f64::from_bits(u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32));
        }
        let (a, rest) = values.split_at_mut(halves * steps);
        let (b, sums) = rest.split_at_mut(steps);
        SimdLevel::best().run(
            #[inline(always)]
            || {
                for (index, sums) in sums.iter_mut().enumerate().take(2 * halves) {
                    for k in 0..4 * steps {
                        let (a, b) = (&a[index / 2 + halves * (k / 4)], &b[k / 4]);
                        for (lane, sum) in sums.iter_mut().enumerate() {
                            let column = lane % 4 * 2 + index % 2;
                            *sum = self.multiply_add(a[lane / 4 * 4 + k % 4], b[4 * column + k % 4], *sum);
                        }
                    }
                }
            },
        );
        for (index, sums) in sums.iter().enumerate().take(2 * halves) {
            for word in 0..2 {
                warp.set_word(index, word, &Row(sums.map(|sum| (sum.to_bits() >> (32 * word)) as u32)));
            }
        }
        Ok(())
    }
}
