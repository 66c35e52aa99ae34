//! Expands arrays and groups into single components.

use super::links::Linker;
use super::merge::{PLACEMENT, is_removed};
use super::overrides::{self, Overrides, Position};
use super::{MAX_DEPTH, Topology, bindings};
use crate::config::{Dimension, Field, Kind, Quantity, Scope, Value};
use crate::graph::{GraphBuilder, MAX_COMPONENTS, NodeSpec};
use crate::{Clock, ComponentType, Error, Graph, NodeId, Parameter, Reader, Result, SectionType, ensure};

const DEFAULT_WINDOW_CYCLES: u64 = 32;
const DEFAULT_EPOCH_CYCLES: u64 = 32;

/// What one declaration made.
pub(super) struct Instance {
    pub name: String,
    pub elements: Vec<Element>,
}

pub(super) enum Element {
    Component(NodeId),
    Group(Vec<Instance>),
}

pub(super) fn expand(topology: &Topology) -> Result<Graph> {
    let mut document = topology.document.clone();
    let assignments = overrides::apply_top_level(&mut document, &topology.assignments)?;
    let mut scope = bind_parameters(&document, &topology.declared)?;
    let show = |name: &str| Some((name.to_owned(), scope.get(name)?.to_string().trim_matches('"').to_owned()));
    let parameters = document.fields_of("parameters")?.iter().filter_map(|field| show(&field.name)).collect();
    let clocks = bind_clocks(&document, &mut scope)?;
    let main = clocks[0].1;
    let duration = |name: &str, cycles| {
        document.field(name).map_or(Ok(main.time_of(cycles)), |value| bindings::duration(value, &scope, main))
    };
    let (threshold, epoch) = (duration("window", DEFAULT_WINDOW_CYCLES)?, duration("epoch", DEFAULT_EPOCH_CYCLES)?);
    let read_section = |section: &SectionType| {
        Ok((
            section.name,
            (section.read)(document.field(section.name).map(|value| (value, Reader::new(&scope, main))))?,
        ))
    };
    let sections = SectionType::all().into_iter().map(read_section).collect::<Result<_>>()?;

    let mut expander = Expander {
        builder: GraphBuilder::default(),
        groups: document.fields_of("groups")?,
        clocks: &clocks,
        overrides: Overrides::new(&document, assignments, &topology.assignments[..topology.stale_assignments], &scope)?,
        place: Vec::new(),
        group_instances: 0,
        link_repeats: 0,
    };
    expander.body(&document, &scope, main)?;
    let mut graph = expander.builder.finish(clocks.clone(), threshold, epoch);
    graph.name = topology.name.clone();
    graph.description = document.field("description").map_or(Ok(""), Value::text)?.to_owned();
    (graph.parameters, graph.sections) = (parameters, sections);
    expander.overrides.check_used(&scope, &graph)?;
    Ok(graph)
}

/// Binds the parameters in order, except that one which an extension added comes before the first that uses it.
fn bind_parameters(document: &Value, declared: &[Field]) -> Result<Scope> {
    let mut scope = Scope::default();
    let mut waiting: Vec<&Field> = document.fields_of("parameters")?.iter().collect();
    while !waiting.is_empty() {
        let is_ready =
            |field: &&Field| !waiting.iter().any(|other| other.name != field.name && field.value.mentions(&other.name));
        let Some(position) = waiting.iter().position(is_ready) else {
            return Err(waiting[0].origin.error(format!("parameter `{}` depends on itself", waiting[0].name)));
        };
        let field = waiting.remove(position);
        let first = declared.iter().find(|first| first.name == field.name);
        let default = first.and_then(|first| bindings::evaluate(&first.value, &scope).ok());
        // `size: "2 * size"` in an extension doubles the old value.
        if let Some(default) = default.as_ref().filter(|_| field.value.mentions(&field.name)) {
            scope.bind(&field.name, default.clone());
        }
        scope.bind(&field.name, bindings::evaluate_like(&field.value, default.as_ref(), &scope)?);
    }
    Ok(scope)
}

