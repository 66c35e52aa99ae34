//! The sequences that ptxas 13 emits for sm_90, on their common path, with the dependences that set their latency.

use crate::machine::Unit::{self, *};

/// What a step waits for: the instruction's sources, or the results of the steps before it.
pub type Inputs = u8;
pub const A: Inputs = 1;
pub const B: Inputs = 1 << 1;
/// Every source.
pub const ALL: Inputs = 1 << 2;
pub const LAST: Inputs = 1 << 3;
pub const SECOND_LAST: Inputs = 1 << 4;
pub const THIRD_LAST: Inputs = 1 << 5;
/// The last result, which is a predicate that guards the step.
pub const GUARD: Inputs = 1 << 6;

#[derive(Clone, Copy)]
pub struct Step {
    pub mnemonic: &'static str,
    pub unit: Unit,
    pub inputs: Inputs,
    pub repeats: u8,
}

impl Step {
    pub const fn times(self, repeats: u8) -> Self {
        Self { repeats, ..self }
    }

    /// Whether later steps count it among the results before them.
    pub fn has_result(&self) -> bool {
        !matches!(self.unit, Branch | Control)
    }
}

pub const fn step(mnemonic: &'static str, unit: Unit, inputs: Inputs) -> Step {
    Step { mnemonic, unit, inputs, repeats: 1 }
}

/// The last step with a result gives the instruction's.
pub type Sequence = &'static [Step];

const BSSY: Step = step("BSSY", Control, 0);
const BSYNC: Step = step("BSYNC", Branch, 0);
/// Skips the call to the slow path.
const SKIP: Step = step("BRA", Branch, GUARD);
/// The same, on a test that was made long before.
const SKIP_EARLY: Step = step("BRA", Branch, 0);

pub const ADD_64: Sequence = &[step("IADD3", Alu, ALL), step("IADD3.X", Move, ALL | LAST)];
pub const SHIFT_ADD_64: Sequence = &[step("LEA", Alu, ALL), step("LEA.HI.X", Alu, LAST)];
pub const MULTIPLY_64: Sequence = &[
    step("IMAD", Imad, ALL),
    step("IMAD.WIDE", ImadHigh, ALL),
    step("IMAD", Imad, SECOND_LAST),
    step("IADD3", Move, LAST | SECOND_LAST),
];
pub const MULTIPLY_HIGH_64: Sequence = &[
    step("IMAD.WIDE", ImadWide, ALL | LAST).times(3),
    step("IADD3", Move, LAST).times(3),
    step("IMAD.WIDE.X", ImadWide, LAST),
];
pub const COMPARE_64: Sequence = &[step("ISETP", Alu, ALL), step("ISETP.EX", Alu, LAST)];
pub const EXTREME_64: Sequence =
    &[step("ISETP", Alu, ALL), step("ISETP.EX", Alu, LAST), step("SEL", Alu, LAST), step("SEL", Alu, SECOND_LAST)];
pub const EXTREME_F64: Sequence = &[
    step("DSETP", Fp64, ALL),
    step("MOV", Move, ALL).times(2),
    step("SEL", Alu, THIRD_LAST).times(2),
    step("LOP3", Alu, LAST),
];
pub const MULTIPLY_24: Sequence = &[step("SGXT", Alu, A), step("SGXT", Alu, B), step("IMAD", Imad, ALL | LAST)];
pub const COUNT_ZEROS: Sequence = &[step("FLO", Special, A), step("IADD3", Move, LAST)];
pub const COUNT_BITS_64: Sequence = &[step("POPC", Special, A).times(2), step("IADD3", Move, LAST | SECOND_LAST)];
pub const BIT_FIELD: Sequence = &[step("SHF", Alu, ALL), step("SGXT", Alu, LAST)];
pub const ROUND_TO_TF32: Sequence = &[step("FSETP", Alu, A), step("IADD3", Move, LAST), step("LOP3", Alu, LAST)];
pub const VIDEO: Sequence = &[step("PRMT", Alu, A), step("PRMT", Alu, B), step("IADD3", Alu, ALL | LAST)];

