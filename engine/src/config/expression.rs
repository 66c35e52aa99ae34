//! Arithmetic on quantities: `"2 * l2_size / slices"`, `"14 ns"`, `"max(1, sms / 16)"`.

use super::{Dimension, Kind, Quantity, Scope};
use crate::{Error, Result, ensure};

const MAX_NESTING: usize = 32;
const FUNCTIONS: [&str; 5] = ["min", "max", "floor", "ceil", "round"];

/// The value of `text`, whose names are the parameters of `scope` and units.
pub(super) fn evaluate(text: &str, scope: &Scope) -> Result<Quantity> {
    let mut parser = Parser { rest: text.trim_start(), scope, depth: 0 };
    let result = parser.sum()?;
    ensure!(parser.rest.is_empty(), "expected an operator at `{}`", parser.rest);
    ensure!(result.value.is_finite(), "`{text}` divides by zero or overflows");
    Ok(result)
}

struct Parser<'a> {
    rest: &'a str,
    scope: &'a Scope,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        token
    }

    fn symbol(&mut self, symbols: &[char]) -> Option<char> {
        let symbol = self.rest.chars().next().filter(|next| symbols.contains(next))?;
        self.take(1);
        Some(symbol)
    }

    fn name(&mut self) -> Option<&'a str> {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        self.rest.starts_with(|c: char| c.is_alphabetic() || c == '_').then(|| self.take(end))
    }

    fn sum(&mut self) -> Result<Quantity> {
        self.depth += 1;
        ensure!(self.depth <= MAX_NESTING, "an expression may nest {MAX_NESTING} deep at most");
        let mut left = self.product()?;
        while let Some(operator) = self.symbol(&['+', '-']) {
            let right = self.product()?;
            let value = if operator == '+' { left.value + right.value } else { left.value - right.value };
            left = Quantity { value, dimension: common_dimension(left, right)? };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn product(&mut self) -> Result<Quantity> {
        let mut left = self.factor()?;
        while let Some(operator) = self.symbol(&['*', '/', '%']) {
            let right = self.factor()?;
            let (value, dimension) = match operator {
                '*' => (left.value * right.value, left.dimension.combine(right.dimension, 1)),
                '/' => (left.value / right.value, left.dimension.combine(right.dimension, -1)),
                _ => (left.value.rem_euclid(right.value), common_dimension(left, right)?),
            };
            left = Quantity { value, dimension };
        }
        Ok(left)
    }

    fn factor(&mut self) -> Result<Quantity> {
        let sign = if self.symbol(&['-']).is_some() { -1.0 } else { 1.0 };
        let magnitude = if self.symbol(&['(']).is_some() {
            let inner = self.sum()?;
            self.close()?;
            inner
        } else if let Some(name) = self.name() {
            if self.symbol(&['(']).is_some() { self.call(name)? } else { self.variable(name)? }
        } else {
            self.number()?
        };
        Ok(Quantity { value: sign * magnitude.value, ..magnitude })
    }

    fn close(&mut self) -> Result<()> {
        ensure!(self.symbol(&[')']).is_some(), "expected `)` at `{}`", self.rest);
        Ok(())
    }

    fn number(&mut self) -> Result<Quantity> {
        let digits =
            |text: &str| text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_').unwrap_or(text.len());
        let mut end = digits(self.rest);
        if let Some(exponent) = self.rest[end..].strip_prefix('e').map(|e| e.strip_prefix('-').unwrap_or(e))
            && digits(exponent) > 0
        {
            end = self.rest.len() - exponent.len() + digits(exponent);
        }
        let at = self.rest;
        let number: f64 =
            self.take(end).replace('_', "").parse().map_err(|_| format!("expected a number at `{at}`"))?;
        let Some(name) = self.name() else { return Ok(Quantity::plain(number)) };
        let unit = Quantity::unit(name).ok_or_else(|| Error::unknown("unit", name, Quantity::unit_names()))?;
        Ok(Quantity { value: number * unit.value, ..unit })
    }

    fn variable(&self, name: &str) -> Result<Quantity> {
        match self.scope.get(name) {
            Some(value) => match value.kind {
                Kind::Number(quantity) => Ok(quantity),
                _ => Err(format!("parameter `{name}` is {value}, which is not a number").into()),
            },
            None => Quantity::unit(name).ok_or_else(|| Error::unknown("parameter", name, self.scope.names())),
        }
    }

    fn call(&mut self, function: &str) -> Result<Quantity> {
        let first = self.sum()?;
        let second = self.symbol(&[',']).map(|_| self.sum()).transpose()?;
        self.close()?;
        let value = match (function, second) {
            ("min", Some(second)) => first.value.min(second.value),
            ("max", Some(second)) => first.value.max(second.value),
            ("floor", None) => first.value.floor(),
            ("ceil", None) => first.value.ceil(),
            ("round", None) => first.value.round(),
            _ if FUNCTIONS.contains(&function) => {
                return Err(format!("wrong number of arguments to `{function}`").into());
            }
            _ => return Err(Error::unknown("function", function, FUNCTIONS)),
        };
        Ok(Quantity { value, dimension: common_dimension(first, second.unwrap_or(first))? })
    }
}

/// The dimension of a sum, in which a plain number takes the other side's unit.
fn common_dimension(left: Quantity, right: Quantity) -> Result<Dimension> {
    match (left.dimension, right.dimension) {
        (Dimension::NONE, dimension) | (dimension, Dimension::NONE) => Ok(dimension),
        (left, right) if left == right => Ok(left),
        (left, right) => Err(format!("can't combine {} with {}", left.name(), right.name()).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(text: &str) -> String {
        evaluate(text, &Scope::default()).map_or_else(|error| error.to_string(), |quantity| quantity.to_string())
    }

    #[test]
    fn units_follow_the_arithmetic() {
        assert_eq!(result("2 * 25MiB / (4 + 1)"), "10 MiB");
        assert_eq!(result("1 MiB + 1 B"), "1048577 B");
        assert_eq!(result("64 B/cycle * 1.5 GHz"), "96 GB/s");
        assert_eq!(result("10 ns * 2e9 Hz - 1"), "19 cycles");
        assert_eq!(result("max(1, floor(7 / 2)) % 2"), "1");
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(result("4 Mib"), "unknown unit `Mib`; did you mean `MiB`?");
        assert_eq!(result("1 ns + 1 B"), "can't combine a time with a size");
        assert_eq!(result("1 / 0"), "`1 / 0` divides by zero or overflows");
        assert!(result(&"(".repeat(1000)).contains("nest"));
    }
}
