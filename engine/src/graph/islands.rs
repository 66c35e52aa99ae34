//! Finds the islands and the window, from the topology alone.

use super::Graph;
use crate::Time;
use petgraph::unionfind::UnionFind;

/// The ends and the latency of every channel.
fn channels(graph: &Graph) -> impl Iterator<Item = (usize, usize, Time)> {
    graph.nodes.iter().flat_map(move |node| {
        let peers = node.ports().filter(|(port, _)| port.sends.is_some()).flat_map(|(_, peers)| peers);
        peers.map(move |peer| (node.id.index(), peer.node.index(), graph.outgoing(peer).latency))
    })
}

/// Contracts the links shorter than `threshold`. Islands are numbered in the order of their first components.
pub(super) fn assign(graph: &mut Graph, threshold: Time) {
    let mut sets = UnionFind::<usize>::new(graph.nodes.len());
    for (from, to, _) in channels(graph).filter(|channel| channel.2 < threshold) {
        sets.union(from, to);
    }
    let roots = sets.into_labeling();
    let between_islands = channels(graph).filter(|&(from, to, _)| roots[from] != roots[to]);
    graph.window = between_islands.map(|channel| channel.2).fold(graph.epoch, Time::min);
    let mut numbers = vec![None; roots.len()];
    for (node, root) in graph.nodes.iter_mut().zip(roots) {
        node.island = *numbers[root].get_or_insert_with(|| {
            graph.islands += 1;
            graph.islands - 1
        });
    }
}
