//! The description of a register-to-register operation, apart from its operands.

use smallvec::{SmallVec, smallvec};

use crate::syntax::Type;

/// What is computed. Sources are in PTX's order, with the carry flag last; so are destinations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `mov`
    Mov,
    /// `mov d, {a, b}` with 2 or 4 parts.
    Pack(u8),
    /// `mov {a, b}, s` with 2 or 4 parts.
    Unpack(u8),
    /// `add`, `addc`
    Add,
    /// `sub`, `subc`
    Sub,
    /// Floating-point `mul`, and `mul.lo`.
    Mul,
    /// `mul.hi`
    MulHi,
    /// `mul.wide`
    MulWide,
    /// `mad.lo`, `madc.lo`
    Mad,
    /// `mad.hi`, `madc.hi`
    MadHi,
    /// `mad.wide`
    MadWide,
    /// `fma`, and floating-point `mad`.
    Fma,
    /// Not in PTX: exactly a `mul` and then an `add` (f32 or f64), each rounded to nearest, so that a pass can fuse them
    /// and change no value.
    MulAdd {
        /// The product is subtracted from `c`.
        negate_product: bool,
        /// `c` is subtracted from the product.
        negate_addend: bool,
    },
    /// `mul24.lo`
    Mul24,
    /// `mul24.hi`
    Mul24Hi,
    /// `mad24.lo`
    Mad24,
    /// `mad24.hi`
    Mad24Hi,
    /// `sad`
    Sad,
    /// `div`
    Div,
    /// `rem`
    Rem,
    /// `abs`
    Abs,
    /// `neg`
    Neg,
    /// `min`
    Min,
    /// `max`
    Max,
    /// `dp4a`, with the type of `b`; the form's is that of `a`.
    Dp4a(Type),
    /// `dp2a.lo`, with the type of `b`.
    Dp2aLo(Type),
    /// `dp2a.hi`, with the type of `b`.
    Dp2aHi(Type),
    /// `and`
    And,
    /// `or`
    Or,
    /// `xor`
    Xor,
    /// `not`
    Not,
    /// `cnot`
    Cnot,
    /// `lop3`, whose table is not a source. With a Boolean operation, it also takes and gives a predicate.
    Lop3(u8, Option<BoolOp>),
    /// `shl`
    Shl,
    /// `shr`
    Shr,
    /// `shf.l`
    ShfLeft,
    /// `shf.r`
    ShfRight,
    /// `popc`
    Popc,
    /// `clz`
    Clz,
    /// `bfind`
    Bfind,
    /// `bfind.shiftamt`
    BfindShift,
    /// `fns`
    Fns,
    /// `brev`
    Brev,
    /// `bfe`
    Bfe,
    /// `bfi`
    Bfi,
    /// `bmsk`
    Bmsk,
    /// `szext`
    Szext,
    /// `prmt`
    Prmt(Permute),
    /// `setp`, with one destination, or two if `pair`.
    Setp {
        /// The comparison.
        compare: Compare,
        /// How a third source, a predicate, is joined to it.
        combine: Option<BoolOp>,
        /// Whether it is written `p|q`.
        pair: bool,
    },
    /// `set`; the form's type is that of the sources.
    Set {
        /// The comparison.
        compare: Compare,
        /// How a third source, a predicate, is joined to it.
        combine: Option<BoolOp>,
        /// The type of the destination.
        to: Type,
    },
    /// `selp`
    Selp,
    /// `slct`, with the type of `c`.
    Slct(Type),
    /// `testp`
    Testp(FloatTest),
    /// `copysign`
    Copysign,
    /// `rcp`
    Rcp,
    /// `sqrt`
    Sqrt,
    /// `rsqrt`
    Rsqrt,
    /// `sin`
    Sin,
    /// `cos`
    Cos,
    /// `lg2`
    Lg2,
    /// `ex2`
    Ex2,
    /// `tanh`
    Tanh,
    /// `cvt`, with the type of the source; the form's is that of the result. An integer result is extended to 32 bits.
    Cvt(Type),
    /// `cvt.pack.sat` to fields of this many bits; the form's type, `S32` or `U32`, says if they are signed.
    CvtPack(u8),
    /// A video instruction. It always has three sources.
    Video(super::Video),
}

