//! Finds and reads a topology and those that it extends.

use super::{MAX_DEPTH, Topology, merge};
use crate::config::{self, Field, Kind, Quantity, Value};
use crate::{Error, Result, SectionType, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

const FORMAT: f64 = 1.0;

/// The top-level fields, apart from registered sections.
pub(super) const FIELDS: [&str; 12] = [
    "format",
    "name",
    "description",
    "extends",
    "parameters",
    "clocks",
    "window",
    "epoch",
    "groups",
    "components",
    "links",
    "set",
];

pub(super) enum Location<'a> {
    Text { name: &'a str, text: &'a str },
    File(PathBuf),
}

impl<'a> Location<'a> {
    /// The built-in topology called `name`, or else the file at that path from `folder`.
    pub fn find(name: &str, folder: Option<&Path>, built_in: &[(&'a str, &'a str)]) -> Result<Location<'a>> {
        if let Some(&(name, text)) = built_in.iter().find(|topology| topology.0 == name) {
            return Ok(Location::Text { name, text });
        }
        let path = folder.map_or(PathBuf::from(name), |folder| folder.join(name));
        if !path.exists() && !name.contains(['.', '/']) {
            return Err(Error::unknown("topology", name, built_in.iter().map(|topology| topology.0)));
        }
        Ok(Location::File(path))
    }

    /// What tells it from every other, however its path is spelled.
    fn identity(&self) -> (PathBuf, &'a str) {
        match self {
            Location::Text { name, text } => (name.into(), text),
            Location::File(path) => (path.canonicalize().unwrap_or(path.clone()), ""),
        }
    }

    fn parse(&self, depth: usize) -> Result<Value> {
        let path = match self {
            Location::Text { name, text } => return config::parse(name, text, depth),
            Location::File(path) => path,
        };
        let mut text = String::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(config::MAX_BYTES as u64 + 4).read_to_string(&mut text));
        read.map_err(|error| format!("can't read the topology {}: {error}", path.display()))?;
        config::parse(&path.display().to_string(), &text, depth)
    }
}

pub(super) fn load<'a>(mut location: Location<'a>, built_in: &[(&'a str, &'a str)]) -> Result<Topology> {
    let name = match &location {
        Location::Text { name, .. } => name.to_string(),
        Location::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };
    let mut visited = vec![location.identity()];
    let mut document = checked(location.parse(0)?)?;
    let name = document.field("name").map_or(Ok(name), |name| name.text().map(str::to_owned))?;
    let mut extensions = Vec::new();
    while let Some(base) = document.field("extends") {
        let mut open = || {
            ensure!(visited.len() <= MAX_DEPTH, "`extends` may nest {MAX_DEPTH} deep at most");
            let folder = if let Location::File(path) = &location { path.parent() } else { None };
            location = Location::find(base.text()?, folder, built_in)?;
            ensure!(!visited.contains(&location.identity()), "the topology {base} extends itself");
            visited.push(location.identity());
            location.parse(visited.len() - 1)
        };
        let base = checked(open().map_err(|error| error.at(&base.origin))?)?;
        extensions.push(std::mem::replace(&mut document, base));
    }
    let (declared, assignments) = (document.fields_of("parameters")?.to_vec(), document.fields_of("set")?.to_vec());
    let mut topology = Topology { name, document, declared, assignments, stale_assignments: 0 };
    extensions.iter().rev().try_for_each(|extension| extend(&mut topology, extension))?;
    Ok(topology)
}

pub(super) fn checked(document: Value) -> Result<Value> {
    document.fields()?;
    match document.field("format") {
        Some(Value { kind: Kind::Number(format), .. }) if *format == Quantity::plain(FORMAT) => {}
        Some(format) => return Err(format.error(format!("this version reads format {FORMAT}, not {format}"))),
        None => return Err(document.error(format!("a topology must have `format: {FORMAT}`"))),
    }
    let sections = SectionType::all().into_iter().map(|section| section.name);
    document.only_fields("field", &FIELDS.into_iter().chain(sections).collect::<Vec<_>>())?;
    Ok(document)
}

pub(super) fn extend(topology: &mut Topology, extension: &Value) -> Result<()> {
    let is_new = |field: &&Field| !topology.declared.iter().any(|declared| declared.name == field.name);
    let new: Vec<Field> = extension.fields_of("parameters")?.iter().filter(is_new).cloned().collect();
    // A new parameter that nothing uses is a misspelt old one, which would otherwise change nothing in silence.
    if let Some(unused) = new.iter().find(|field| !extension.mentions(&field.name)) {
        let declared = topology.declared.iter().map(|field| &field.name);
        return Err(Error::unknown("parameter", &unused.name, declared).at(&unused.origin));
    }
    topology.declared.extend(new);
    topology.assignments.extend_from_slice(extension.fields_of("set")?);
    merge::merge(&mut topology.document, extension);
    Ok(())
}
