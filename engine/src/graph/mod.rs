//! A topology, expanded: every component and every connection.

mod builder;
mod islands;
mod settings;

pub(crate) use builder::{GraphBuilder, MAX_COMPONENTS, NodeSpec};
pub use settings::Array;

use crate::component::AnyParameters;
use crate::{Clock, Component, ComponentType, Error, ParameterInfo, Peer, PortInfo, Time};
use serde::{Deserialize, Serialize};
use std::any::{Any, TypeId};
use std::sync::Arc;

/// A component's position in the graph, which follows the order of the topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The id as an index.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One component of the machine.
pub struct Node {
    id: NodeId,
    ordinal: usize,
    island: usize,
    spec: NodeSpec,
    /// For each port, its peers.
    connections: Vec<Vec<Connection>>,
}

impl Node {
    /// Its id.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// Its path, such as `die[1].sm[3]`.
    pub fn path(&self) -> &str {
        &self.spec.path
    }

    /// Its path without indices, such as `die.sm`.
    #[doc(hidden)]
    pub fn array(&self) -> &str {
        &self.spec.array
    }

    /// How many components before it have the same [`array`](Self::array).
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its type.
    pub fn kind(&self) -> &'static ComponentType {
        self.spec.kind
    }

    /// Whether it is a `C`.
    pub fn is<C: Component>(&self) -> bool {
        self.spec.kind.id == TypeId::of::<C>()
    }

    /// Its clock.
    pub fn clock(&self) -> Clock {
        self.spec.clock
    }

    /// Its island: components joined by short links, which one thread runs in step.
    #[doc(hidden)]
    pub fn island(&self) -> usize {
        self.island
    }

    /// Its parameters, if they are a `P`.
    pub fn parameters<P: Any>(&self) -> Option<&P> {
        (&*self.spec.parameters as &dyn Any).downcast_ref()
    }

    /// Its parameters, as a topology would write them.
    #[doc(hidden)]
    pub fn parameter_values(&self) -> Vec<ParameterInfo> {
        self.spec.parameters.list()
    }

    /// Each of its ports, with that port's peers in the order of their numbers.
    pub fn ports(&self) -> impl Iterator<Item = (&PortInfo, &[Connection])> {
        self.spec.ports.iter().zip(self.connections.iter().map(Vec::as_slice))
    }

    /// The peers of the port called `port`, in the order of their numbers.
    pub fn peers(&self, port: &str) -> &[Connection] {
        self.ports().find(|(info, _)| info.name == port).map_or(&[], |(_, peers)| peers)
    }

    /// Makes `error` name this component, and point at its declaration.
    pub fn blame(&self, error: impl Into<Error>) -> Error {
        let error = error.into().about_component(format_args!("{} ({})", self.path(), self.kind().name));
        match &self.spec.origin {
            Some(origin) => error.at(origin),
            None => error,
        }
    }
}

/// One peer of a port.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    /// The component at the far end.
    pub node: NodeId,
    port: u8,
    /// Whether the near end is the link's `from`.
    forward: bool,
    peer: u16,
    link: u32,
}

impl Connection {
    /// Whether the near end is on the link's `from` side.
    pub fn is_forward(&self) -> bool {
        self.forward
    }

    /// The numbers of the channels to and from the far end: the link's position twice, plus one for backward.
    pub(crate) fn channels(&self) -> [u32; 2] {
        [2 * self.link + u32::from(!self.forward), 2 * self.link + u32::from(self.forward)]
    }

    /// The number by which the far end knows the near one.
    pub fn remote_peer(&self) -> Peer {
        self.peer.into()
    }
}

/// One direction of a link.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Channel {
    /// From a message's departure to its arrival, and from its receipt to its credit's return.
    pub latency: Time,
    /// Bytes a second at which a sender's port emits, if limited.
    pub send_rate: Option<f64>,
    /// Bytes a second at which a receiver's port takes in, if limited.
    pub receive_rate: Option<f64>,
    /// Unreceived messages that each sender may have at each receiver, if limited.
    pub credits: Option<u16>,
}

/// One entry of a topology's `links`: many connections with the same properties.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Link {
    /// Its name, with the path of its group.
    pub name: String,
    /// The direction from `from` to `to`.
    pub forward: Channel,
    /// The direction back, which only duplex ports use.
    pub backward: Channel,
}

/// The machine that a topology describes, checked.
pub struct Graph {
    pub(crate) name: String,
    pub(crate) description: String,
    nodes: Vec<Node>,
    links: Vec<Link>,
    pub(crate) clocks: Vec<(String, Clock)>,
    pub(crate) parameters: Vec<(String, String)>,
    pub(crate) sections: Vec<(&'static str, Arc<dyn AnyParameters>)>,
    islands: usize,
    window: Time,
    epoch: Time,
}

impl Graph {
    /// The topology's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the topology says of itself.
    #[doc(hidden)]
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Every component, in the order of their ids.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The component with this id.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// The component at `path`.
    pub fn find(&self, path: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.path() == path)
    }

    /// Every component of type `C`.
    pub fn nodes_of<C: Component>(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is::<C>())
    }

    /// The port at the far end of `connection`.
    pub fn remote_port(&self, connection: &Connection) -> &PortInfo {
        &self.node(connection.node).spec.ports[usize::from(connection.port)]
    }

    /// Every link. One that is declared in a group appears once for each instance of the group, under one name.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// The link that made `connection`.
    pub fn link(&self, connection: &Connection) -> &Link {
        &self.links[connection.link as usize]
    }

    /// The channel that carries messages to the far end of `connection`.
    pub fn outgoing(&self, connection: &Connection) -> &Channel {
        let link = self.link(connection);
        if connection.forward { &link.forward } else { &link.backward }
    }

    /// The channel that carries messages from the far end of `connection`.
    pub fn incoming(&self, connection: &Connection) -> &Channel {
        self.outgoing(&Connection { forward: !connection.forward, ..*connection })
    }

    /// The clocks, by name. The first is the main one.
    #[doc(hidden)]
    pub fn clocks(&self) -> &[(String, Clock)] {
        &self.clocks
    }

    /// The topology's own parameters, by name, with their values.
    pub fn parameters(&self) -> &[(String, String)] {
        &self.parameters
    }

    /// The registered section that is a `P`, with its defaults if the topology leaves it out.
    pub fn section<P: Any>(&self) -> Option<&P> {
        self.sections.iter().find_map(|(_, section)| (&**section as &dyn Any).downcast_ref())
    }

    /// The name and the fields of each section.
    #[doc(hidden)]
    pub fn section_values(&self) -> impl Iterator<Item = (&'static str, Vec<ParameterInfo>)> {
        self.sections.iter().map(|(name, section)| (*name, section.list()))
    }

    /// How many islands there are.
    #[doc(hidden)]
    pub fn islands(&self) -> usize {
        self.islands
    }

    /// How long islands run apart: the shortest link between two of them, or the epoch.
    pub fn window(&self) -> Time {
        self.window
    }

    /// How often the [`EpochHook`](crate::EpochHook) runs.
    pub fn epoch(&self) -> Time {
        self.epoch
    }

    /// The far end's position among its component's inputs or outputs.
    pub(crate) fn remote_index(&self, connection: &Connection, has_half: fn(&PortInfo) -> bool) -> usize {
        self.node(connection.node).spec.ports[..usize::from(connection.port)]
            .iter()
            .filter(|port| has_half(port))
            .count()
    }
}
