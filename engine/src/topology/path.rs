//! Paths such as `die[1].sm[0..sms / 2].memory`.

use crate::config::{Kind, Scope, Value};
use crate::{Clock, Parameter, Reader, Result};
use std::ops::Range;

/// One name of a path, with the elements that its brackets pick. An open range ends at `usize::MAX`.
#[derive(Clone)]
pub(super) struct Step {
    pub name: String,
    pub elements: Option<Range<usize>>,
}

/// Splits `path` at the dots outside brackets.
pub(super) fn split(path: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    path.split(move |c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        c == '.' && !in_brackets
    })
}

/// The steps of `path`, which must be text.
pub(super) fn parse(path: &Value, scope: &Scope) -> Result<Vec<Step>> {
    let number = |text: &str, default: usize| match text.trim() {
        "" => Ok(default),
        text => usize::read(&path.with(Kind::Text(text.to_owned())), Reader::new(scope, Clock::default())),
    };
    let step = |text: &str| {
        let Some((name, rest)) = text.split_once('[') else {
            return Ok(Step { name: text.to_owned(), elements: None });
        };
        let inside = rest.strip_suffix(']').filter(|inside| !inside.trim().is_empty());
        let inside = inside.ok_or_else(|| path.error(format!("expected an index or a range, and `]`, in `{text}`")))?;
        let elements = match inside.split_once("..") {
            Some((start, end)) => number(start, 0)?..number(end, usize::MAX)?,
            None => number(inside, 0).map(|index| index..index.saturating_add(1))?,
        };
        Ok(Step { name: name.to_owned(), elements: Some(elements) })
    };
    split(path.text()?).map(step).collect()
}
