//! Says who waits for what.

use super::crew::Crew;
use crate::{Connection, Error, Graph, Time};

const MAX_LINES: usize = 24;

pub(super) fn waits(graph: &Graph, crew: &Crew) -> Vec<String> {
    let far_end = |peer: &Connection| format!("{}.{}", graph.node(peer.node).path(), graph.remote_port(peer).name);
    let (mut queues, mut senders, mut components) = (Vec::new(), Vec::new(), Vec::new());
    for node in graph.nodes() {
        let (cell, path) = (crew.cell(node.id()), node.path());
        for ((port, peers), input) in node.ports().filter(|(port, _)| port.receives.is_some()).zip(&cell.ports.inputs) {
            if let Some(first) = input.waiting().first() {
                let (count, sender) = (input.waiting().len(), far_end(&peers[usize::from(first.peer)]));
                queues.push(format!("{path}.{} has not received {count} queued, the first from {sender}", port.name));
            }
        }
        for ((port, peers), output) in node.ports().filter(|(port, _)| port.sends.is_some()).zip(&cell.ports.outputs) {
            let blocked = |peer: usize| format!("{path}.{} waits for room at {}", port.name, far_end(&peers[peer]));
            senders.extend(output.wanted_peers().map(blocked));
        }
        components.extend(cell.component.waiting_for().map(|what| format!("{path} waits for {what}")));
    }
    // A queue that nobody empties is the likeliest cause, and the rest are its victims.
    [queues, senders, components].concat()
}

pub(super) fn report(graph: &Graph, crew: &Crew, now: Time) -> Option<Error> {
    let mut lines = waits(graph, crew);
    if lines.is_empty() {
        return None;
    }
    if lines.len() > MAX_LINES {
        let hidden = lines.drain(MAX_LINES / 2..lines.len() - MAX_LINES / 2).count();
        lines.insert(MAX_LINES / 2, format!("({hidden} more)"));
    }
    let cycle = graph.clocks().first().map_or(0, |(_, clock)| clock.cycle_at(now));
    let heading = format!("a deadlock or a lost message: nothing happens after cycle {cycle}, yet");
    Some(Error::new(format!("{heading}\n  {}", lines.join("\n  "))))
}
