//! The register file, and every instruction that goes from registers to registers.
//!
//! [`decode`] turns an instruction into a [`Form`] and its operands. Passes match on forms, build new ones and
//! [`evaluate`](Form::evaluate) them on constants. [`Operation::new`] binds a form to [`Slot`]s and picks the code
//! that runs it on a whole warp.

mod environment;
mod form;
mod registers;

pub use environment::FloatEnvironment;
pub use form::{BoolOp, Compare, Flags, FloatTest, Form, Op, OperandTypes, Permute, Rounding};
pub use registers::{LANES, Pool, Registers, Row, Slot, lanes};
use smallvec::SmallVec;

use crate::Result;
use crate::syntax::Type;
use crate::syntax::ast::{Instruction, Operand};

/// A video instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Video;

/// An operand of a decoded instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument<'a> {
    /// A `Name` or `Component`; as a source also an `Offset` or `Element`, which stands for an address.
    Named(Operand<'a>),
    /// A source's bits, already in its type.
    Immediate(u64),
    /// The carry flag: a predicate of the thread that has no name.
    Carry,
    /// A destination that is dropped.
    Sink,
}

/// A checked instruction, whose operands line up with [`Form::destination_types`] and [`Form::source_types`].
#[derive(Clone, Debug, PartialEq)]
pub struct Decoded<'a> {
    /// The operation.
    pub form: Form,
    /// What it writes.
    pub destinations: SmallVec<[Argument<'a>; 2]>,
    /// What it reads.
    pub sources: SmallVec<[Argument<'a>; 4]>,
}

/// Decodes and checks a register-to-register instruction, less its guard; `None` if it is of another kind, as is a
/// `mov.v2` or `mov.v4`. The error has no place yet.
///
/// `register_type` gives the declared type of a `Name` or `Component` that is a scalar register, and `None` for any
/// other (special registers, variables), which is then not checked. A register may be wider than its operand only
/// in a `cvt`: a source is then its low bits.
pub fn decode<'a>(
    instruction: &Instruction<'a>,
    register_type: &dyn Fn(&Operand<'a>) -> Option<Type>,
) -> Result<Option<Decoded<'a>>> {
    let _ = (instruction, register_type);
    Ok(None)
}

impl Form {
    /// The results for constant sources (a predicate is 0 or 1), just as a warp would compute them; `None` if an
    /// operand has more than 64 bits.
    pub fn evaluate(&self, sources: &[u64]) -> Option<SmallVec<[u64; 4]>> {
        let _ = sources;
        None
    }
}

/// A form bound to its operands, ready to run.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    form: Form,
}

impl Operation {
    /// Binds `form` to a slot for each destination and source. A destination may overlap a source.
    pub fn new(form: Form, destinations: &[Slot], sources: &[Slot]) -> Self {
        let _ = (destinations, sources);
        Self { form }
    }

    /// What it computes.
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// Runs it in the lanes of `mask`. The thread must hold a [`FloatEnvironment`].
    #[inline(always)]
    pub fn execute(&self, registers: &mut Registers, mask: u32) {
        let _ = (registers, mask);
    }
}
