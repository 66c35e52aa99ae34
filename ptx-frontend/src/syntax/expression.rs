//! Constant expressions, which are evaluated as they are read, with C's operators on 64-bit values.

use std::cmp::Ordering;

use super::ast::Immediate;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;

#[derive(Clone, Copy)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    Single(u32),
    Double(f64),
}

impl Value {
    fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    fn double(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    fn with_sign(signed: bool, bits: u64) -> Self {
        if signed { Self::Signed(bits as i64) } else { Self::Unsigned(bits) }
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }
}

fn literal(text: &str) -> Option<Value> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'f' | b'F', rest @ ..] if rest.len() == 8 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Value::Single);
        }
        [b'0', b'd' | b'D', rest @ ..] if rest.len() == 16 => {
            return u64::from_str_radix(&text[2..], 16).ok().map(|bits| Value::Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            return text.parse().ok().map(Value::Double);
        }
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let unsigned = digits.strip_suffix('U');
    let value = u64::from_str_radix(unsigned.unwrap_or(digits), radix).ok()?;
    Some(Value::with_sign(unsigned.is_none() && value <= i64::MAX as u64, value))
}

/// How tightly a binary operator binds.
fn precedence(token: Token) -> Option<u8> {
    Some(match token {
        Token::Mark(b'*' | b'/' | b'%') => 10,
        Token::Mark(b'+' | b'-') => 9,
        Token::Mark(b'<' | b'>') => 7,
        Token::Mark(b'&') => 5,
        Token::Mark(b'^') => 4,
        Token::Mark(b'|') => 3,
        Token::Operator("<<" | ">>") => 8,
        Token::Operator("<=" | ">=") => 7,
        Token::Operator("==" | "!=") => 6,
        Token::Operator("&&") => 2,
        Token::Operator("||") => 1,
        _ => return None,
    })
}

fn comparison(operator: Token, order: Option<Ordering>) -> Option<Value> {
    let holds = match operator {
        Token::Mark(b'<') => order.is_some_and(Ordering::is_lt),
        Token::Mark(b'>') => order.is_some_and(Ordering::is_gt),
        Token::Operator("<=") => order.is_some_and(Ordering::is_le),
        Token::Operator(">=") => order.is_some_and(Ordering::is_ge),
        Token::Operator("==") => order.is_some_and(Ordering::is_eq),
        Token::Operator("!=") => !order.is_some_and(Ordering::is_eq),
        _ => return None,
    };
    Some(Value::Signed(holds.into()))
}

fn binary(operator: Token, left: Value, right: Value) -> Result<Value, &'static str> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.double(), right.double());
        return match operator {
            Token::Mark(b'+') => Ok(Value::Double(a + b)),
            Token::Mark(b'-') => Ok(Value::Double(a - b)),
            Token::Mark(b'*') => Ok(Value::Double(a * b)),
            Token::Mark(b'/') => Ok(Value::Double(a / b)),
            _ => comparison(operator, a.partial_cmp(&b)).ok_or("needs integers"),
        };
    };
    let signed = left.is_signed() && right.is_signed();
    if let Some(result) = comparison(operator, Some(if signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) })) {
        return Ok(result);
    }
    let shift = b.min(64) as u32;
    Ok(match operator {
        Token::Mark(b'/' | b'%') if b == 0 => return Err("divides by zero"),
        Token::Mark(b'/') if signed => Value::Signed((a as i64).wrapping_div(b as i64)),
        Token::Mark(b'/') => Value::Unsigned(a / b),
        Token::Mark(b'%') => Value::Signed((a % b) as i64),
        Token::Mark(b'*') => Value::with_sign(signed, a.wrapping_mul(b)),
        Token::Mark(b'+') => Value::with_sign(signed, a.wrapping_add(b)),
        Token::Mark(b'-') => Value::with_sign(signed, a.wrapping_sub(b)),
        Token::Mark(b'&') => Value::Unsigned(a & b),
        Token::Mark(b'^') => Value::Unsigned(a ^ b),
        Token::Mark(b'|') => Value::Unsigned(a | b),
        Token::Operator("<<") => Value::with_sign(left.is_signed(), a.unbounded_shl(shift)),
        Token::Operator(">>") if left.is_signed() => Value::Signed((a as i64).unbounded_shr(shift)),
        Token::Operator(">>") => Value::Unsigned(a.unbounded_shr(shift)),
        Token::Operator("&&") => Value::Signed((a != 0 && b != 0).into()),
        _ => Value::Signed((a != 0 || b != 0).into()),
    })
}

