//! The traffic on links.

use super::crew::{Crew, Unread};
use crate::port::{FRACTION_BITS, Traffic};
use crate::{Graph, Link, Time};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The traffic in one direction of a link, over all its connections and all instances of its group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkStatistics {
    /// The link's name.
    pub link: String,
    /// Whether this is the direction from `to` back to `from`.
    pub backward: bool,
    /// Ports that send.
    pub senders: u32,
    /// Ports that receive.
    pub receivers: u32,
    /// Messages sent.
    pub messages: u64,
    /// Their size on the wire.
    pub bytes: u64,
    /// Messages received.
    pub received: u64,
    /// The sum of the senders' busy time, in picoseconds.
    pub send_picoseconds: u64,
    /// The sum of the receivers' busy time, in picoseconds.
    pub receive_picoseconds: u64,
    /// The sum of the time that messages spent queued after they arrived, in picoseconds.
    pub queued_picoseconds: u64,
}

impl LinkStatistics {
    /// The traffic since `earlier`, which is of the same link.
    pub fn since(&self, earlier: &LinkStatistics) -> LinkStatistics {
        LinkStatistics {
            messages: self.messages - earlier.messages,
            bytes: self.bytes - earlier.bytes,
            received: self.received - earlier.received,
            send_picoseconds: self.send_picoseconds - earlier.send_picoseconds,
            receive_picoseconds: self.receive_picoseconds - earlier.receive_picoseconds,
            queued_picoseconds: self.queued_picoseconds - earlier.queued_picoseconds,
            ..self.clone()
        }
    }

    /// The share of `elapsed` for which the mean port of the busier side was busy.
    pub fn utilisation(&self, elapsed: Time) -> f64 {
        let share = |busy: u64, ports: u32| busy as f64 * 1e3 / (elapsed.0.max(1) as f64 * f64::from(ports.max(1)));
        share(self.send_picoseconds, self.senders).max(share(self.receive_picoseconds, self.receivers))
    }
}

/// What the ports on one side of a link have carried. Times keep their fractions until all ports are summed.
#[derive(Clone, Copy, Default)]
struct Side {
    ports: u32,
    messages: u64,
    bytes: u64,
    /// In femtoseconds, with the fraction bits of a port.
    busy: u128,
    queued_femtoseconds: u128,
}

impl Side {
    fn busy_picoseconds(&self) -> u64 {
        ((self.busy >> FRACTION_BITS) / 1000) as u64
    }
}

/// Keeps the sums of all links up to date, from the ports of the components that have run.
pub(super) struct LinkMeter {
    names: Vec<String>,
    /// For each name: forward senders and receivers, then backward senders and receivers.
    sides: Vec<Side>,
    /// For each run of each component: its side, and the traffic that is in that side's sums.
    counted: Vec<(usize, Traffic)>,
    /// Where each component's runs start in `counted`.
    starts: Vec<usize>,
}

impl LinkMeter {
    pub fn new(graph: &Graph, crew: &Crew) -> LinkMeter {
        let (mut names, mut positions) = (Vec::new(), FxHashMap::default());
        let position_of = |link: &Link| {
            *positions.entry(link.name.clone()).or_insert_with(|| {
                names.push(link.name.clone());
                names.len() - 1
            })
        };
        let name_of_link: Vec<_> = graph.links().iter().map(position_of).collect();
        let (mut sides, mut counted, mut starts) = (vec![Side::default(); 4 * names.len()], Vec::new(), Vec::new());
        for node in graph.nodes() {
            starts.push(counted.len());
            let ports = &crew.cell(node.id()).ports;
            let inputs = ports.inputs.iter().map(|input| (&input.wiring, true));
            for (wiring, receiving) in inputs.chain(ports.outputs.iter().map(|output| (&output.wiring, false))) {
                let mut previous = None;
                for channel in wiring.0.iter().map(|run| run.channel as usize) {
                    let side = 4 * name_of_link[channel / 2] + 2 * (channel % 2) + usize::from(receiving);
                    sides[side].ports += u32::from(previous.replace(side) != Some(side));
                    counted.push((side, Traffic::default()));
                }
            }
        }
        LinkMeter { names, sides, counted, starts }
    }

    pub fn statistics(&mut self, crew: &mut Crew) -> Vec<LinkStatistics> {
        for node in crew.take_unread(Unread::Traffic) {
            let (cell, start) = (crew.cell_mut(node), self.starts[node.index()]);
            let (period, mut counted) = (u128::from(cell.ports.clock.period().0), self.counted[start..].iter_mut());
            cell.runs_mut().for_each(|run| {
                let Some((side, before)) = counted.next() else { return };
                let (side, before) = (&mut self.sides[*side], std::mem::replace(before, run.traffic));
                let bytes = run.traffic.bytes - before.bytes;
                side.messages += run.traffic.messages - before.messages;
                side.bytes += bytes;
                side.busy += u128::from(bytes) * u128::from(run.byte_time) * period;
                side.queued_femtoseconds += u128::from(run.traffic.queued_cycles - before.queued_cycles) * period;
            });
        }
        let directions = self.names.iter().flat_map(|name| [(name, false), (name, true)]);
        let used = directions.zip(self.sides.as_chunks().0).filter(|(_, [sent, _])| sent.ports > 0);
        used.map(|((name, backward), [sent, received])| LinkStatistics {
            link: name.clone(),
            backward,
            senders: sent.ports,
            receivers: received.ports,
            messages: sent.messages,
            bytes: sent.bytes,
            received: received.messages,
            send_picoseconds: sent.busy_picoseconds(),
            receive_picoseconds: received.busy_picoseconds(),
            queued_picoseconds: (received.queued_femtoseconds / 1000) as u64,
        })
        .collect()
    }
}
