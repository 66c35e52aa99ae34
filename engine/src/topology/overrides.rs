//! Applies `--set PATH=VALUE` and a file's `set`.

use super::files::FIELDS;
use super::merge::merge;
use super::path::{self, Step};
use crate::config::{Field, Kind, Scope, Value};
use crate::{Error, Graph, Result, SectionType};
use std::borrow::Cow;
use std::collections::BTreeSet;

/// A component, group or link, and its index if it is one element of an array.
pub(super) type Position<'a> = (&'a str, Option<usize>);

/// `value` inside a record for each of `names`.
fn nested<'a>(names: impl DoubleEndedIterator<Item = &'a str>, assignment: &Field) -> Value {
    names.rev().fold(assignment.value.clone(), |value, name| {
        let origin = assignment.origin.clone();
        Value { kind: Kind::Record(None, vec![Field { name: name.to_owned(), origin: origin.clone(), value }]), origin }
    })
}

/// The names of the `components`, or of the `links`, of the machine and of every group.
fn names_in(document: &Value, table: &str) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for body in document.fields_of("groups")?.iter().map(|group| &group.value).chain([document]) {
        names.extend(body.fields_of(table)?.iter().map(|member| member.name.clone()));
    }
    Ok(names)
}

/// Applies the assignments to parameters and top-level fields, and returns the rest.
pub(super) fn apply_top_level<'a>(document: &mut Value, assignments: &'a [Field]) -> Result<Vec<&'a Field>> {
    let (components, links) = (names_in(document, "components")?, names_in(document, "links")?);
    let mut rest = Vec::new();
    for assignment in assignments {
        let mut names: Vec<&str> = path::split(&assignment.name).collect();
        let is_component = components.contains(names[0]);
        let parameter = |name: &str| document.field("parameters").and_then(|parameters| parameters.field(name));
        let is_section = SectionType::all().iter().any(|section| section.name == names[0]);
        // A component or a link may have a parameter's name, and a number has no fields.
        let has_fields =
            |value: &Value| !is_component && !links.contains(names[0]) && !matches!(value.kind, Kind::Number(_));
        if parameter(names[0]).is_some_and(|value| names.len() == 1 || has_fields(value)) {
            names.insert(0, "parameters");
        } else if matches!(names[0], "components" | "links")
            || is_component
            || !(is_section || FIELDS.contains(&names[0]))
        {
            rest.push(assignment);
            continue;
        }
        if let [table @ ("parameters" | "clocks" | "groups"), name, ..] = names[..]
            && document.field(table).and_then(|table| table.field(name)).is_none()
        {
            let valid = document.fields_of(table)?.iter().map(|field| &field.name);
            return Err(Error::unknown(table.trim_end_matches('s'), name, valid).at(&assignment.origin));
        }
        merge(document, &nested(names.into_iter(), assignment));
    }
    Ok(rest)
}

struct Override<'a> {
    assignment: &'a Field,
    steps: Vec<Step>,
    /// Whether its path says `links`.
    only_links: bool,
    used: bool,
}

impl Override<'_> {
    /// The steps that are left after those that match the end of `place`.
    fn beyond(&self, place: &[Position]) -> Option<&[Step]> {
        let matches = |(step, (name, index)): (&Step, &Position)| {
            step.name == *name
                && step.elements.as_ref().is_none_or(|range| index.is_some_and(|index| range.contains(&index)))
        };
        let fits = |&length: &usize| self.steps[..length].iter().zip(&place[place.len() - length..]).all(matches);
        (1..=place.len().min(self.steps.len())).rev().find(fits).map(|length| &self.steps[length..])
    }
}

/// The assignments to components, groups and links, which are applied as those are expanded.
pub(super) struct Overrides<'a> {
    list: Vec<Override<'a>>,
    components: BTreeSet<String>,
    /// The paths that were met, for suggestions.
    paths: BTreeSet<String>,
}

