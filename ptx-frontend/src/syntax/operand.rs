//! The operands of instructions.

use super::ast::{Immediate, Operand};
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;

impl<'a> Parser<'a> {
    pub fn operand(&mut self) -> Result<Operand<'a>> {
        let first = match self.token {
            Token::Mark(b'[') => self.nested(Self::bracketed)?,
            Token::Mark(b'{') => {
                self.advance()?;
                Operand::Vector(self.list(b'}', Self::scalar_operand)?)
            }
            _ => self.scalar_operand()?,
        };
        Ok(if self.eat(b'|')? { Operand::Pair(Box::new(first), Box::new(self.scalar_operand()?)) } else { first })
    }

    /// In a `call`, a parenthesis opens a list, not an expression.
    pub fn call_operand(&mut self) -> Result<Operand<'a>> {
        if self.eat(b'(')? { Ok(Operand::List(self.list(b')', Self::operand)?)) } else { self.operand() }
    }

    /// Takes the next token if it is a name, not a constant.
    fn name(&mut self) -> Result<Option<&'a str>> {
        match self.token {
            Token::Word(name) if name != "WARP_SZ" => self.advance().map(|_| Some(name)),
            _ => Ok(None),
        }
    }

    fn scalar_operand(&mut self) -> Result<Operand<'a>> {
        if let Some(name) = self.name()? {
            return self.named(name);
        }
        match self.token {
            Token::Mark(mark @ (b'!' | b'-')) => {
                self.advance()?;
                Ok(match self.name()? {
                    Some(name) if mark == b'!' => Operand::Not(name),
                    Some(name) => Operand::Minus(Box::new(self.named(name)?)),
                    None => Operand::Immediate(self.immediate_after(mark)?),
                })
            }
            Token::Number(_) | Token::Word(_) | Token::Dotted(_) | Token::Mark(b'+' | b'~' | b'(') => {
                self.immediate().map(Operand::Immediate)
            }
            _ => Err(self.expected("an operand")),
        }
    }

    /// The operand that starts with `name`.
    fn named(&mut self, name: &'a str) -> Result<Operand<'a>> {
        Ok(match self.token {
            _ if name == "_" => Operand::Sink,
            Token::Dotted(component) => {
                self.advance()?;
                Operand::Component(name, component)
            }
            Token::Mark(b'[') => {
                self.advance()?;
                let register = self.name()?;
                let index = if register.is_some() { self.displacement()?.unwrap_or(0) } else { self.integer()? };
                self.expect(b']')?;
                Operand::Element { array: name, register, index }
            }
            _ => self.displacement()?.map_or(Operand::Name(name), |offset| Operand::Offset(name, offset)),
        })
    }

    fn bracketed(&mut self) -> Result<Operand<'a>> {
        self.advance()?;
        let items = self.list(b']', Self::operand)?;
        // `.unified` says only that an address is the same on every device.
        self.accept(Token::Dotted("unified"))?;
        match items[..] {
            [Operand::Name(name)] => Ok(Operand::Address(Some(name), 0)),
            [Operand::Offset(name, offset)] => Ok(Operand::Address(Some(name), offset)),
            [Operand::Immediate(Immediate::Integer(address))] => Ok(Operand::Address(None, address)),
            [] | [_] => Err(self.error("an address is `[name]`, `[name+constant]` or `[constant]`")),
            _ => Ok(Operand::Coordinates(items)),
        }
    }
}