fn bind_clocks(document: &Value, scope: &mut Scope) -> Result<Vec<(String, Clock)>> {
    let mut clocks = Vec::new();
    for Field { name, value, .. } in document.fields_of("clocks")? {
        clocks.push((name.clone(), bindings::clock(value, scope)?));
        if scope.get(name).is_none() {
            let frequency = Quantity { dimension: Dimension::HERTZ, ..scope.quantity(value)? };
            scope.bind(name, value.with(Kind::Number(frequency)));
        }
    }
    if clocks.is_empty() {
        clocks.push(("main".to_owned(), Clock::default()));
    }
    Ok(clocks)
}

struct Expander<'a> {
    builder: GraphBuilder,
    groups: &'a [Field],
    clocks: &'a [(String, Clock)],
    overrides: Overrides<'a>,
    /// The groups around what is being expanded, and then that itself.
    place: Vec<Position<'a>>,
    group_instances: usize,
    link_repeats: usize,
}

impl<'a> Expander<'a> {
    /// Expands the components and links of the machine or of a group.
    fn body(&mut self, body: &'a Value, scope: &Scope, clock: Clock) -> Result<Vec<Instance>> {
        let mut members = Vec::new();
        for Field { name, origin, value } in body.fields_of("components")? {
            self.place.push((name, None));
            let elements = self.array(name, value, scope, clock).map_err(|error| error.at(origin))?;
            members.push(Instance { name: name.clone(), elements });
            self.place.pop();
        }
        for Field { name, origin, value } in body.fields_of("links")? {
            self.place.push((name, None));
            let declaration = &*self.overrides.link(&self.place, value);
            if !is_removed(declaration) {
                let (name, clock) = (self.array_path(), self.clock(declaration, scope, clock)?);
                let (builder, repeats) = (&mut self.builder, &mut self.link_repeats);
                let linker = Linker { builder, members: &members, name, declaration, clock, repeats };
                linker
                    .link(scope)
                    .map_err(|error| error.about(format_args!("link `{}`", self.array_path())).at(origin))?;
            }
            self.place.pop();
        }
        Ok(members)
    }

    fn array(&mut self, name: &'a str, declared: &Value, scope: &Scope, clock: Clock) -> Result<Vec<Element>> {
        let member_names = self.member_names(declared)?;
        let common = self.overrides.component(&self.place, declared, &member_names);
        if is_removed(&common) {
            return Ok(Vec::new());
        }
        let count = common.field("count").map(|count| usize::read(count, Reader::new(scope, clock))).transpose()?;
        let is_picked_from = self.overrides.pick_from(name);
        let index_name = format!("{name}_index");
        let is_uniform = !is_picked_from && !common.mentions("index") && !common.mentions(&index_name);
        let (mut elements, mut uniform) = (Vec::new(), None::<NodeSpec>);
        for index in 0..count.unwrap_or(1) {
            self.place.pop();
            self.place.push((name, count.map(|_| index)));
            if let Some(spec) = &uniform {
                elements
                    .push(Element::Component(self.builder.add_node(NodeSpec { path: self.path(), ..spec.clone() })?));
                continue;
            }
            let declaration =
                if is_picked_from { &self.overrides.component(&self.place, declared, &member_names) } else { &common };
            let mut scope = scope.clone();
            let position = declaration.with(Kind::Number(Quantity::plain(index as f64)));
            ["index", &index_name].into_iter().for_each(|name| scope.bind(name, position.clone()));
            let clock = self.clock(declaration, &scope, clock)?;
            let (kind, fields) = declaration.variant()?;
            let arguments = fields.iter().filter(|field| !PLACEMENT.contains(&&*field.name)).cloned().collect();
            let arguments = declaration.with(Kind::Record(None, arguments));
            if let Some(group) = self.group(kind) {
                elements.push(Element::Group(self.instantiate(group, &arguments, &scope, clock)?));
            } else {
                let spec = self.component(kind, &arguments, Reader::new(&scope, clock))?;
                uniform = is_uniform.then(|| spec.clone());
                elements.push(Element::Component(self.builder.add_node(spec)?));
            }
        }
        Ok(elements)
    }

