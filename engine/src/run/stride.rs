//! Which islands run two windows at a time.
//!
//! Once its neighbours have run the first window of a pair, an island has all its mail for both. So islands that are
//! not neighbours of each other run both at once, and leave the host's cache half as often. No result depends on it.

use crate::Graph;
use crate::port::Stride;

/// The stride of each island.
pub(super) fn assign(graph: &Graph) -> Vec<Stride> {
    let mut strides = vec![Stride::Single; graph.islands()];
    let window = graph.window();
    if graph.epoch() <= window {
        return strides;
    }
    let mut neighbours = vec![Vec::new(); graph.islands()];
    for node in graph.nodes() {
        for peer in node.ports().filter(|(port, _)| port.sends.is_some()).flat_map(|(_, peers)| peers) {
            if (window..window + window).contains(&graph.outgoing(peer).latency) {
                let (from, to) = (node.island(), graph.node(peer.node).island());
                neighbours[from].push(to as u32);
                neighbours[to].push(from as u32);
            }
        }
    }
    // Those with the fewest neighbours stand in the way of the fewest others.
    let mut order: Vec<usize> = (0..graph.islands()).collect();
    order.sort_by_key(|&island| neighbours[island].len());
    for island in order {
        let is_single = |&other: &u32| other as usize != island && strides[other as usize] == Stride::Single;
        if neighbours[island].iter().all(is_single) {
            strides[island] = Stride::Double;
        }
    }
    strides
}
