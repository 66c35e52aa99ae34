//! Gives parameters their values.

use crate::config::{Dimension, Kind, Quantity, Scope, Value};
use crate::{Clock, Result, Time};

/// `value` as a parameter holds it: a number if it is an expression, else as it stands.
pub(super) fn evaluate(value: &Value, scope: &Scope) -> Result<Value> {
    let value = scope.resolve(value);
    let Kind::Text(text) = &value.kind else { return Ok(value.clone()) };
    let is_arithmetic = text.starts_with(|c: char| c.is_ascii_digit())
        || [" + ", " - ", " * ", " / "].iter().any(|sign| text.contains(sign));
    match scope.quantity(value) {
        Ok(quantity) => Ok(value.with(Kind::Number(quantity))),
        Err(error) if is_arithmetic => Err(error),
        Err(_) => Ok(value.clone()),
    }
}

/// Like [`evaluate`], for a value that replaces `default` and must be of its kind.
pub(super) fn evaluate_like(value: &Value, default: Option<&Value>, scope: &Scope) -> Result<Value> {
    let Some(Kind::Number(default)) = default.map(|default| &default.kind) else { return evaluate(value, scope) };
    let quantity = scope.quantity(value)?;
    let dimension = match (default.dimension, quantity.dimension) {
        (old @ (Dimension::BYTES | Dimension::CYCLES | Dimension::BYTES_PER_CYCLE), Dimension::NONE) => old,
        (Dimension::NONE, new) => new,
        // A clock converts between these.
        (old, new)
            if [0, 1, -1].iter().any(|&power| old.combine(Dimension::HERTZ, power) == new)
                && new != Dimension::NONE =>
        {
            new
        }
        (old, _) => return Err(value.error(format!("expected {} like {default}, found {quantity}", old.name()))),
    };
    Ok(value.with(Kind::Number(Quantity { dimension, ..quantity })))
}

/// A clock of the frequency that `value` gives.
pub(super) fn clock(value: &Value, scope: &Scope) -> Result<Clock> {
    match scope.quantity(value)? {
        Quantity { value, dimension: Dimension::HERTZ } if (1.0..=1e12).contains(&value) => {
            Ok(Clock::from_hertz(value))
        }
        other => Err(value.error(format!("expected a frequency from 1 Hz to 1000 GHz, found {other}"))),
    }
}

/// A duration above zero, in cycles of `clock` or with a unit of time.
pub(super) fn duration(value: &Value, scope: &Scope, clock: Clock) -> Result<Time> {
    let quantity = scope.quantity(value)?;
    let time = match quantity.dimension {
        Dimension::SECONDS => Time::from_seconds(quantity.value),
        Dimension::NONE | Dimension::CYCLES => Time((quantity.value * clock.period().0 as f64).round() as u64),
        _ => return Err(value.error(format!("expected cycles or a time, found {quantity}"))),
    };
    if time == Time::ZERO || time > Time::from_seconds(1.0) {
        return Err(value.error(format!("expected a time above zero and up to a second, found {quantity}")));
    }
    Ok(time)
}
