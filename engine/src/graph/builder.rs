//! Assembles and checks a graph.

use super::{Connection, Graph, Link, Node, NodeId, islands};
use crate::component::AnyParameters;
use crate::error::Origin;
use crate::port::Address;
use crate::{Clock, ComponentType, PortInfo, Result, Time, ensure};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub(crate) const MAX_COMPONENTS: usize = 100_000;
const MAX_CONNECTIONS: usize = 10_000_000;
const MAX_PEERS: usize = u16::MAX as usize;

/// All that is declared of a component.
#[derive(Clone)]
pub(crate) struct NodeSpec {
    pub path: String,
    pub array: Arc<str>,
    pub kind: &'static ComponentType,
    pub ports: Arc<[PortInfo]>,
    pub parameters: Arc<dyn AnyParameters>,
    pub clock: Clock,
    pub origin: Option<Origin>,
}

#[derive(Default)]
pub(crate) struct GraphBuilder {
    nodes: Vec<Node>,
    links: Vec<Link>,
    connections: usize,
    array_sizes: FxHashMap<Arc<str>, usize>,
}

impl GraphBuilder {
    pub fn add_node(&mut self, spec: NodeSpec) -> Result<NodeId> {
        ensure!(self.nodes.len() < MAX_COMPONENTS, "a topology may have {MAX_COMPONENTS} components at most");
        ensure!(spec.ports.len() <= Address::MAX_PORTS, "a component may have {} ports at most", Address::MAX_PORTS);
        let id = NodeId(self.nodes.len() as u32);
        let size = self.array_sizes.entry(spec.array.clone()).or_default();
        self.nodes.push(Node { id, ordinal: *size, island: 0, connections: vec![Vec::new(); spec.ports.len()], spec });
        *size += 1;
        Ok(id)
    }

    pub fn ports(&self, node: NodeId) -> &[PortInfo] {
        &self.nodes[node.index()].spec.ports
    }

    /// Starts a link, to which the following connections belong.
    pub fn add_link(&mut self, link: Link) {
        self.links.push(link);
    }

    /// Joins two ports, each given by its component and its position there.
    pub fn connect(&mut self, from: (NodeId, usize), to: (NodeId, usize)) -> Result<()> {
        let [(source, sending), (target, receiving)] = [from, to].map(|(node, port)| {
            let node = &self.nodes[node.index()];
            (node, &node.spec.ports[port])
        });
        let name = |node: &Node, port: &PortInfo| format!("`{}.{}`", node.path(), port.name);
        ensure!(
            sending.sends.is_some() && sending.sends == receiving.receives && sending.receives == receiving.sends,
            "can't link from {} ({}) to {} ({})",
            name(source, sending),
            sending.signature(),
            name(target, receiving),
            receiving.signature()
        );
        ensure!(from != to, "{} can't be linked to itself", name(source, sending));
        let (at_source, at_target) = (source.connections[from.1].len(), target.connections[to.1].len());
        ensure!(at_source.max(at_target) < MAX_PEERS, "a port may have {MAX_PEERS} peers at most");
        ensure!(self.connections < MAX_CONNECTIONS, "a topology may have {MAX_CONNECTIONS} connections at most");
        self.connections += 1;
        let link = self.links.len() as u32 - 1;
        for (near, far, peer, forward) in [(from, to, at_target, true), (to, from, at_source, false)] {
            let connection = Connection { node: far.0, port: far.1 as u8, forward, peer: peer as u16, link };
            self.nodes[near.0.index()].connections[near.1].push(connection);
        }
        Ok(())
    }

    /// Joins components with links shorter than `threshold` into islands.
    pub fn finish(self, clocks: Vec<(String, Clock)>, threshold: Time, epoch: Time) -> Graph {
        let mut graph = Graph {
            name: String::new(),
            description: String::new(),
            nodes: self.nodes,
            links: self.links,
            clocks,
            parameters: Vec::new(),
            sections: Vec::new(),
            islands: 0,
            window: epoch,
            epoch,
        };
        islands::assign(&mut graph, threshold);
        graph
    }
}

impl Graph {
    pub(crate) fn open_ports(&self) -> impl Iterator<Item = (&Node, &PortInfo)> {
        self.nodes.iter().flat_map(|node| node.ports().filter(|port| port.1.is_empty()).map(move |port| (node, port.0)))
    }

    /// Refuses a port that is left open and may not be.
    pub(crate) fn check_linked(&self) -> Result<()> {
        match self.open_ports().find(|(_, port)| !port.optional) {
            Some((node, port)) => Err(node.blame(format!("port `{}` ({}) is not linked", port.name, port.signature()))),
            None => Ok(()),
        }
    }
}
