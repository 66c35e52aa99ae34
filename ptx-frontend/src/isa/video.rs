//! The description of a video instruction.

use super::Compare;

/// A video instruction. The form's type says whether the result is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Video {
    pub(super) op: VideoOp,
    /// 1 for the scalar instructions, 2 or 4 for the SIMD ones.
    pub(super) elements: u8,
    /// Whether `a` and `b` are signed.
    pub(super) signed: [bool; 2],
    pub(super) then: Secondary,
    /// The bytes of the result that are written; the others come from `c`.
    pub(super) written: u8,
    /// For a scalar instruction, the bytes of `a` and of `b` that are read. For a SIMD one, a nibble for each
    /// element, which picks an element of `b:a`.
    pub(super) selectors: [u16; 2],
}

impl Video {
    /// The mask of a whole word's bytes.
    pub(super) const WORD: u8 = 0b1111;

    /// How many elements it works on at once: 1, 2 or 4.
    pub fn elements(&self) -> u32 {
        self.elements.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum VideoOp {
    Add,
    Sub,
    Average,
    AbsDiff,
    Min,
    Max,
    Shl,
    Shr,
    Set(Compare),
    Mad,
    MadPlusOne,
    MadNegateProduct,
    MadNegateAddend,
}

/// What is done to the first result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Secondary {
    None,
    Add,
    Min,
    Max,
    Shr7,
    Shr15,
}
