//! The way back from a switch to each requester.

use std::collections::VecDeque;

use heddle_engine::{Build, Node, NodeId};
use serde::{Deserialize, Serialize};

use crate::memory::Reply;
use crate::memory::cache::is_cache;

const UNREACHABLE: u16 = u16::MAX;

/// For each component, the first exit on a shortest path to it.
#[derive(Serialize, Deserialize)]
pub(super) struct ReturnRoutes(Box<[u16]>);

fn exits(node: &Node) -> impl Iterator<Item = NodeId> {
    let ports = node.ports().filter(|(port, _)| port.sends.is_some_and(|sent| sent.is::<Reply>()));
    ports.flat_map(|(_, peers)| peers).map(|peer| peer.node)
}

impl ReturnRoutes {
    pub fn new(build: &Build) -> Self {
        let mut table = vec![UNREACHABLE; build.graph.nodes().len()];
        let mut frontier: VecDeque<_> = exits(build.node).zip(0..).collect();
        while let Some((id, exit)) = frontier.pop_front() {
            let node = build.graph.node(id);
            if table[id.index()] == UNREACHABLE && id != build.node.id() {
                table[id.index()] = exit;
                // A cache takes only the replies that are meant for it.
                if !is_cache(node) {
                    frontier.extend(exits(node).map(|next| (next, exit)));
                }
            }
        }
        Self(table.into())
    }

    /// The exit towards `requester`, numbered on from one port to the next.
    #[inline]
    pub fn exit(&self, requester: u16) -> Option<usize> {
        self.0.get(usize::from(requester)).filter(|&&exit| exit != UNREACHABLE).map(|&exit| exit.into())
    }
}
