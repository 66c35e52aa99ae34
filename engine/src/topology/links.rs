//! Turns the declaration of a link into connections.

use super::bindings;
use super::expand::{Element, Instance};
use super::path::{self, Step};
use super::pattern::Pattern;
use crate::config::{Field, Kind, Quantity, Scope, Value};
use crate::graph::GraphBuilder;
use crate::port::OutputState;
use crate::{Channel, Clock, Error, Link, NodeId, Parameter, Reader, Result, ensure};

const CHANNEL_FIELDS: [&str; 5] = ["latency", "width", "from_width", "to_width", "credits"];
const OTHER_FIELDS: [&str; 6] = ["from", "to", "pattern", "back", "clock", "each"];
const DEFAULT_CREDITS: u16 = 16;
const MAX_REPEATS: usize = 1_000_000;

/// A component and the position of one of its ports.
type Endpoint = (NodeId, usize);

pub(super) struct Linker<'a> {
    pub builder: &'a mut GraphBuilder,
    /// The components that paths start from.
    pub members: &'a [Instance],
    pub name: String,
    pub declaration: &'a Value,
    pub clock: Clock,
    /// How often links have been repeated in the whole topology.
    pub repeats: &'a mut usize,
}

impl Linker<'_> {
    pub fn link(mut self, scope: &Scope) -> Result<()> {
        let declaration = self.declaration;
        declaration.only_fields("field of a link", &[&CHANNEL_FIELDS[..], &OTHER_FIELDS].concat())?;
        self.repeat(declaration.fields_of("each")?, scope)
    }

    fn repeat(&mut self, loops: &[Field], scope: &Scope) -> Result<()> {
        let Some((variable, inner)) = loops.split_first() else { return self.connect(scope) };
        for index in 0..usize::read(&variable.value, Reader::new(scope, self.clock))? {
            *self.repeats += 1;
            ensure!(*self.repeats <= MAX_REPEATS, "links may be repeated {MAX_REPEATS} times at most");
            let mut scope = scope.clone();
            scope.bind(&variable.name, variable.value.with(Kind::Number(Quantity::plain(index as f64))));
            self.repeat(inner, &scope)?;
        }
        Ok(())
    }

    fn connect(&mut self, scope: &Scope) -> Result<()> {
        let reader = Reader::new(scope, self.clock);
        let back = self.declaration.field("back");
        back.map_or(Ok(()), |back| back.only_fields("field of `back`", &CHANNEL_FIELDS))?;
        let forward = read_channel(&[self.declaration], ["from_width", "to_width"], reader)?;
        let layers: Vec<&Value> = back.into_iter().chain([self.declaration]).collect();
        let backward = read_channel(&layers, ["to_width", "from_width"], reader)?;
        let pattern =
            self.declaration.field("pattern").map_or(Ok(Pattern::AllToAll), |value| Pattern::read(value, reader))?;
        let (from, to) = (self.side("from", scope)?, self.side("to", scope)?);
        self.builder.add_link(Link { name: self.name.clone(), forward, backward });
        pattern.wire(&from, &to, |from, to| self.builder.connect(from, to))
    }

    fn side(&self, field: &str, scope: &Scope) -> Result<Vec<Endpoint>> {
        let value = self.declaration.field(field).ok_or_else(|| format!("a link needs `{field}`"))?;
        let mut endpoints = Vec::new();
        for path in value.list().unwrap_or(std::slice::from_ref(value)) {
            let steps = path::parse(path, scope)?;
            self.select(self.members, &steps, &mut endpoints).map_err(|error| error.at(&path.origin))?;
        }
        Ok(endpoints)
    }

    fn select(&self, members: &[Instance], steps: &[Step], endpoints: &mut Vec<Endpoint>) -> Result<()> {
        let [step, rest @ ..] = steps else {
            return Err("this is a group: name a component in it, and its port".into());
        };
        let names = || members.iter().map(|member| &member.name);
        let member = members.iter().find(|member| member.name == step.name);
        let elements = &member.ok_or_else(|| Error::unknown("component", &step.name, names()))?.elements;
        let range = step.elements.clone().unwrap_or(0..usize::MAX);
        let range = range.start..if range.end == usize::MAX { elements.len() } else { range.end };
        let missing = || format!("`{}` has {} elements, so not {range:?}", step.name, elements.len());
        for element in elements.get(range.clone()).ok_or_else(missing)? {
            match element {
                Element::Group(members) => self.select(members, rest, endpoints)?,
                Element::Component(node) => endpoints.push((*node, self.port(*node, &step.name, rest)?)),
            }
        }
        Ok(())
    }

    fn port(&self, node: NodeId, component: &str, steps: &[Step]) -> Result<usize> {
        let ports = self.builder.ports(node);
        let names = || ports.iter().map(|port| port.name);
        let [Step { name, elements: None }] = steps else {
            return Err(format!(
                "expected one of the ports of `{component}`: {}",
                names().collect::<Vec<_>>().join(", ")
            )
            .into());
        };
        names().position(|port| port == name).ok_or_else(|| Error::unknown("port", name, names()))
    }
}

/// One direction of a link. Each field comes from the first of `layers` that has it.
fn read_channel(layers: &[&Value], [sender, receiver]: [&str; 2], reader: Reader) -> Result<Channel> {
    let field = |names: &[&str]| layers.iter().find_map(|layer| names.iter().find_map(|name| layer.field(name)));
    let is_limited = |value: &&Value| !matches!(reader.scope.resolve(value).text(), Ok("Unlimited"));
    let rate = |side: &str| -> Result<Option<f64>> {
        let Some(value) = field(&[side, "width"]).filter(is_limited) else { return Ok(None) };
        match f64::read(value, reader.in_unit("bytes_per_cycle"))? {
            width if width >= 1e-3 => Ok(Some(width * reader.clock.hertz())),
            _ => Err(value.error("a link's width must be at least 0.001 bytes a cycle")),
        }
    };
    let read_credits = |value: &Value| match u16::read(value, reader)? {
        credits @ 1..=OutputState::MAX_CREDITS => Ok(credits),
        _ => {
            Err(value.error(format!("a link's queue needs 1 to {} credits, or `Unlimited`", OutputState::MAX_CREDITS)))
        }
    };
    let read_latency = |value| bindings::duration(value, reader.scope, reader.clock);
    Ok(Channel {
        latency: field(&["latency"]).map_or(Ok(reader.clock.period()), read_latency)?,
        send_rate: rate(sender)?,
        receive_rate: rate(receiver)?,
        credits: match field(&["credits"]) {
            Some(value) => Some(value).filter(is_limited).map(read_credits).transpose()?,
            None => Some(DEFAULT_CREDITS),
        },
    })
}
