//! CUDA graphs: commands and the edges between them, built node by node or captured from streams.

mod capture;
mod conditional;
mod executable;
mod memory;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub(crate) use capture::{CaptureMode, Frontier};
pub(crate) use conditional::{Branch, Control};
pub(crate) use executable::{Executable, ExecutableId, Plan};
pub(crate) use memory::GraphAllocation;

use crate::driver::{Command, HostFunction, State};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource, Table};

pub(crate) type GraphId = Handle<Graph>;
pub(crate) type NodeId = Handle<Node>;
pub(crate) type UserObjectId = Handle<UserObject>;

/// Every graph of a process, and all that belongs to them.
#[derive(Default)]
pub(crate) struct Graphs {
    pub graphs: Table<Graph>,
    pub nodes: Table<Node>,
    pub executables: Table<Executable>,
    pub user_objects: Table<UserObject>,
    pub memory: memory::GraphMemory,
    captures: BTreeMap<GraphId, capture::Capture>,
}

#[derive(Default)]
pub(crate) struct Graph {
    /// In order of creation.
    pub nodes: Vec<NodeId>,
    /// One for each reference that it holds to a user object.
    pub resources: Vec<Arc<Finalizer>>,
    conditions: Vec<conditional::Condition>,
}

pub(crate) struct Node {
    pub graph: GraphId,
    pub command: Command,
    pub dependencies: Vec<NodeId>,
    /// The addresses of a kernel's arguments, once the program has asked for them.
    pub argument_addresses: Vec<usize>,
    cloned_from: NodeId,
}

/// A resource of the program's whose life is tied to graphs.
pub(crate) struct UserObject {
    pub finalizer: Weak<Finalizer>,
    /// Those that the program holds.
    pub references: Vec<Arc<Finalizer>>,
}

/// Calls the program's destructor when the last reference goes.
pub(crate) struct Finalizer(pub HostFunction);

impl Drop for Finalizer {
    fn drop(&mut self) {
        (self.0.call)(Ok(()));
    }
}

impl Resource for Graph {
    const KIND: Kind = Kind::Graph;
    const INVALID: Code = Code::InvalidValue;
}

impl Resource for Node {
    const KIND: Kind = Kind::Node;
    const INVALID: Code = Code::InvalidValue;
}

impl Resource for UserObject {
    const KIND: Kind = Kind::UserObject;
    const INVALID: Code = Code::InvalidValue;
}

impl Graphs {
    pub(crate) fn create(&mut self) -> GraphId {
        self.graphs.insert(Graph::default())
    }

    /// Adds a node. A child graph becomes the node's own.
    pub(crate) fn add_node(&mut self, graph: GraphId, dependencies: Vec<NodeId>, command: Command) -> Result<NodeId> {
        require(self.graphs.contains(graph))?;
        for (index, dependency) in dependencies.iter().enumerate() {
            require(self.nodes.get(*dependency)?.graph == graph && !dependencies[..index].contains(dependency))?;
        }
        let node = Node { graph, command, dependencies, argument_addresses: Vec::new(), cloned_from: NodeId::NULL };
        let node = self.nodes.insert(node);
        self.graphs.get_mut(graph)?.nodes.push(node);
        Ok(node)
    }

    pub(crate) fn add_edge(&mut self, graph: GraphId, from: NodeId, to: NodeId) -> Result {
        require(from != to && self.nodes.get(from)?.graph == graph)?;
        let node = self.nodes.get_mut(to)?;
        require(node.graph == graph && !node.dependencies.contains(&from))?;
        node.dependencies.push(from);
        Ok(())
    }

    pub(crate) fn remove_edge(&mut self, graph: GraphId, from: NodeId, to: NodeId) -> Result {
        let node = self.nodes.get_mut(to)?;
        require(node.graph == graph && node.dependencies.contains(&from))?;
        node.dependencies.retain(|&dependency| dependency != from);
        Ok(())
    }

    /// Every edge of a graph, as (from, to).
    pub(crate) fn edges(&self, graph: GraphId) -> Result<Vec<(NodeId, NodeId)>> {
        let mut edges = Vec::new();
        for &to in &self.graphs.get(graph)?.nodes {
            edges.extend(self.nodes.get(to)?.dependencies.iter().map(|&from| (from, to)));
        }
        Ok(edges)
    }

    pub(crate) fn roots(&self, graph: GraphId) -> Result<Vec<NodeId>> {
        let is_root = |&node: &NodeId| self.nodes.get(node).is_ok_and(|node| node.dependencies.is_empty());
        Ok(self.graphs.get(graph)?.nodes.iter().copied().filter(is_root).collect())
    }