/// The part of a 32-bit division that depends on the divisor alone, which is its only source.
pub const INTEGER_RECIPROCAL: Sequence = &[
    step("ISETP", Alu, A),
    step("MOV", Move, 0),
    step("I2F.RP", Convert, A),
    step("MUFU.RCP", Special, LAST),
    step("IADD3", Move, LAST),
    step("F2I", Convert, LAST),
    step("IADD3", Move, LAST),
    step("IMAD", Imad, LAST),
    step("IMAD.HI", ImadHigh, LAST),
];
/// The rest, with that reciprocal for its second source.
pub const REMAINDER: Sequence = &[
    step("IMAD.HI", ImadHigh, ALL),
    step("IADD3", Move, LAST),
    step("IMAD", Imad, LAST),
    step("ISETP", Alu, LAST),
    step("IADD3", Move, GUARD),
    step("ISETP", Alu, LAST),
    step("IADD3", Move, GUARD),
    step("SEL", Alu, LAST),
];
pub const SIGNED_REMAINDER: Sequence = &[
    step("ISETP", Alu, A),
    step("IABS", Alu, A).times(2),
    step("IMAD.HI", ImadHigh, B | LAST),
    step("IADD3", Move, LAST),
    step("IMAD", Imad, LAST),
    step("ISETP", Alu, LAST),
    step("IADD3", Move, GUARD),
    step("ISETP", Alu, LAST),
    step("IADD3", Move, GUARD),
    step("IADD3", Move, LAST),
    step("LOP3", Alu, LAST),
];
pub const DIVIDE_BY_CONSTANT: Sequence =
    &[step("IMAD.HI", ImadHigh, A), step("SHF", Alu, LAST), step("IMAD", Imad, LAST)];
pub const DIVIDE_64_BY_CONSTANT: Sequence = &[
    step("IMAD.WIDE", ImadWide, A | LAST).times(4),
    step("IADD3", Move, LAST).times(3),
    step("SHF", Alu, LAST).times(2),
];
/// A call to a routine.
pub const DIVIDE_64: Sequence = &[
    step("MOV", Move, ALL).times(3),
    step("CALL", Branch, 0),
    step("I2F.U64.RP", Convert, B),
    step("MUFU.RCP", Special, LAST),
    step("IADD3", Move, LAST),
    step("F2I.U64", Convert, LAST),
    step("IMAD.WIDE", ImadWide, LAST | SECOND_LAST).times(6),
    step("IMAD", Imad, SECOND_LAST).times(11),
    step("IMAD.HI", ImadHigh, A | SECOND_LAST).times(9),
    step("IADD3", Move, SECOND_LAST).times(24),
    step("ISETP", Alu, SECOND_LAST).times(6),
    step("SEL", Alu, SECOND_LAST).times(6),
    step("RET", Branch, 0),
    step("MOV", Move, LAST).times(2),
];

pub const DIVIDE_F32: Sequence = &[
    BSSY,
    step("MUFU.RCP", Special, B),
    step("FCHK", Special, ALL),
    step("FFMA", Fp32, SECOND_LAST),
    step("FFMA", Fp32, A | LAST).times(4),
    SKIP_EARLY,
    BSYNC,
];
pub const RECIPROCAL_F32: Sequence = &[
    BSSY,
    step("IADD3", Move, A),
    step("LOP3", Alu, LAST),
    step("ISETP", Alu, LAST),
    SKIP,
    step("MUFU.RCP", Special, A),
    step("FFMA", Fp32, LAST).times(3),
    BSYNC,
];
pub const ROOT_F32: Sequence = &[
    BSSY,
    step("MUFU.RSQ", Special, A),
    step("IADD3", Move, A),
    step("ISETP", Alu, LAST),
    SKIP,
    step("FMUL", Fp32, THIRD_LAST),
    step("FMUL", Fp32, LAST),
    step("FFMA", Fp32, LAST).times(2),
    BSYNC,
];
pub const DIVIDE_F64: Sequence = &[
    BSSY,
    step("MOV", Move, 0),
    step("FSETP", Alu, A),
    step("MUFU.RCP64H", Special, B),
    step("DFMA", Fp64, LAST).times(5),
    step("DFMA", Fp64, A | LAST).times(3),
    step("FFMA", Fp32, LAST),
    step("FSETP", Alu, LAST),
    SKIP,
    BSYNC,
];
pub const RECIPROCAL_F64: Sequence = &[
    BSSY,
    step("IADD3", Move, A),
    step("FSETP", Alu, LAST),
    step("MUFU.RCP64H", Special, A),
    step("DFMA", Fp64, LAST).times(5),
    SKIP_EARLY,
    BSYNC,
];
pub const ROOT_F64: Sequence = &[
    BSSY,
    step("MOV", Move, 0).times(2),
    step("MUFU.RSQ64H", Special, A),
    step("IADD3", Move, A),
    step("ISETP", Alu, LAST),
    step("DMUL", Fp64, THIRD_LAST),
    step("DFMA", Fp64, LAST).times(2),
    step("DMUL", Fp64, SECOND_LAST),
    step("DFMA", Fp64, LAST | SECOND_LAST),
    step("DMUL", Fp64, LAST),
    step("IADD3", Move, SECOND_LAST),
    step("MOV", Move, THIRD_LAST),
    step("DFMA", Fp64, THIRD_LAST),
    step("DFMA", Fp64, LAST),
    SKIP_EARLY,
    BSYNC,
];

