//! Wires a subject between traffic generators and ideal memories.

use anyhow::{Result, ensure};
use heddle_components::memory::Request;
use heddle_components::sm::WarpScheduler;
use heddle_engine::{ComponentType, Error, Graph, MessageType, Node, PolicyType, PortInfo, SlotKind, Topology};

use crate::options::{GpuOptions, load_topology};

/// The subject that stands for a GPU's whole memory system.
const WHOLE: &str = "memory";
const SM: &str = "Sm";
const OWN_NAMES: [&str; 5] = ["subject", "traffic", "memory", "requests", "misses"];

/// A topology in which generators, or a dispatcher, drive the subject.
pub(super) struct Rig {
    pub title: String,
    topology: Topology,
    /// The arrays of generators.
    generators: Vec<String>,
    /// The user's changes to the generators, without their path.
    changes: Vec<String>,
}

impl Rig {
    pub fn new(subject: &str, gpu: &GpuOptions, sources: usize, sinks: usize) -> Result<Self> {
        let is_own =
            |change: &&String| change.split(['.', '[', '=']).next().is_some_and(|name| OWN_NAMES.contains(&name));
        let (own, others): (Vec<_>, Vec<_>) = gpu.overrides.iter().partition(is_own);
        let mut topology = load_topology(&gpu.gpu, others)?;
        let graph = topology.expand()?;
        let (title, generators) = if subject == WHOLE {
            (format!("The memory system of {}", graph.name()), replace_requesters(&mut topology, &graph)?)
        } else {
            let (title, declaration) = declare(subject, &topology, &graph)?;
            isolate(&mut topology, &declaration)?;
            if declaration.kind == SM {
                surround_sm(&mut topology, &declaration)?;
                (title, Vec::new())
            } else {
                surround(&mut topology, &declaration, sources, sinks)?;
                (title, vec!["traffic".to_owned()])
            }
        };
        let mut changes = Vec::new();
        for change in own {
            match change.strip_prefix("traffic.") {
                Some(change) => changes.push(change.to_owned()),
                None => topology.set(change)?,
            }
        }
        Ok(Self { title, topology, generators, changes })
    }

    pub fn has_generators(&self) -> bool {
        !self.generators.is_empty()
    }

    /// The machine, with `defaults` for its generators.
    pub fn graph(&self, defaults: &[String]) -> Result<Graph> {
        let mut topology = self.topology.clone();
        for (array, change) in self
            .generators
            .iter()
            .flat_map(|array| defaults.iter().chain(&self.changes).map(move |change| (array, change)))
        {
            topology.set(&format!("{array}.{change}"))?;
        }
        Ok(topology.expand()?)
    }
}

fn is_request(message: Option<MessageType>) -> bool {
    message.is_some_and(|message| message.is::<Request>())
}

/// Puts a generator in the place of each SM, and removes what isn't part of the memory system.
fn replace_requesters(topology: &mut Topology, graph: &Graph) -> Result<Vec<String>> {
    let mut generators = Vec::new();
    for array in graph.arrays() {
        let ports = || array.nodes[0].ports().map(|(port, _)| port);
        if ports().any(|port| is_request(port.receives)) {
            continue;
        }
        let requests = ports().any(|port| is_request(port.sends));
        topology.set(&format!("components.{}={}", array.name, if requests { "Traffic" } else { "Remove" }))?;
        generators.extend(requests.then(|| array.name.to_owned()));
        let other_ports = array.nodes.iter().flat_map(|node| node.ports()).filter(|(port, _)| !is_request(port.sends));
        let links: std::collections::BTreeSet<_> =
            other_ports.flat_map(|(_, peers)| peers).map(|peer| &graph.link(peer).name).collect();
        links.into_iter().try_for_each(|link| topology.set(&format!("links.{link}=Remove")))?;
    }
    Ok(generators)
}

