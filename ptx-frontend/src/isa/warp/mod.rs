//! Runs a form on all the lanes of a warp.
//!
//! Common forms have a vectorised kernel, listed in the file for their family. The rest go lane by lane through
//! [`scalar::compute`], against which the tests check every kernel.

mod compare;
mod convert;
mod float;
mod half;
mod integer;
mod lane;
mod moves;
mod pair;
mod simd;

use self::simd::Handler;
pub use self::simd::SimdLevel;
use super::{Form, Op, Registers, Slot, lanes, scalar};
use crate::syntax::Type;

/// A form bound to its operands, ready to run.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    handler: Handler,
    /// Those that the form lacks are sinks.
    destinations: [Slot; 4],
    /// Those that the form lacks are false predicates.
    sources: [Slot; 4],
    form: Form,
}

impl Operation {
    /// Binds `form` to a slot for each destination and source. A destination may overlap a source.
    pub fn new(form: Form, destinations: &[Slot], sources: &[Slot]) -> Self {
        Self::at_level(SimdLevel::best(), form, destinations, sources)
    }

    /// Like [`new`](Self::new), with the vector instructions of `level`.
    pub fn at_level(level: SimdLevel, form: Form, destinations: &[Slot], sources: &[Slot]) -> Self {
        let source = |index: usize| match sources.get(index) {
            Some(slot) if form.negated >> index & 1 != 0 => slot.negated(),
            slot => slot.copied().unwrap_or(Slot::FALSE),
        };
        Self {
            handler: kernel(level, &form).unwrap_or(Handler::portable(lane_by_lane)),
            destinations: std::array::from_fn(|index| destinations.get(index).copied().unwrap_or(Slot::SINK)),
            sources: std::array::from_fn(source),
            form,
        }
    }

    /// What it computes.
    #[inline(always)]
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// Runs it in the lanes of `mask`. The thread must hold a [`FloatEnvironment`](super::FloatEnvironment).
    #[inline(always)]
    pub fn execute(&self, registers: &mut Registers, mask: u32) {
        self.handler.call(self, registers, mask);
    }
}

fn kernel(level: SimdLevel, form: &Form) -> Option<Handler> {
    match form.op {
        Op::Mov | Op::Pack(_) | Op::Unpack(_) | Op::Selp => moves::kernel(level, form),
        Op::And | Op::Or | Op::Xor | Op::Not if form.ty == Type::Pred => moves::kernel(level, form),
        Op::Setp { .. } | Op::Set { .. } => compare::kernel(level, form),
        Op::Cvt(from) => convert::kernel(level, form, from),
        _ => match form.ty.element() {
            Type::F64 => float::double(level, form),
            Type::F32 => float::single(level, form),
            Type::F16 | Type::BF16 => half::kernel(level, form),
            _ => integer::kernel(level, form),
        },
    }
}

fn lane_by_lane(operation: &Operation, registers: &mut Registers, mask: u32) {
    let form = &operation.form;
    let (source_types, destination_types) = (form.source_types(), form.destination_types());
    for lane in lanes(mask) {
        let mut values = [0; 4];
        for ((value, &slot), &ty) in values.iter_mut().zip(&operation.sources).zip(&source_types) {
            *value = registers.lane(slot, ty, lane);
        }
        let results = scalar::compute(form, values);
        for ((result, &slot), &ty) in results.into_iter().zip(&operation.destinations).zip(&destination_types) {
            registers.set_lane(slot, ty, lane, result);
        }
    }
}
