//! The untyped tree of a RON text, in which everything knows its place.

use super::{Quantity, expression};
use crate::error::Origin;
use crate::{Error, Result};
use std::fmt;

/// A value as a topology wrote it.
#[derive(Clone, Debug)]
pub struct Value {
    pub(crate) kind: Kind,
    pub(crate) origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Bool(bool),
    Number(Quantity),
    /// A string or a bare name: text, an expression, a parameter or a choice, as the reader expects.
    Text(String),
    /// A list or a tuple.
    List(Vec<Value>),
    /// A struct or a map, with the name before its parenthesis.
    Record(Option<String>, Vec<Field>),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub origin: Origin,
    pub value: Value,
}

impl Value {
    /// An error that points at this value.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.origin.error(message)
    }

    pub(crate) fn expected(&self, what: &str) -> Error {
        self.error(format!("expected {what}, found {self}"))
    }

    pub(crate) fn text(&self) -> Result<&str> {
        match &self.kind {
            Kind::Text(text) => Ok(text),
            _ => Err(self.expected("a name or a string")),
        }
    }

    pub(crate) fn list(&self) -> Result<&[Value]> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    pub(crate) fn fields(&self) -> Result<&[Field]> {
        match &self.kind {
            Kind::Record(_, fields) => Ok(fields),
            _ => Err(self.expected("named fields in parentheses")),
        }
    }

    /// The name and the fields of `Name` or `Name(field: ..)`.
    pub(crate) fn variant(&self) -> Result<(&str, &[Field])> {
        match &self.kind {
            Kind::Text(name) => Ok((name, &[])),
            Kind::Record(Some(name), fields) => Ok((name, fields)),
            _ => Err(self.expected("a name, with or without fields")),
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        self.fields().ok()?.iter().find(|field| field.name == name).map(|field| &field.value)
    }

    /// Refuses fields other than `valid`.
    pub(crate) fn only_fields(&self, what: &str, valid: &[&str]) -> Result<()> {
        match self.fields()?.iter().find(|field| !valid.contains(&field.name.as_str())) {
            Some(field) => Err(Error::unknown(what, &field.name, valid).at(&field.origin)),
            None => Ok(()),
        }
    }

    /// The fields of the field called `name`, which may be left out.
    pub(crate) fn fields_of(&self, name: &str) -> Result<&[Field]> {
        self.field(name).map_or(Ok(&[]), Value::fields)
    }

    /// Whether `word` occurs in any of its names or expressions.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        match &self.kind {
            Kind::Bool(_) | Kind::Number(_) => false,
            Kind::Text(text) => text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|other| other == word),
            Kind::List(items) => items.iter().any(|item| item.mentions(word)),
            Kind::Record(_, fields) => fields.iter().any(|field| field.value.mentions(word)),
        }
    }

    /// A value that stands at the same place.
    pub(crate) fn with(&self, kind: Kind) -> Value {
        Value { kind, origin: self.origin.clone() }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            Kind::Bool(value) => write!(f, "{value}"),
            Kind::Number(quantity) => write!(f, "{quantity}"),
            Kind::Text(text) => write!(f, "{text:?}"),
            Kind::List(items) => write!(f, "[{}]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")),
            Kind::Record(name, fields) => {
                let fields: Vec<_> = fields.iter().map(|field| format!("{}: {}", field.name, field.value)).collect();
                write!(f, "{}({})", name.as_deref().unwrap_or_default(), fields.join(", "))
            }
        }
    }
}

/// The parameters that a value may name. A later binding hides an earlier one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope(Vec<(String, std::sync::Arc<Value>)>);

impl Scope {
    pub fn bind(&mut self, name: &str, value: Value) {
        self.0.push((name.to_owned(), value.into()));
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().rev().find(|binding| binding.0 == name).map(|binding| &*binding.1)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|binding| binding.0.as_str())
    }

    /// What `value` stands for: the parameter that it names, or itself.
    pub fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        match &value.kind {
            Kind::Text(name) => self.get(name).unwrap_or(value),
            _ => value,
        }
    }

    /// `value` as a number or the result of an expression.
    pub fn quantity(&self, value: &Value) -> Result<Quantity> {
        let value = self.resolve(value);
        match &value.kind {
            Kind::Number(quantity) => Ok(*quantity),
            Kind::Text(text) => expression::evaluate(text, self).map_err(|error| error.at(&value.origin)),
            _ => Err(value.expected("a number")),
        }
    }
}