/// A comparison. `lo`, `ls`, `hi` and `hs` are `Lt`, `Le`, `Gt` and `Ge` on an unsigned type.
///
/// Each value is the set of outcomes for which it holds: 1 less, 2 equal, 4 greater, 8 unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "PTX's own names")]
#[non_exhaustive]
pub enum Compare {
    Lt = 1,
    Eq = 2,
    Le = 3,
    Gt = 4,
    Ne = 5,
    Ge = 6,
    Num = 7,
    Nan = 8,
    Ltu = 9,
    Equ = 10,
    Leu = 11,
    Gtu = 12,
    Neu = 13,
    Geu = 14,
}

/// How two predicates are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "PTX's own names")]
pub enum BoolOp {
    And,
    Or,
    Xor,
}

/// The mode of `prmt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "PTX's own names")]
pub enum Permute {
    Generic,
    F4e,
    B4e,
    Rc8,
    Ecl,
    Ecr,
    Rc16,
}

/// What `testp` asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "PTX's own names")]
pub enum FloatTest {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

/// The rounding modifier, as written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// None: to nearest where it matters, and ptxas is free to fuse.
    #[default]
    Unstated,
    /// `.rn`, `.rni`
    Nearest,
    /// `.rz`, `.rzi`
    Zero,
    /// `.rm`, `.rmi`
    Down,
    /// `.rp`, `.rpi`
    Up,
    /// `.rna`
    NearestAway,
    /// `.approx`
    Approx,
    /// `.full`
    Full,
}

/// A set of modifiers that are either there or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    /// No modifier.
    pub const NONE: Self = Self(0);
    /// `.ftz`
    pub const FTZ: Self = Self(1);
    /// `.sat`
    pub const SAT: Self = Self(1 << 1);
    /// `.relu`
    pub const RELU: Self = Self(1 << 2);
    /// `.satfinite`
    pub const SATFINITE: Self = Self(1 << 3);
    /// `.NaN`
    pub const NAN: Self = Self(1 << 4);
    /// `.xorsign.abs`
    pub const XORSIGN_ABS: Self = Self(1 << 5);
    /// `.oob`
    pub const OOB: Self = Self(1 << 6);
    /// `.clamp`, as opposed to `.wrap`.
    pub const CLAMP: Self = Self(1 << 7);
    /// The `i` of `.rni`: a `cvt` rounds to an integer.
    pub const INTEGRAL: Self = Self(1 << 8);
    /// `addc`, `subc`, `madc`: the last source is the carry flag, a predicate.
    pub const CARRY_IN: Self = Self(1 << 9);
    /// `.cc`: the last destination is the carry flag, a predicate.
    pub const CARRY_OUT: Self = Self(1 << 10);
    /// A `cvt` extends its narrower result into a 64-bit register.
    pub const WIDE_RESULT: Self = Self(1 << 11);

    /// Whether any of `flags` is in the set.
    #[inline(always)]
    pub const fn any(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    /// The set less `flags`.
    pub const fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The types of a form's sources or destinations.
pub type OperandTypes = SmallVec<[Type; 4]>;

/// A register-to-register operation. It has no side effect: equal forms give equal results on equal sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Form {
    /// What is computed.
    pub op: Op,
    /// The instruction's type.
    pub ty: Type,
    /// How the result is rounded.
    #[doc(hidden)]
    pub rounding: Rounding,
    /// The other modifiers.
    #[doc(hidden)]
    pub flags: Flags,
    /// A bit for each source that is a predicate written `!p`.
    #[doc(hidden)]
    pub negated: u8,
}

impl Form {
    /// The form with no modifier.
    pub const fn new(op: Op, ty: Type) -> Self {
        Self { op, ty, rounding: Rounding::Unstated, flags: Flags::NONE, negated: 0 }
    }

