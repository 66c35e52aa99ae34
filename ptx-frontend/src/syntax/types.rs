//! PTX's scalar types and state spaces.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How the bits of a [`Type`] are understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// A truth value.
    Predicate,
    /// Untyped bits.
    Bits,
    /// Unsigned integers.
    Unsigned,
    /// Two's-complement integers.
    Signed,
    /// Floating-point numbers.
    Float,
    /// A handle to a texture, sampler or surface.
    Opaque,
}

macro_rules! types {
    ($($variant:ident $name:literal $class:ident $bits:literal,)*) => {
        /// A fundamental, packed or opaque type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Type {
            $(#[doc = concat!("`.", $name, "`")] $variant,)*
        }

        impl Type {
            /// The type that a modifier names, without its dot.
            #[doc(hidden)]
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name, without its dot.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// How its bits are understood.
            #[doc(hidden)]
            pub const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }

            /// The width, all packed elements together.
            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }
        }
    };
}

types! {
    Pred "pred" Predicate 1,
    B8 "b8" Bits 8,
    B16 "b16" Bits 16,
    B32 "b32" Bits 32,
    B64 "b64" Bits 64,
    B128 "b128" Bits 128,
    U8 "u8" Unsigned 8,
    U16 "u16" Unsigned 16,
    U32 "u32" Unsigned 32,
    U64 "u64" Unsigned 64,
    U16x2 "u16x2" Unsigned 32,
    S8 "s8" Signed 8,
    S16 "s16" Signed 16,
    S32 "s32" Signed 32,
    S64 "s64" Signed 64,
    S16x2 "s16x2" Signed 32,
    F16 "f16" Float 16,
    F16x2 "f16x2" Float 32,
    BF16 "bf16" Float 16,
    BF16x2 "bf16x2" Float 32,
    TF32 "tf32" Float 32,
    F32 "f32" Float 32,
    F64 "f64" Float 64,
    E4M3 "e4m3" Float 8,
    E5M2 "e5m2" Float 8,
    E4M3x2 "e4m3x2" Float 16,
    E5M2x2 "e5m2x2" Float 16,
    TexRef "texref" Opaque 64,
    SamplerRef "samplerref" Opaque 64,
    SurfRef "surfref" Opaque 64,
}

impl Type {
    /// The size in memory.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The rows of the register file that a value takes: none for a predicate.
    #[doc(hidden)]
    pub const fn rows(self) -> usize {
        if matches!(self, Self::Pred) { 0 } else { self.bits().div_ceil(32) as usize }
    }

    /// Ones in the bits that the type has, up to 64.
    #[doc(hidden)]
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Whether it is a floating-point type, packed or not.
    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float)
    }

    /// Whether it is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Signed)
    }

    /// Whether it is a signed or unsigned integer type.
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// The type of one element of a packed pair; any other type is its own element.
    #[doc(hidden)]
    pub const fn element(self) -> Self {
        match self {
            Self::U16x2 => Self::U16,
            Self::S16x2 => Self::S16,
            Self::F16x2 => Self::F16,
            Self::BF16x2 => Self::BF16,
            Self::E4M3x2 => Self::E4M3,
            Self::E5M2x2 => Self::E5M2,
            other => other,
        }
    }

    /// Whether it is a packed pair.
    #[doc(hidden)]
    pub const fn is_packed(self) -> bool {
        self.element().bits() != self.bits()
    }

    /// The untyped type of a width.
    #[doc(hidden)]
    pub const fn of_bits(bits: u32) -> Option<Self> {
        match bits {
            8 => Some(Self::B8),
            16 => Some(Self::B16),
            32 => Some(Self::B32),
            64 => Some(Self::B64),
            128 => Some(Self::B128),
            _ => None,
        }
    }

    /// The low bits of `value` as this type, extended to 64 bits with its sign or with zeros.
    #[doc(hidden)]
    pub const fn extend(self, value: u64) -> u64 {
        if self.is_signed() {
            let unused = 64 - self.bits();
            ((value << unused) as i64 >> unused) as u64
        } else {
            value & self.mask()
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// The state space in which a variable is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StateSpace {
    /// `.reg`
    Reg,
    /// `.global`, and the old `.tex`.
    Global,
    /// `.const`
    Const,
    /// `.shared`
    Shared,
    /// `.local`
    Local,
    /// `.param`
    Param,
}

impl StateSpace {
    /// The space that a directive names, without its dot.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "reg" => Some(Self::Reg),
            "global" | "tex" => Some(Self::Global),
            "const" => Some(Self::Const),
            "shared" => Some(Self::Shared),
            "local" => Some(Self::Local),
            "param" => Some(Self::Param),
            _ => None,
        }
    }
}