impl<'a> Overrides<'a> {
    /// Those of `assignments` that are `stale` need not match anything.
    pub fn new(document: &Value, assignments: Vec<&'a Field>, stale: &[Field], scope: &Scope) -> Result<Overrides<'a>> {
        let prepare = |assignment: &'a Field| {
            let text = Value { kind: Kind::Text(assignment.name.clone()), origin: assignment.origin.clone() };
            let mut steps = path::parse(&text, scope)?;
            let only_links = steps.iter().any(|step| step.name == "links");
            steps.retain(|step| step.name != "links" && step.name != "components");
            Ok(Override {
                assignment,
                steps,
                only_links,
                used: stale.iter().any(|stale| std::ptr::eq(stale, assignment)),
            })
        };
        let list = assignments.into_iter().map(prepare).collect::<Result<_>>()?;
        Ok(Overrides { list, components: names_in(document, "components")?, paths: BTreeSet::new() })
    }

    /// The declaration of the component or group at `place`. A path that goes on to one of `members` isn't for it.
    pub fn component<'v>(&mut self, place: &[Position], declaration: &'v Value, members: &[&str]) -> Cow<'v, Value> {
        self.apply(place, declaration, |change, rest| {
            !change.only_links && rest.first().is_none_or(|step| !members.contains(&step.name.as_str()))
        })
    }

    /// The declaration of the link at `place`. A name that a component has too means the component.
    pub fn link<'v>(&mut self, place: &[Position], declaration: &'v Value) -> Cow<'v, Value> {
        let is_shadowed = place.last().is_some_and(|(name, _)| self.components.contains(*name));
        self.apply(place, declaration, |change, _| change.only_links || !is_shadowed)
    }

    /// Whether some assignment picks elements of an array called `name`.
    pub fn pick_from(&self, name: &str) -> bool {
        self.list.iter().flat_map(|change| &change.steps).any(|step| step.name == name && step.elements.is_some())
    }

    fn apply<'v>(
        &mut self,
        place: &[Position],
        declaration: &'v Value,
        applies: impl Fn(&Override, &[Step]) -> bool,
    ) -> Cow<'v, Value> {
        let mut declaration = Cow::Borrowed(declaration);
        for change in &mut self.list {
            if let Some(rest) = change.beyond(place).filter(|rest| applies(change, rest))
                && rest.iter().all(|step| step.elements.is_none())
            {
                merge(declaration.to_mut(), &nested(rest.iter().map(|step| &*step.name), change.assignment));
                change.used = true;
            }
        }
        if !self.list.is_empty() {
            let names: Vec<&str> = place.iter().map(|position| position.0).collect();
            self.paths.extend((0..names.len()).map(|start| names[start..].join(".")));
        }
        declaration
    }

    /// Refuses an assignment that matched nothing.
    pub fn check_used(&self, scope: &Scope, graph: &Graph) -> Result<()> {
        let Some(Override { assignment, steps, .. }) = self.list.iter().find(|change| !change.used) else {
            return Ok(());
        };
        let names: Vec<&str> = steps.iter().map(|step| &*step.name).collect();
        let known = (1..=names.len()).take_while(|&length| self.paths.contains(&names[..length].join("."))).count();
        if known > 0 && steps[..known].iter().any(|step| step.elements.is_some()) || known == names.len() {
            return Err(assignment.origin.error(format!("`{}` picks nothing", assignment.name)));
        }
        let (settings, ending) = (graph.settings(), format!(".{}", assignment.name));
        if let Some((whole, _)) = settings.iter().find(|(path, _)| path.ends_with(&ending)) {
            return Err(Error::unknown("path", &assignment.name, [whole]).at(&assignment.origin));
        }
        let sections = SectionType::all().into_iter().map(|section| section.name);
        let top_level = scope.names().chain(["clocks", "window", "epoch"]).chain(sections);
        let valid = self.paths.iter().map(String::as_str).chain(top_level);
        Err(Error::unknown("path", &names[..=known].join("."), valid).at(&assignment.origin))
    }
}