    pub(crate) fn dependents(&self, node: NodeId) -> Result<Vec<NodeId>> {
        let edges = self.edges(self.nodes.get(node)?.graph)?;
        Ok(edges.into_iter().filter(|&(from, _)| from == node).map(|(_, to)| to).collect())
    }

    /// Changes what a node does, but not its type.
    pub(crate) fn set_command(&mut self, node: NodeId, command: Command) -> Result {
        let node = self.nodes.get_mut(node)?;
        require(node.command.node_type() == command.node_type())?;
        std::mem::replace(&mut node.command, command).graphs().iter().try_for_each(|&replaced| self.destroy(replaced))
    }

    /// Refuses to copy or cut a graph that allocates, frees or branches: its addresses are its own, and fixed.
    fn require_no_addresses(&self, graph: GraphId) -> Result {
        let has_address = |&node: &NodeId| {
            self.nodes
                .get(node)
                .is_ok_and(|node| matches!(node.command, Command::Allocate(_) | Command::Free(_) | Command::Branch(_)))
        };
        Code::NotSupported.unless(!self.graphs.get(graph)?.nodes.iter().any(has_address))
    }

    pub(crate) fn duplicate(&mut self, original: GraphId) -> Result<GraphId> {
        self.require_no_addresses(original)?;
        let Graph { nodes, resources, .. } = self.graphs.get(original)?;
        let (nodes, resources) = (nodes.clone(), resources.clone());
        let clone = self.graphs.insert(Graph { resources, ..Graph::default() });
        let mut twins = BTreeMap::new();
        for node in nodes {
            let command = match self.nodes.get(node)?.command.clone() {
                Command::Child(child) => Command::Child(self.duplicate(child)?),
                command => command,
            };
            let twin = self.add_node(clone, Vec::new(), command)?;
            self.nodes.get_mut(twin)?.cloned_from = node;
            twins.insert(node, twin);
        }
        for (from, to) in self.edges(original)? {
            self.add_edge(clone, twins[&from], twins[&to])?;
        }
        Ok(clone)
    }

    pub(crate) fn find_in_clone(&self, original: NodeId, clone: GraphId) -> Result<NodeId> {
        let is_twin = |&node: &NodeId| self.nodes.get(node).is_ok_and(|node| node.cloned_from == original);
        self.graphs.get(clone)?.nodes.iter().copied().find(is_twin).ok_or_else(|| Code::InvalidValue.into())
    }

    pub(crate) fn destroy_node(&mut self, node: NodeId) -> Result {
        let graph = self.nodes.get(node)?.graph;
        self.require_no_addresses(graph)?;
        for dependent in self.dependents(node)? {
            self.remove_edge(graph, node, dependent)?;
        }
        self.graphs.get_mut(graph)?.nodes.retain(|&other| other != node);
        self.forget_node(node)
    }

    pub(crate) fn destroy(&mut self, graph: GraphId) -> Result {
        Code::IllegalState.unless(!self.captures.contains_key(&graph))?;
        self.graphs.remove(graph)?.nodes.into_iter().try_for_each(|node| self.forget_node(node))
    }

    fn forget_node(&mut self, node: NodeId) -> Result {
        self.nodes.remove(node)?.command.graphs().iter().try_for_each(|&owned| self.destroy(owned))
    }
}

impl Command {
    /// The graphs inside it.
    fn graphs(&self) -> &[GraphId] {
        match self {
            Self::Child(child) => std::slice::from_ref(child),
            Self::Branch(branch) => &branch.bodies,
            _ => &[],
        }
    }

    /// Its `CUgraphNodeType`.
    pub(crate) fn node_type(&self) -> u32 {
        match self {
            Self::Kernel(_) => 0,
            Self::Copy(_) => 1,
            Self::Fill(_) => 2,
            Self::Host(_) => 3,
            Self::Child(_) => 4,
            Self::Empty => 5,
            Self::AwaitEvent(_) => 6,
            Self::RecordEvent(_) => 7,
            Self::Allocate(_) => 10,
            Self::Free(_) => 11,
            Self::AwaitValue(_) => 12,
            Self::Branch(_) => 13,
        }
    }
}

impl State {
    /// Checks a command for a node now, so that its mistakes don't wait for a launch.
    pub(crate) fn check_command(&self, command: &Command) -> Result {
        match command {
            Command::Copy(request) => self.resolve_copy(request).map(drop),
            Command::Fill(request) => self.resolve_fill(request).map(drop),
            Command::AwaitEvent(event) | Command::RecordEvent(event) => require(self.events.contains(*event)),
            Command::Free(address) => require(self.is_graph_allocation(*address)),
            _ => Ok(()),
        }
    }
}
