//! One component, with the engine's side of its ports.

use super::panics;
use crate::component::AnyComponent;
use crate::context::PortStates;
use crate::port::{Address, InputState, OutputState, Run, Traffic, Wiring};
use crate::statistics::{Harvest, Sums};
use crate::{Build, Connection, Cycle, Graph, JobId, NEVER, Node, NodeId, Report, Result, Services, Time};

#[repr(C)]
pub(super) struct Cell {
    /// The cycle of its next wake-up.
    pub next: Cycle,
    pub ports: PortStates,
    pub component: Box<dyn AnyComponent>,
    pub id: NodeId,
}

impl Cell {
    pub fn new(graph: &Graph, node: &Node, services: &Services) -> Result<Cell> {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (port, peers) in node.ports() {
            inputs.extend(port.receives.map(|message| InputState::new(message.id, wire(graph, node, peers, false))));
            outputs.extend(port.sends.map(|message| OutputState::new(message.id, wire(graph, node, peers, true))));
        }
        let (inputs, outputs) = (inputs.into(), outputs.into());
        let ports = PortStates { timer: NEVER, woken: 0, clock: node.clock(), inputs, outputs };
        Ok(Cell { next: 0, ports, component: build(graph, node, services)?, id: node.id() })
    }

    /// Returns to the state after [`new`](Self::new), but keeps the links' statistics.
    pub fn restart(&mut self, graph: &Graph, services: &Services) -> Result<()> {
        self.component = build(graph, graph.node(self.id), services)?;
        (self.next, self.ports.timer, self.ports.woken) = (0, NEVER, 0);
        self.ports.inputs.iter_mut().for_each(|input| input.restart([0, 0]));
        self.ports.outputs.iter_mut().for_each(OutputState::restart);
        Ok(())
    }

    #[inline]
    pub fn due(&self) -> Time {
        self.ports.clock.time_of(self.next)
    }

    /// What it has counted for one job, or for all.
    pub fn read(&mut self, job: Option<JobId>) -> Sums {
        let mut wanted = Sums::default();
        self.component.statistics(&mut Report::new(
            Harvest::Read(job),
            self.id,
            (self.id, &mut wanted),
            &mut Sums::default(),
        ));
        wanted
    }

    /// The runs of its inputs, then of its outputs.
    pub fn runs_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        let inputs = self.ports.inputs.iter_mut().map(|input| &mut input.wiring);
        inputs.chain(self.ports.outputs.iter_mut().map(|output| &mut output.wiring)).flat_map(|wiring| &mut wiring.0)
    }
}

fn build(graph: &Graph, node: &Node, services: &Services) -> Result<Box<dyn AnyComponent>> {
    panics::catch(|| (node.kind().build)(&Build { graph, node, services })).flatten().map_err(|error| node.blame(error))
}

/// The wiring of the sending or the receiving half of a port.
fn wire(graph: &Graph, node: &Node, peers: &[Connection], sending: bool) -> Wiring {
    let mut wiring = Wiring::default();
    for (peer, connection) in peers.iter().enumerate() {
        let remote = graph.node(connection.node);
        let channel = if sending { graph.outgoing(connection) } else { graph.incoming(connection) };
        let remote_index = match sending {
            true => graph.remote_index(connection, |port| port.receives.is_some()),
            false => graph.remote_index(connection, |port| port.sends.is_some()),
        };
        wiring.push(Run {
            first_peer: peer as u16,
            count: 1,
            address: Address::new(connection.node.index(), remote_index),
            address_step: 0,
            remote_peer: connection.remote_peer() as u16,
            remote_peer_step: 0,
            credits: channel.credits.unwrap_or(0),
            within_window: channel.latency < graph.window(),
            byte_time: Run::byte_time(node.clock(), if sending { channel.send_rate } else { channel.receive_rate }),
            latency: channel.latency,
            remote_clock: remote.clock(),
            channel: connection.channels()[usize::from(!sending)],
            traffic: Traffic::default(),
        });
    }
    wiring
}