    fn group(&self, name: &str) -> Option<&'a Value> {
        self.groups.iter().find(|group| group.name == name).map(|group| &group.value)
    }

    /// The components and links within `declaration`, if it is of a group.
    fn member_names(&self, declaration: &Value) -> Result<Vec<&'a str>> {
        let Some(group) = self.group(declaration.variant()?.0) else { return Ok(Vec::new()) };
        Ok(group.fields_of("components")?.iter().chain(group.fields_of("links")?).map(|field| &*field.name).collect())
    }

    fn component(&self, kind: &str, arguments: &Value, reader: Reader) -> Result<NodeSpec> {
        let types = ComponentType::all().into_iter().map(|kind| kind.name);
        let valid: Vec<&str> = types.chain(self.groups.iter().map(|group| &*group.name)).collect();
        if !valid.contains(&kind) {
            return Err(Error::unknown("component", kind, valid).at(&arguments.origin));
        }
        let kind = ComponentType::find(kind)?;
        let parameters = (kind.read)(Some((arguments, reader)));
        Ok(NodeSpec {
            path: self.path(),
            array: self.array_path().into(),
            kind,
            ports: kind.ports().into(),
            parameters: parameters
                .map_err(|error| error.about(format_args!("{} ({})", self.array_path(), kind.name)))?,
            clock: reader.clock,
            origin: Some(arguments.origin.clone()),
        })
    }

    fn instantiate(
        &mut self,
        group: &'a Value,
        arguments: &Value,
        outer: &Scope,
        clock: Clock,
    ) -> Result<Vec<Instance>> {
        self.group_instances += 1;
        ensure!(
            self.group_instances <= MAX_COMPONENTS,
            "a topology may have {MAX_COMPONENTS} instances of groups at most"
        );
        ensure!(self.place.len() <= MAX_DEPTH, "groups may nest {MAX_DEPTH} deep at most: does one contain itself?");
        group.only_fields("field of a group", &["parameters", "components", "links"])?;
        let parameters = group.fields_of("parameters")?;
        if let Some(unknown) =
            arguments.fields()?.iter().find(|field| !parameters.iter().any(|known| known.name == field.name))
        {
            let valid = [parameters, group.fields_of("components")?, group.fields_of("links")?].into_iter().flatten();
            let valid = valid.map(|field| &*field.name).filter(|name| *name != unknown.name).chain(PLACEMENT);
            return Err(Error::unknown("parameter", &unknown.name, valid).at(&unknown.origin));
        }
        let mut scope = outer.clone();
        for Field { name, value, .. } in parameters {
            let default = bindings::evaluate(value, &scope)?;
            let given = arguments.field(name).map(|given| bindings::evaluate_like(given, Some(&default), outer));
            scope.bind(name, given.unwrap_or(Ok(default))?);
        }
        self.body(group, &scope, clock)
    }

    /// The clock that a declaration names or gives the frequency of, or else the one of its surroundings.
    fn clock(&self, declaration: &Value, scope: &Scope, inherited: Clock) -> Result<Clock> {
        let Some(value) = declaration.field("clock") else { return Ok(inherited) };
        match value.text() {
            Ok(name)
                if name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.starts_with(char::is_numeric) =>
            {
                match self.clocks.iter().find(|clock| clock.0 == name) {
                    Some(clock) => Ok(clock.1),
                    None if scope.get(name).is_some() => bindings::clock(value, scope),
                    None => {
                        Err(Error::unknown("clock", name, self.clocks.iter().map(|clock| &clock.0)).at(&value.origin))
                    }
                }
            }
            _ => bindings::clock(value, scope),
        }
    }

    fn path(&self) -> String {
        let step = |(name, index): &Position| index.map_or(name.to_string(), |index| format!("{name}[{index}]"));
        self.place.iter().map(step).collect::<Vec<_>>().join(".")
    }

    fn array_path(&self) -> String {
        self.place.iter().map(|position| position.0).collect::<Vec<_>>().join(".")
    }
}
