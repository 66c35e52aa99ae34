//! The register file, and every instruction that goes from registers to registers.
//!
//! `decode` turns an instruction into a [`Form`] and its operands. Passes match on forms, build new ones and
//! [`evaluate`](Form::evaluate) them on constants. [`Operation::new`] binds a form to [`Slot`]s and picks the code
//! that runs it on a whole warp.

mod decode;
mod environment;
mod form;
mod registers;
mod scalar;
mod video;
mod warp;

pub use decode::{Argument, Decoded, OPCODES, decode};
pub use environment::FloatEnvironment;
pub use form::{BoolOp, Compare, Flags, FloatTest, Form, Op, OperandTypes, Permute, Rounding};
pub use registers::{LANES, Pool, Registers, Row, Slot, lanes};
use smallvec::SmallVec;
pub use video::Video;
pub use warp::{Operation, SimdLevel};

use crate::syntax::Type;

impl Form {
    /// The results for constant sources (a predicate is 0 or 1), just as a warp would compute them; `None` if an
    /// operand has more than 64 bits.
    #[doc(hidden)]
    pub fn evaluate(&self, sources: &[u64]) -> Option<SmallVec<[u64; 4]>> {
        if self.ty == Type::B128 {
            return None;
        }
        let _environment = FloatEnvironment::enter();
        let mut values = [0; 4];
        for (index, (source, ty)) in sources.iter().zip(self.source_types()).enumerate() {
            values[index] = (source & ty.mask()) ^ u64::from(self.negated >> index & 1);
        }
        // Opaque to the optimiser, which does not know that the modes matter, so that the work stays within the guard.
        let results = std::hint::black_box(scalar::compute(self, std::hint::black_box(values)));
        Some(results.iter().zip(self.destination_types()).map(|(result, ty)| result & ty.mask()).collect())
    }
}
