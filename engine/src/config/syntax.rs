//! Reads RON into a [`Value`]. The `ron` crate splits each level into raw slices, whose addresses give their places.

use super::{Field, Kind, Quantity, Value};
use crate::error::{Origin, Source};
use crate::{Result, ensure};
use ron::value::RawValue;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub(crate) const MAX_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 32;

/// Parses `text`, which errors call `name`, and which is `depth` files below the one that the user named.
pub(crate) fn parse(name: &str, text: &str, depth: usize) -> Result<Value> {
    ensure!(text.len() <= MAX_BYTES, "{name} is larger than the limit of {} MiB", MAX_BYTES >> 20);
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
    let source = Arc::new(Source { name: name.to_owned(), text, depth });
    convert(&source, read(&source, &source.text)?)
}

/// Parses `PATH=VALUE`. A value that isn't RON is an expression or text, which needs no quotes here.
pub(crate) fn parse_assignment(assignment: &str) -> Result<Field> {
    let source = Arc::new(Source { name: "--set".to_owned(), text: assignment.to_owned(), depth: 0 });
    let Some((path, text)) = source.text.split_once('=').map(|(path, text)| (path.trim(), text.trim())) else {
        return Err(origin_of(&source, &source.text).error("expected PATH=VALUE"));
    };
    let unquoted = Value { kind: Kind::Text(text.to_owned()), origin: origin_of(&source, text) };
    let value = read(&source, text).and_then(|raw| convert(&source, raw)).unwrap_or(unquoted);
    Ok(Field { name: path.to_owned(), origin: origin_of(&source, path), value })
}

/// The place of `slice`, which is part of the source's text.
fn origin_of(source: &Arc<Source>, slice: &str) -> Origin {
    let start = slice.as_ptr() as usize - source.text.as_ptr() as usize;
    Origin { source: source.clone(), span: start..start + slice.len() }
}

fn read<'a, T: Deserialize<'a>>(source: &Arc<Source>, slice: &'a str) -> Result<T> {
    // ron counts two levels for each of ours.
    ron::Options::default().with_recursion_limit(2 * MAX_NESTING).from_str(slice).map_err(|error| {
        let position = error.span.end;
        let line_start: usize = slice.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
        let line = &slice[line_start..];
        let column = line.char_indices().nth(position.col - 1).map_or(line.len(), |(offset, _)| offset);
        let message = match error.code {
            ron::Error::ExceededRecursionLimit => format!("values may nest {MAX_NESTING} deep at most"),
            code => format!("not valid RON: {code}"),
        };
        origin_of(source, &line[column..column]).error(message)
    })
}

fn convert(source: &Arc<Source>, raw: &RawValue) -> Result<Value> {
    let text = raw.trim().get_ron();
    let origin = origin_of(source, text);
    let is_string = text.starts_with("r\"") || text.starts_with("r#");
    let is_named = !is_string && text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let name_length = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, body) = text.split_at(if is_named { name_length } else { 0 });
    let kind = match (name, body) {
        ("true" | "false", "") => Kind::Bool(name == "true"),
        (_, "") => Kind::Text(name.to_owned()),
        _ => match read(source, body)? {
            Level::Number(number) => Kind::Number(Quantity::plain(number)),
            Level::Text(text) => Kind::Text(text),
            Level::Items(items) if name == "Some" && items.len() == 1 => return convert(source, items[0]),
            Level::Items(_) if is_named => return Err(origin.error(format!("the fields of `{name}` need names"))),
            Level::Items(items) => Kind::List(items.iter().map(|item| convert(source, item)).collect::<Result<_>>()?),
            Level::Fields(fields) => Kind::Record(is_named.then(|| name.to_owned()), convert_fields(source, fields)?),
        },
    };
    Ok(Value { kind, origin })
}

fn convert_fields(source: &Arc<Source>, fields: Vec<(Key, &RawValue)>) -> Result<Vec<Field>> {
    let mut seen = BTreeSet::new();
    let convert_field = |(Key(name), raw): (Key, &RawValue)| {
        let value = convert(source, raw)?;
        let before = &source.text[..origin_of(source, raw.get_ron()).span.start];
        let key = before.rfind(&name).map(|start| &before[start..start + name.len()]);
        let origin = key.map_or(value.origin.clone(), |key| origin_of(source, key));
        if !seen.insert(name.clone()) {
            return Err(origin.error(format!("`{name}` is given twice")));
        }
        Ok(Field { name, origin, value })
    };
    fields.into_iter().map(convert_field).collect()
}

/// One level of a value, with its children left as text.
enum Level<'a> {
    Number(f64),
    Text(String),
    Items(Vec<&'a RawValue>),
    Fields(Vec<(Key, &'a RawValue)>),
}

struct Key(String);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        match deserializer.deserialize_str(LevelVisitor)? {
            Level::Text(name) => Ok(Key(name)),
            _ => Err(serde::de::Error::custom("expected a name")),
        }
    }
}

impl<'de> Deserialize<'de> for Level<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Level<'de>, D::Error> {
        deserializer.deserialize_any(LevelVisitor)
    }
}

struct LevelVisitor;

impl<'de> Visitor<'de> for LevelVisitor {
    type Value = Level<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, a string, a list or named fields")
    }

    fn visit_i64<E>(self, number: i64) -> Result<Level<'de>, E> {
        Ok(Level::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Level<'de>, E> {
        Ok(Level::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Level<'de>, E> {
        Ok(Level::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Level<'de>, E> {
        Ok(Level::Text(text.to_owned()))
    }

    fn visit_unit<E>(self) -> Result<Level<'de>, E> {
        Ok(Level::Fields(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Level<'de>, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Level::Items)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Level<'de>, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Level::Fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_places_survive() {
        let text = "\u{feff}// title\r\n(a: Cache(ways: 0x10, /* b */ b: [0.1, (true, Lru)],), c: {\"d\": Some(\"é\")}, e: ())";
        let value = parse("test", text, 0).unwrap();
        assert_eq!(value.to_string(), r#"(a: Cache(ways: 16, b: [0.1, [true, "Lru"]]), c: (d: "é"), e: ())"#);
        let error = value.field("a").unwrap().only_fields("field", &["way", "b"]).unwrap_err().to_string();
        assert!(error.contains("did you mean `way`?") && error.contains("test:2:11"), "{error}");
    }

    #[test]
    fn broken_text_is_refused_with_its_line() {
        let error = |text: &str| parse("test", text, 0).unwrap_err().to_string();
        assert!(error("(a: 1,\n b: 2\n c: 3)").contains("test:3:"));
        assert!(error("(a: 1,\n a: 2)").contains("`a` is given twice"));
        assert!(error(&"[".repeat(10_000)).contains("nest"));
        assert!(error("").contains("not valid RON"));
    }
}