impl Parser<'_> {
    pub fn immediate(&mut self) -> Result<Immediate> {
        Ok(immediate(self.conditional(None)?))
    }

    /// The rest of an expression whose first token, the unary operator `mark`, is already taken.
    pub fn immediate_after(&mut self, mark: u8) -> Result<Immediate> {
        let first = self.prefixed(mark)?;
        Ok(immediate(self.conditional(Some(first))?))
    }

    pub fn integer(&mut self) -> Result<i64> {
        let value = self.conditional(None)?;
        Ok(self.integer_of(value)? as i64)
    }

    /// A single literal that is not negative, where operators would be ambiguous.
    pub fn count<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        let Token::Number(text) = self.token else { return Err(self.expected(what)) };
        self.advance()?;
        let count = literal(text).and_then(Value::integer).and_then(|value| T::try_from(value).ok());
        count.ok_or_else(|| self.error(format!("`{text:.80}` is not {what}")))
    }

    /// The `+ constant` or `- constant` that may follow a name.
    pub fn displacement(&mut self) -> Result<Option<i64>> {
        matches!(self.token, Token::Mark(b'+' | b'-')).then(|| self.integer()).transpose()
    }

    fn integer_of(&self, value: Value) -> Result<u64> {
        value.integer().ok_or_else(|| self.error("expected an integer, found a floating-point constant"))
    }

    fn conditional(&mut self, first: Option<Value>) -> Result<Value> {
        let first = first.map_or_else(|| self.unary(), Ok)?;
        let condition = self.operators(first, 0)?;
        if !self.eat(b'?')? {
            return Ok(condition);
        }
        let then = self.nested(|parser| parser.conditional(None))?;
        self.expect(b':')?;
        let otherwise = self.nested(|parser| parser.conditional(None))?;
        Ok(if self.integer_of(condition)? != 0 { then } else { otherwise })
    }

    /// Applies to `left` the operators that follow and bind more tightly than `above`.
    fn operators(&mut self, mut left: Value, above: u8) -> Result<Value> {
        while let Some(level) = precedence(self.token).filter(|&level| level > above) {
            let operator = self.advance()?;
            let first = self.unary()?;
            let right = self.operators(first, level)?;
            left = binary(operator, left, right).map_err(|cause| self.error(format!("this {operator} {cause}")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value> {
        let value = match self.token {
            Token::Number(text) => literal(text),
            Token::Dotted(text) if text.starts_with(|c: char| c.is_ascii_digit()) => literal(&format!("0.{text}")),
            Token::Word("WARP_SZ") => Some(Value::Signed(32)),
            Token::Mark(mark @ (b'+' | b'-' | b'!' | b'~' | b'(')) => {
                self.advance()?;
                return self.nested(|parser| parser.prefixed(mark));
            }
            _ => return Err(self.expected("a constant")),
        };
        let token = self.advance()?;
        value.ok_or_else(|| self.error(format!("{token} is not a number that fits in 64 bits")))
    }

    fn prefixed(&mut self, mark: u8) -> Result<Value> {
        if mark == b'(' {
            return self.parenthesized();
        }
        Ok(match (mark, self.unary()?) {
            (b'+', value) => value,
            (b'-', Value::Single(bits)) => Value::Single(bits ^ 1 << 31),
            (b'-', Value::Double(value)) => Value::Double(-value),
            (b'-', value) => Value::with_sign(value.is_signed(), self.integer_of(value)?.wrapping_neg()),
            (b'!', value) => Value::Signed((self.integer_of(value)? == 0).into()),
            (_, value) => Value::Unsigned(!self.integer_of(value)?),
        })
    }

    /// What follows a `(`: a cast, or an expression.
    fn parenthesized(&mut self) -> Result<Value> {
        if let Token::Dotted(cast @ ("s64" | "u64")) = self.token {
            self.advance()?;
            self.expect(b')')?;
            let value = self.unary()?;
            return Ok(Value::with_sign(cast == "s64", self.integer_of(value)?));
        }
        let value = self.conditional(None)?;
        self.expect(b')')?;
        Ok(value)
    }
}

fn immediate(value: Value) -> Immediate {
    match value {
        Value::Signed(value) => Immediate::Integer(value),
        Value::Unsigned(value) => Immediate::Integer(value as i64),
        Value::Single(bits) => Immediate::Single(bits),
        Value::Double(value) => Immediate::Double(value),
    }
}
