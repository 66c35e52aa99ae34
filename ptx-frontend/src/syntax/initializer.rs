//! The initial values of variables.

use super::ast::{Immediate, Initializer, Relocation};
use super::lexer::Token;
use super::parser::Parser;
use super::{Type, limits};
use crate::{Error, Result};

impl Parser<'_> {
    /// Reads the value of an array of `dimensions`, or of a scalar if there are none, into `out` at `offset`.
    /// Gives the number of items at the outermost level.
    pub fn initializer(
        &mut self,
        out: &mut Initializer,
        ty: Type,
        dimensions: &[Option<u64>],
        offset: u64,
    ) -> Result<u64> {
        let Some((length, inner)) = dimensions.split_first() else {
            let braced = self.eat(b'{')?;
            self.scalar(out, ty, offset)?;
            if braced {
                self.expect(b'}')?;
            }
            return Ok(1);
        };
        let stride = inner.iter().flatten().fold(u64::from(ty.bytes()), |bytes, &length| bytes.saturating_mul(length));
        let mut items = 0;
        self.expect(b'{')?;
        self.list(b'}', |parser| {
            if *length == Some(items) {
                return Err(parser.error(format!("this initializer has more than the array's {items} items")));
            }
            let start = offset.saturating_add(stride.saturating_mul(items));
            if start > limits::INITIALIZER_BYTES {
                return Err(parser.too_large());
            }
            items += 1;
            parser.initializer(out, ty, inner, start).map(|_| ())
        })?;
        Ok(items)
    }

    /// Counts `bytes` against the limit on initializers.
    pub fn count_initialized(&mut self, bytes: u64) -> Result<()> {
        self.initializer_bytes += bytes;
        if self.initializer_bytes > limits::INITIALIZER_BYTES { Err(self.too_large()) } else { Ok(()) }
    }

    fn too_large(&self) -> Error {
        self.place(Error::limit(format!("initializers are limited to {} MiB", limits::INITIALIZER_BYTES >> 20)))
    }

    fn scalar(&mut self, out: &mut Initializer, ty: Type, offset: u64) -> Result<()> {
        let bits = if self.at_name() {
            self.relocation(out, ty, offset, 0)?
        } else {
            match self.immediate()? {
                Immediate::Integer(mask) if self.eat(b'(')? => self.masked(out, ty, offset, mask as u64)?,
                immediate => immediate.to_bits(ty).map_err(|error| self.place(error))?,
            }
        };
        let size = ty.bytes() as usize;
        self.count_initialized(offset + size as u64 - out.bytes.len() as u64)?;
        out.bytes.resize(offset as usize, 0);
        out.bytes.extend_from_slice(&u128::from(bits).to_le_bytes()[..size]);
        Ok(())
    }

    fn at_name(&self) -> bool {
        matches!(self.token, Token::Word(name) if name != "WARP_SZ")
    }

    /// What follows the `0xFF00(` that picks one byte of an address or of an integer.
    fn masked(&mut self, out: &mut Initializer, ty: Type, offset: u64, mask: u64) -> Result<u64> {
        let shift = mask.trailing_zeros() & 56;
        if mask != 0xff << shift {
            return Err(self.error(format!("the mask {mask:#x} does not pick one byte")));
        }
        let bits = if self.at_name() {
            self.relocation(out, if ty.is_float() { ty } else { Type::U8 }, offset, shift)?
        } else {
            (self.integer()? as u64 & mask) >> shift
        };
        self.expect(b')')?;
        Ok(bits)
    }

    /// `name` or `generic(name)`, with any offset. Gives the bits that stand in for the address.
    fn relocation(&mut self, out: &mut Initializer, ty: Type, offset: u64, shift: u32) -> Result<u64> {
        let mut symbol = self.word("a name")?;
        let generic = symbol == "generic" && self.eat(b'(')?;
        let mut addend = 0i64;
        if generic {
            symbol = self.word("a variable's name")?;
            addend = self.displacement()?.unwrap_or(0);
            self.expect(b')')?;
        }
        addend = addend.wrapping_add(self.displacement()?.unwrap_or(0));
        if ty.is_float() || ty.bits() > 64 {
            return Err(self.error(format!("the address of `{symbol}` cannot have type {ty}")));
        }
        out.relocations.push(Relocation {
            offset,
            size: ty.bytes(),
            symbol: symbol.to_owned(),
            generic,
            addend,
            shift,
        });
        Ok(0)
    }

    /// `{ filter_mode = nearest, width = 4 }`
    pub fn opaque_fields(&mut self) -> Result<Vec<(String, String)>> {
        self.expect(b'{')?;
        self.list(b'}', |parser| {
            let field = parser.word("a field's name")?.to_owned();
            parser.expect(b'=')?;
            let value =
                if parser.at_name() { parser.word("a value")?.to_owned() } else { parser.integer()?.to_string() };
            Ok((field, value))
        })
    }
}