/// A title, and the subject as a topology declares it: with the GPU's parameters and clock if the GPU has one.
fn declare(subject: &str, topology: &Topology, graph: &Graph) -> Result<(String, Declaration)> {
    if PolicyType::all().iter().any(|policy| policy.slot == <dyn WarpScheduler>::NAME && policy.name == subject) {
        let (title, mut declaration) = declare(SM, topology, graph)?;
        declaration.changes.push(format!("subject.scheduler={subject}"));
        return Ok((format!("{title}, with {subject}"), declaration));
    }
    let names = |node: &'_ Node| {
        [node.array(), node.array().rsplit('.').next().unwrap_or_default(), node.kind().name].map(String::from)
    };
    if let Some(node) = graph.nodes().iter().find(|node| names(node).iter().any(|name| name == subject)) {
        let changes =
            node.parameter_values().into_iter().map(|field| format!("subject.{}={}", field.name, field.value));
        let declaration =
            Declaration { kind: node.kind().name.into(), hertz: node.clock().hertz(), changes: changes.collect() };
        return Ok((format!("One {} ({}) of {}", node.array(), node.kind().name, graph.name()), declaration));
    }
    let types: Vec<&str> = ComponentType::all().into_iter().map(|kind| kind.name).chain(topology.groups()).collect();
    if !types.contains(&subject) {
        let valid = types.into_iter().chain([WHOLE]).chain(graph.nodes().iter().map(Node::array));
        return Err(Error::unknown("subject", subject, valid).into());
    }
    Ok((
        format!("One {subject}"),
        Declaration { kind: subject.into(), hertz: graph.clocks()[0].1.hertz(), changes: Vec::new() },
    ))
}

struct Declaration {
    kind: String,
    hertz: f64,
    changes: Vec<String>,
}

impl Declaration {
    /// The field that puts a component or a link on the subject's clock.
    fn clock(&self) -> String {
        format!("clock: \"{} Hz\"", self.hertz)
    }
}

/// Leaves only the subject.
fn isolate(topology: &mut Topology, subject: &Declaration) -> Result<()> {
    let clock = subject.clock();
    topology.clear();
    topology.extend("the bench", &format!("(format: 1, components: (subject: {}({clock})))", subject.kind))?;
    Ok(subject.changes.iter().try_for_each(|change| topology.set(change))?)
}

/// Gives an SM a dispatcher and a memory. An epoch of one cycle lets a kernel's end be timed exactly.
fn surround_sm(topology: &mut Topology, subject: &Declaration) -> Result<()> {
    let clock = subject.clock();
    let components = format!("dispatcher: Dispatcher({clock}), memory: IdealMemory(capacity: \"16 GiB\", {clock})");
    let links = r#"blocks: (from: "dispatcher.sms", to: "subject.dispatcher", credits: Unlimited),
        misses: (from: "subject.memory", to: "memory.upstream", credits: 256)"#;
    Ok(topology.extend("the bench", &format!("(format: 1, epoch: 1, components: ({components}), links: ({links}))"))?)
}

/// Puts `sources` generators before the subject, and `sinks` memories behind it.
fn surround(topology: &mut Topology, subject: &Declaration, sources: usize, sinks: usize) -> Result<()> {
    let (clock, open) = (subject.clock(), topology.open_ports()?);
    // Of the ports that may stay open, only those of the usual name are used.
    let side = |carries: fn(&PortInfo) -> bool, usual: &str| -> Vec<String> {
        let ports = open.iter().filter(|(_, port)| carries(port) && (!port.optional || port.name == usual));
        ports.map(|(path, port)| format!("{path}.{}", port.name)).collect()
    };
    let (inputs, outputs) =
        (side(|port| is_request(port.receives), "upstream"), side(|port| is_request(port.sends), "downstream"));
    ensure!(!inputs.is_empty(), "`{}` has no open port that takes memory requests", subject.kind);
    let mut add = |name: &str, component: String, link: &str, ends: String| {
        let link = format!("{link}: ({ends}, credits: 256, {clock})");
        topology.extend("the bench", &format!("(format: 1, components: ({name}: {component}), links: ({link}))"))
    };
    add(
        "traffic",
        format!("Traffic(count: {sources}, {clock})"),
        "requests",
        format!("from: \"traffic.memory\", to: {inputs:?}"),
    )?;
    if !outputs.is_empty() {
        let memory = format!("IdealMemory(count: {sinks}, capacity: \"16 GiB\", {clock})");
        add("memory", memory, "misses", format!("from: {outputs:?}, to: \"memory.upstream\""))?;
    }
    Ok(())
}
