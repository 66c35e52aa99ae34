//! The operands that say which texture or surface is meant, and where in it.

use crate::ir::Operand;
use crate::lower::Builder;
use crate::syntax::Type;
use crate::syntax::ast::{self, Instruction};
use crate::{Error, Result};

/// The form of an instruction's coordinates.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    /// 1 to 3.
    pub dimensions: usize,
    pub is_layered: bool,
    pub is_cube: bool,
}

impl Geometry {
    pub fn of(instruction: &Instruction<'_>) -> Result<Geometry> {
        let known = |name: &&str| {
            let (dimensions, is_cube) = match name.strip_prefix('a').unwrap_or(name) {
                "1d" => (1, false),
                "2d" => (2, false),
                "3d" => (3, false),
                "cube" => (3, true),
                _ => return None,
            };
            Some(Geometry { dimensions, is_layered: name.starts_with('a'), is_cube })
        };
        match instruction.modifiers.iter().find_map(known) {
            Some(geometry) => Ok(geometry),
            None if instruction.has("2dms") || instruction.has("a2dms") => {
                Err(Error::unsupported("CUDA has no multisample textures"))
            }
            None => Err(Error::invalid(format!("`{}` needs a geometry, such as .2d", instruction.opcode))),
        }
    }

    /// `[handle, {sampler,} coordinates]`, as the handle, the sampler's handle, the layer and three coordinates.
    /// What is left out is zero, but for the sampler, which is then the texture's own.
    pub fn place<'a>(self, builder: &mut Builder<'a>, operand: &ast::Operand<'a>) -> Result<Vec<Operand>> {
        let (handle, sampler, coordinates) = match operand {
            ast::Operand::Coordinates(items) if matches!(items.len(), 2 | 3) => {
                (&items[0], &items[items.len() - 2], &items[items.len() - 1])
            }
            _ => return Err(Error::invalid("expected `[handle, {coordinates}]`")),
        };
        let mut srcs = vec![builder.source(handle, Type::B64)?, builder.source(sampler, Type::B64)?];
        srcs.extend((!self.is_layered).then_some(Operand::word(0)));
        srcs.extend(leading(builder, coordinates, self.dimensions + usize::from(self.is_layered))?);
        srcs.resize(X + 3, Operand::word(0));
        Ok(srcs)
    }
}

/// The positions of what [`Geometry::place`] gives.
pub(super) const HANDLE: usize = 0;
pub(super) const SAMPLER: usize = 1;
pub(super) const LAYER: usize = 2;
pub(super) const X: usize = 3;

/// The first `count` words of a vector, which may be padded.
pub(super) fn leading<'a>(builder: &mut Builder<'a>, vector: &ast::Operand<'a>, count: usize) -> Result<Vec<Operand>> {
    let mut words = builder.sources(vector, Type::B32)?;
    if words.len() < count {
        return Err(Error::invalid(format!("expected {count} coordinates, found {}", words.len())));
    }
    words.truncate(count);
    Ok(words)
}
