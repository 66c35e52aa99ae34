//! The types and shapes of matrix operands.

use crate::ir::{AddressSpace, Opcode, Operand, Reg, Special};
use crate::lower::Builder;
use crate::machine::MatrixElement;
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
    E4m3,
    E5m2,
    S32,
    S8,
    U8,
    S4,
    U4,
    B1,
}

impl Element {
    /// The element types among an instruction's modifiers, in order.
    pub fn all_of(instruction: &Instruction<'_>) -> Vec<Element> {
        instruction.modifiers.iter().filter_map(|name| Self::from_name(name)).collect()
    }

    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "tf32" => Self::Tf32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "e4m3" => Self::E4m3,
            "e5m2" => Self::E5m2,
            "s32" => Self::S32,
            "s8" => Self::S8,
            "u8" => Self::U8,
            "s4" => Self::S4,
            "u4" => Self::U4,
            "b1" => Self::B1,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        match self {
            Self::F64 => 64,
            Self::Tf32 | Self::F32 | Self::S32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::E4m3 | Self::E5m2 | Self::S8 | Self::U8 => 8,
            Self::S4 | Self::U4 => 4,
            Self::B1 => 1,
        }
    }

    /// The type of the registers that hold it.
    pub fn register(self) -> Type {
        if self == Self::F64 { Type::B64 } else { Type::B32 }
    }

    /// The registers in which each lane holds its share of so many elements.
    pub fn registers(self, elements: u32) -> usize {
        (elements / 32 * self.bits() / self.register().bits()) as usize
    }

    /// The family of a factor, within which A and B may differ; `None` for a type of sums alone.
    pub fn family(self) -> Option<MatrixElement> {
        Some(match self {
            Self::F16 => MatrixElement::F16,
            Self::Bf16 => MatrixElement::Bf16,
            Self::Tf32 => MatrixElement::Tf32,
            Self::F64 => MatrixElement::F64,
            Self::E4m3 | Self::E5m2 => MatrixElement::Fp8,
            Self::S8 | Self::U8 => MatrixElement::Int8,
            Self::S4 | Self::U4 => MatrixElement::Int4,
            Self::B1 => MatrixElement::Bit,
            Self::F32 | Self::S32 => return None,
        })
    }

    /// Whether products of this type can add up in `sum`.
    pub fn adds_up_in(self, sum: Element) -> bool {
        match self {
            Self::F16 | Self::E4m3 | Self::E5m2 => matches!(sum, Self::F16 | Self::F32),
            Self::Bf16 | Self::Tf32 => sum == Self::F32,
            Self::F64 => sum == Self::F64,
            Self::S8 | Self::U8 | Self::S4 | Self::U4 | Self::B1 => sum == Self::S32,
            Self::F32 | Self::S32 => false,
        }
    }
}

/// D is m × n, A is m × k and B is k × n.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

impl Shape {
    pub fn of(instruction: &Instruction<'_>) -> Result<Shape> {
        let parse = |name: &str| {
            let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let size = |digits: &str| digits.parse().ok().filter(|size| (1..=512).contains(size));
            Some(Shape { m: size(m)?, n: size(n)?, k: size(k)? })
        };
        let shape = instruction.modifiers.iter().find_map(|name| parse(name));
        shape.ok_or_else(|| Error::invalid(format!("`{}` needs a shape, such as .m16n8k16", instruction.opcode)))
    }
}

/// The error for a shape and types that no GPU up to Hopper has together.
pub(super) fn no_such_form(instruction: &Instruction<'_>) -> Error {
    Error::unsupported(format!("`{}` is not a form that Hopper has", instruction.mnemonic()))
}

/// The space of an instruction's one address.
pub(super) fn space_of(instruction: &Instruction<'_>) -> AddressSpace {
    match instruction {
        _ if instruction.has("global") => AddressSpace::Global,
        _ if instruction.has("shared") || instruction.has("shared::cta") => AddressSpace::Shared,
        _ => AddressSpace::Generic,
    }
}

/// Reads `%laneid`.
pub(super) fn lane(builder: &mut Builder<'_>) -> Operand {
    let lane = builder.temporary(Type::U32);
    builder.emit(Opcode::Special(Special::Lane), [lane], []);
    lane.into()
}

/// The value of an operand that must be an integer constant.
pub(super) fn constant(operand: &ast::Operand<'_>, what: &str) -> Result<i64> {
    match operand {
        ast::Operand::Immediate(ast::Immediate::Integer(value)) => Ok(*value),
        _ => Err(Error::invalid(format!("{what} must be an integer constant"))),
    }
}

/// A vector of exactly `count` sources.
pub(super) fn sources<'a>(
    builder: &mut Builder<'a>,
    vector: &ast::Operand<'a>,
    ty: Type,
    count: usize,
) -> Result<Vec<Operand>> {
    of_length(builder.sources(vector, ty)?, count)
}

/// A vector of exactly `count` destinations.
pub(super) fn destinations<'a>(
    builder: &mut Builder<'a>,
    vector: &ast::Operand<'a>,
    ty: Type,
    count: usize,
) -> Result<Vec<Reg>> {
    of_length(builder.destinations(vector, ty)?, count)
}

fn of_length<T>(items: Vec<T>, count: usize) -> Result<Vec<T>> {
    if items.len() != count {
        return Err(Error::invalid(format!("a vector of {} stands where {count} elements are needed", items.len())));
    }
    Ok(items)
}
