//! Saves and restores a simulation between runs, when all mail is in its queues.

use super::cell::Cell;
use super::conductor::Conductor;
use crate::port::{Address, Envelope, Flow, Traffic};
use crate::{Cycle, Node, Result, Statistics, Time, ensure};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    origin: Time,
    now: Time,
    next_events: [Time; 2],
    cells: Vec<SavedCell>,
    totals: Vec<Statistics>,
}

#[derive(Serialize, Deserialize)]
struct SavedCell {
    /// The component's path and type.
    identity: String,
    component: Vec<u8>,
    next: Cycle,
    timer: Cycle,
    woken: Cycle,
    inputs: Vec<SavedInput>,
    outputs: Vec<Flow>,
    traffic: Vec<Traffic>,
}

#[derive(Serialize, Deserialize)]
struct SavedInput {
    timing: [u64; 2],
    messages: Vec<SavedMessage>,
}

#[derive(Serialize, Deserialize)]
struct SavedMessage {
    arrival: Cycle,
    peer: u16,
    bytes: u16,
    payload: Vec<u8>,
}

fn identity(node: &Node) -> String {
    format!("{} ({})", node.path(), node.kind().name)
}

pub(super) fn save(conductor: &Conductor, totals: Vec<Statistics>) -> Result<Vec<u8>> {
    let Conductor { graph, crew, origin, now, .. } = conductor;
    let cells =
        graph.nodes().iter().map(|node| save_cell(node, crew.cell(node.id())).map_err(|error| node.blame(error)));
    let cells = cells.collect::<Result<_>>()?;
    let saved = Saved { origin: *origin, now: *now, next_events: crew.next_events, cells, totals };
    Ok(postcard::to_stdvec(&(FORMAT, saved))?)
}

fn save_cell(node: &Node, cell: &Cell) -> Result<SavedCell> {
    let ports = &cell.ports;
    let mut inputs = Vec::new();
    for (input, message) in ports.inputs.iter().zip(node.ports().filter_map(|(port, _)| port.receives)) {
        let save = |(&Envelope { arrival, peer, bytes, .. }, payload)| SavedMessage { arrival, peer, bytes, payload };
        let messages = input.waiting().iter().zip(input.save_payloads(message)?).map(save).collect();
        inputs.push(SavedInput { timing: input.timing(), messages });
    }
    let wirings =
        ports.inputs.iter().map(|input| &input.wiring).chain(ports.outputs.iter().map(|output| &output.wiring));
    Ok(SavedCell {
        identity: identity(node),
        component: cell.component.save()?,
        next: cell.next,
        timer: ports.timer,
        woken: ports.woken,
        inputs,
        outputs: ports.outputs.iter().map(|output| output.flow.clone()).collect(),
        traffic: wirings.flat_map(|wiring| &wiring.0).map(|run| run.traffic).collect(),
    })
}

/// Returns each component's totals.
pub(super) fn restore(conductor: &mut Conductor, state: &[u8]) -> Result<Vec<Statistics>> {
    let (format, state) = postcard::take_from_bytes::<u32>(state)?;
    ensure!(format == FORMAT, "the saved simulation has format {format}, and this version reads {FORMAT}");
    let saved: Saved = postcard::from_bytes(state)?;
    let (had, has) = (saved.cells.len(), conductor.graph.nodes().len());
    ensure!(had == has && saved.totals.len() == has, "the saved machine has {had} components, and this one {has}");
    for (node, saved) in conductor.graph.nodes().iter().zip(saved.cells) {
        restore_cell(node, conductor.crew.cell_mut(node.id()), saved).map_err(|error| error.about(identity(node)))?;
    }
    conductor.crew.reschedule(saved.next_events);
    (conductor.origin, conductor.now, conductor.failure) = (saved.origin, saved.now, None);
    Ok(saved.totals)
}

fn restore_cell(node: &Node, cell: &mut Cell, saved: SavedCell) -> Result<()> {
    ensure!(saved.identity == identity(node), "the saved machine has {} in its place", saved.identity);
    let shape = (cell.ports.inputs.len(), cell.ports.outputs.len(), cell.runs_mut().count());
    let same_shape = shape == (saved.inputs.len(), saved.outputs.len(), saved.traffic.len());
    let same_peers = cell.ports.outputs.iter_mut().zip(saved.outputs).all(|(output, flow)| output.restore(flow));
    ensure!(same_shape && same_peers, "it was saved with other links");
    cell.component.restore(&saved.component)?;
    (cell.next, cell.ports.timer, cell.ports.woken) = (saved.next, saved.timer, saved.woken);
    cell.runs_mut().zip(saved.traffic).for_each(|(run, traffic)| run.traffic = traffic);
    let inputs = cell.ports.inputs.iter_mut().zip(node.ports().filter_map(|(port, _)| port.receives));
    for (index, ((input, message), saved)) in inputs.zip(saved.inputs).enumerate() {
        input.restart(saved.timing);
        for SavedMessage { arrival, peer, bytes, payload } in saved.messages {
            ensure!(usize::from(peer) < input.wiring.peers(), "it was saved with other links");
            let to = Address::new(node.id().index(), index);
            input.deliver([&Envelope { arrival, to, peer, bytes, payload: (message.restore)(&payload)? }].into_iter());
        }
    }
    Ok(())
}