    /// The form with more flags.
    #[must_use]
    #[doc(hidden)]
    pub fn with(self, flags: Flags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    /// Whether it has any of `flags`.
    #[inline(always)]
    #[doc(hidden)]
    pub const fn has(&self, flags: Flags) -> bool {
        self.flags.any(flags)
    }

    /// Whether it has no modifier and no negated source.
    pub fn is_plain(&self) -> bool {
        *self == Self::new(self.op, self.ty)
    }

    /// The types of the destinations.
    #[doc(hidden)]
    pub fn destination_types(&self) -> OperandTypes {
        use Op::*;
        let mut types = match self.op {
            Unpack(parts) => smallvec![part_type(self.ty, parts); parts.into()],
            MulWide | MadWide => smallvec![doubled(self.ty)],
            Lop3(_, Some(_)) => smallvec![Type::B32, Type::Pred],
            Popc | Clz | Bfind | BfindShift | CvtPack(_) | Video(_) => smallvec![Type::U32],
            Setp { pair: true, .. } => smallvec![Type::Pred; 2],
            Setp { .. } | Testp(_) => smallvec![Type::Pred],
            Set { to, .. } => smallvec![to],
            Cvt(_) if self.has(Flags::WIDE_RESULT) => smallvec![Type::B64],
            Cvt(_) if self.ty.is_integer() && self.ty.bits() < 32 => smallvec![Type::B32],
            _ => smallvec![self.ty],
        };
        if self.has(Flags::CARRY_OUT) {
            types.push(Type::Pred);
        }
        types
    }

    /// The types of the sources.
    #[doc(hidden)]
    pub fn source_types(&self) -> OperandTypes {
        use Op::*;
        use Type::{B32, Pred, S32, U32};
        let ty = self.ty;
        let mut types = match self.op {
            Mov | Unpack(_) | Abs | Neg | Not | Cnot | Popc | Clz | Bfind | BfindShift | Brev | Testp(_) => {
                smallvec![ty]
            }
            Rcp | Sqrt | Rsqrt | Sin | Cos | Lg2 | Ex2 | Tanh => smallvec![ty],
            Add | Sub | Mul | MulHi | MulWide | Mul24 | Mul24Hi | Div | Rem | Min | Max => smallvec![ty; 2],
            And | Or | Xor | Copysign | Bmsk => smallvec![ty; 2],
            Setp { combine: None, .. } | Set { combine: None, .. } => smallvec![ty; 2],
            Mad | MadHi | Fma | MulAdd { .. } | Mad24 | Mad24Hi | Sad | Lop3(_, None) | Prmt(_) => smallvec![ty; 3],
            Setp { .. } | Set { .. } | Selp => smallvec![ty, ty, Pred],
            Pack(parts) => smallvec![part_type(ty, parts); parts.into()],
            MadWide => smallvec![ty, ty, doubled(ty)],
            Dp4a(b) | Dp2aLo(b) | Dp2aHi(b) => smallvec![ty, b, U32],
            Lop3(_, Some(_)) => smallvec![ty, ty, ty, Pred],
            Shl | Shr | Szext => smallvec![ty, U32],
            ShfLeft | ShfRight => smallvec![ty, ty, U32],
            Fns => smallvec![ty, U32, S32],
            Bfe => smallvec![ty, U32, U32],
            Bfi => smallvec![ty, ty, U32, U32],
            Slct(c) => smallvec![ty, ty, c],
            Cvt(Type::F32) if ty.is_packed() => smallvec![Type::F32; 2],
            Cvt(from) => smallvec![from],
            CvtPack(16) => smallvec![S32; 2],
            CvtPack(_) => smallvec![S32, S32, B32],
            Video(_) => smallvec![U32; 3],
        };
        if self.has(Flags::CARRY_IN) {
            types.push(Pred);
        }
        types
    }
}

fn part_type(whole: Type, parts: u8) -> Type {
    Type::of_bits(whole.bits() / u32::from(parts)).unwrap_or(Type::B8)
}

fn doubled(ty: Type) -> Type {
    match ty {
        Type::U16 => Type::U32,
        Type::S16 => Type::S32,
        Type::S32 => Type::S64,
        _ => Type::U64,
    }
}
