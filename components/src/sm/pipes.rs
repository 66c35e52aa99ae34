//! Which pipe runs each kind of operation, and at what cost.

use heddle_engine::{Choices, choices};
use heddle_ptx::machine::{AsyncGroup, MatrixElement, MatrixWork, Unit, WARP_SIZE};

use super::parameters::{PipeParameters, Pipes};

choices! {
    /// What a sub-core issues an operation to.
    pub(super) enum Pipe {
        /// No pipe: reconvergence, barriers, exits.
        None,
        /// The integer and logic pipe.
        Alu,
        /// The integer multiplier.
        Imad,
        /// The single-precision pipe.
        Fp32,
        /// The half-precision pipe.
        Fp16,
        /// The double-precision pipe.
        Fp64,
        /// The special-function pipe.
        Special,
        /// The uniform datapath.
        Uniform,
        /// The port to special registers.
        SpecialRegister,
        /// The branch unit.
        Branch,
        /// The tensor core.
        Tensor,
        /// The load/store unit, for shared memory and shuffles.
        Shared,
        /// The load/store unit, for global and local memory.
        Global,
        /// The texture unit.
        Texture,
        /// The constant cache.
        Constant,
        /// The unit that reduces over a warp.
        Reduce,
        /// The pipes of plug-in instructions.
        Extra,
    }
}

/// Each plug-in pipe has an index of its own, from that of [`Pipe::Extra`] up to this.
pub(super) const MAX_PIPES: usize = 24;

impl Pipe {
    /// The kind of the pipe at `index`.
    #[inline]
    pub fn at(index: u8) -> Pipe {
        Pipe::ALL[usize::from(index).min(Pipe::Extra as usize)]
    }
}

/// The pipe of a plug-in instruction, which each sub-core gets. [`register_pipe!`](crate::register_pipe) makes one.
#[derive(Debug)]
pub struct PipeType {
    name: &'static str,
    lanes: u32,
    latency: u32,
}

inventory::collect!(PipeType);

impl PipeType {
    #[doc(hidden)]
    pub const fn new(name: &'static str, lanes: u32, latency: u32) -> Self {
        Self { name, lanes, latency }
    }
}

/// Gives every sub-core a pipe for the operations of [`Unit::Plugin`] with this name. A topology can change its
/// figures in the SM's `pipes.extra`.
///
/// ```
/// heddle_components::register_pipe!("crc", lanes: 8, latency: 6);
/// ```
#[macro_export]
macro_rules! register_pipe {
    ($name:expr, lanes: $lanes:expr, latency: $latency:expr $(,)?) => {
        $crate::inventory::submit! { $crate::sm::PipeType::new($name, $lanes, $latency) }
    };
}

/// What an operation costs its sub-core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cost {
    /// The pipe's index.
    pub pipe: u8,
    /// The cycles for which the pipe accepts no other.
    pub interval: u32,
    /// The cycles until its result, if they are known.
    pub latency: u32,
}

impl Pipes {
    /// The cost of `unit`, or the name of the pipe that the SM lacks.
    pub(super) fn cost(&self, unit: Unit) -> Result<Cost, String> {
        let on =
            |pipe: Pipe, figures: &PipeParameters| cost_on(pipe as u8, figures).ok_or_else(|| format!("{pipe:?} pipe"));
        match unit {
            Unit::Alu | Unit::Move => on(Pipe::Alu, &self.alu),
            Unit::Imad => on(Pipe::Imad, &self.imad),
            Unit::ImadWide | Unit::ImadHigh => on(Pipe::Imad, &self.imad).map(|pass| Cost {
                interval: 2 * pass.interval,
                latency: pass.latency + self.forwarding + pass.interval * if unit == Unit::ImadHigh { 2 } else { 1 },
                ..pass
            }),
            Unit::Fp32 => on(Pipe::Fp32, &self.fp32),
            Unit::Fp16 => on(Pipe::Fp16, &self.fp16),
            Unit::Fp64 => on(Pipe::Fp64, &self.fp64),
            Unit::Special | Unit::Convert => on(Pipe::Special, &self.special),
            Unit::Uniform => on(Pipe::Uniform, &self.uniform).or_else(|_| self.cost(Unit::Alu)),
            Unit::Reduce => on(Pipe::Reduce, &self.reduce),
            Unit::SpecialRegister => on(Pipe::SpecialRegister, &self.special_register),
            Unit::Branch => on(Pipe::Branch, &self.branch),
            Unit::Tensor(work) => self.matrix_cycles(work).map(|cycles| Cost {
                pipe: Pipe::Tensor as u8,
                interval: cycles + self.tensor.overhead,
                latency: self.tensor.latency + (4 * cycles).min(16).max(cycles),
            }),
            Unit::AsyncTensor { work, is_a_shared, .. } => {
                let latency = self.tensor.async_latency.ok_or("tensor core for wgmma")?
                    + if is_a_shared { self.tensor.shared_operand } else { 0 };
                Ok(Cost { pipe: Pipe::Tensor as u8, interval: self.matrix_cycles(work)?, latency })
            }
            Unit::Commit(AsyncGroup::Copy | AsyncGroup::Bulk) if !self.async_copy => {
                Err("path for asynchronous copies (cp.async)".into())
            }
            Unit::Memory | Unit::Shuffle => Ok(Cost { pipe: Pipe::Shared as u8, interval: 1, latency: 0 }),
            Unit::Plugin(name) => self.extra_cost(name).ok_or_else(|| format!("pipe `{name}`")),
            _ => Ok(Cost { pipe: Pipe::None as u8, interval: 1, latency: self.alu.latency }),
        }
    }

    fn matrix_cycles(&self, MatrixWork { element, multiply_adds, .. }: MatrixWork) -> Result<u32, String> {
        let tensor = &self.tensor;
        let rate = match element {
            MatrixElement::F16 => tensor.f16,
            MatrixElement::Bf16 => tensor.bf16,
            MatrixElement::Tf32 => tensor.tf32,
            MatrixElement::F64 => tensor.f64,
            MatrixElement::Fp8 => tensor.fp8,
            MatrixElement::Int8 => tensor.int8,
            MatrixElement::Int4 => tensor.int8.saturating_mul(2),
            MatrixElement::Bit => tensor.int8.saturating_mul(8),
            _ => 0,
        };
        (rate > 0).then(|| multiply_adds.div_ceil(rate)).ok_or_else(|| format!("tensor core for {element:?}"))
    }

    fn extra_cost(&self, name: &str) -> Option<Cost> {
        let registered = || inventory::iter::<PipeType>.into_iter();
        let pipe = registered().find(|pipe| pipe.name == name)?;
        let index = Pipe::Extra as usize + registered().filter(|other| other.name < name).count();
        let changed = self.extra.iter().find(|extra| extra.name == name);
        let (lanes, latency) = changed.map_or((pipe.lanes, pipe.latency), |extra| (extra.lanes, extra.latency));
        cost_on(index.min(MAX_PIPES - 1) as u8, &PipeParameters { lanes, latency })
    }
}

fn cost_on(pipe: u8, &PipeParameters { lanes, latency }: &PipeParameters) -> Option<Cost> {
    (lanes > 0).then(|| Cost { pipe, interval: (WARP_SIZE as u32).div_ceil(lanes), latency })
}