/// Without `.ftz`, a subnormal is scaled on its way into the unit and out of it.
pub const SCALED_MUFU: Sequence =
    &[step("FSETP", Alu, A), step("FMUL", Fp32, GUARD), step("MUFU", Special, LAST), step("FMUL", Fp32, LAST)];
pub const SINE: Sequence = &[step("FMUL.RZ", Fp32, A), step("MUFU.SIN", Special, LAST)];
pub const MUFU_PAIR: Sequence = &[step("MUFU.F16", Special, A).times(2), step("PRMT", Alu, LAST | SECOND_LAST)];
pub const DIVIDE_FLUSHED: Sequence = &[step("MUFU.RCP", Special, B), step("FMUL", Fp32, A | LAST)];
pub const DIVIDE_APPROXIMATE: Sequence = &[
    step("FSETP", Alu, B),
    step("FMUL", Fp32, A | GUARD),
    step("FMUL", Fp32, SECOND_LAST),
    step("MUFU.RCP", Special, LAST),
    step("FMUL", Fp32, LAST | THIRD_LAST),
];
pub const DIVIDE_FULL_RANGE: Sequence = &[
    step("FSETP", Alu, ALL).times(2),
    step("FMUL", Fp32, SECOND_LAST).times(4),
    step("MUFU.RCP", Special, LAST),
    step("FMUL", Fp32, LAST),
];

/// Shared memory has no such atomic, so it is a loop around compare-and-swap.
pub const SHARED_ATOMIC_LOOP: Sequence = &[
    BSSY,
    step("LDS", Memory, A),
    step("FADD", Fp32, ALL | LAST),
    step("ATOMS.CAST.SPIN", Memory, LAST),
    step("ISETP", Alu, LAST),
    SKIP,
    BSYNC,
];
/// Adds to each address the number of lanes that name it.
pub const SHARED_COUNT: Sequence = &[step("ATOMS.POPC.INC", Memory, A)];
/// One lane updates an address that the whole warp shares.
pub const WARP_REDUCTION: Sequence = &[
    step("VOTEU", Uniform, 0),
    step("S2R", SpecialRegister, 0),
    step("UFLO", Uniform, SECOND_LAST),
    step("ISETP", Alu, LAST | SECOND_LAST),
    step("POPC", Special, ALL),
    step("RED", Memory, A | LAST | SECOND_LAST),
];
pub const WARP_ATOMIC: Sequence = &[
    step("VOTEU", Uniform, 0),
    step("S2R", SpecialRegister, 0).times(2),
    step("UFLO", Uniform, THIRD_LAST),
    step("ISETP", Alu, LAST | SECOND_LAST),
    step("POPC", Special, ALL),
    step("ATOM", Memory, A | LAST | SECOND_LAST),
    step("LOP3", Alu, 0),
    step("POPC", Special, LAST),
    step("SHFL", Shuffle, THIRD_LAST),
    step("IADD3", Move, LAST | SECOND_LAST),
];
pub const WARP_REDUCE: Sequence = &[step("REDUX", Reduce, ALL), step("MOV", Move, LAST)];
pub const BARRIER_REDUCE: Sequence = &[step("BAR.RED", Barrier, ALL), step("B2R", Reduce, LAST)];
/// A bulk copy takes uniform operands, so a loop elects each lane in turn. These precede the copy, and those follow.
pub const ELECT_LANE: Sequence = &[step("R2UR", Uniform, ALL), step("UMOV", Uniform, LAST), step("ELECT", Alu, LAST)];
pub const NEXT_LANE: Sequence = &[step("PLOP3", Alu, 0), step("PLOP3", Alu, GUARD), step("BRA", Branch, GUARD)];
pub const LOAD_ARGUMENT: Sequence = &[step("ULDC", Uniform, 0)];
/// A block's shared memory is a window of its cluster's.
pub const SHARED_WINDOW: Sequence =
    &[step("S2UR", SpecialRegister, 0), step("UMOV", Uniform, 0), step("ULEA", Uniform, LAST | SECOND_LAST)];
