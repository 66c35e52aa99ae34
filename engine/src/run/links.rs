//! The traffic on links.

use super::crew::Crew;
use crate::port::Wiring;
use crate::{Clock, Graph, Time};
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

fn picoseconds(clock: Clock, cycles: u64) -> u64 {
    let period = clock.period().0;
    cycles / 1000 * period + cycles % 1000 * period / 1000
}

pub(super) fn statistics(graph: &Graph, crew: &Crew) -> Vec<LinkStatistics> {
    let (mut all, mut positions) = (Vec::new(), FxHashMap::default());
    let mut entry_of_channel = Vec::new();
    for (link, backward) in graph.links().iter().flat_map(|link| [(link, false), (link, true)]) {
        entry_of_channel.push(*positions.entry((&link.name, backward)).or_insert_with(|| {
            all.push(LinkStatistics { link: link.name.clone(), backward, ..LinkStatistics::default() });
            all.len() - 1
        }));
    }
    let mut add = |wiring: &Wiring, clock: Clock, sending: bool| {
        let mut previous = None;
        for run in &wiring.0 {
            let position = entry_of_channel[run.channel as usize];
            let is_new_port = u32::from(previous.replace(position) != Some(position));
            let (entry, busy) = (&mut all[position], picoseconds(clock, run.busy_cycles()));
            if sending {
                entry.senders += is_new_port;
                entry.messages += run.traffic.messages;
                entry.bytes += run.traffic.bytes;
                entry.send_picoseconds += busy;
            } else {
                entry.receivers += is_new_port;
                entry.received += run.traffic.messages;
                entry.receive_picoseconds += busy;
                entry.queued_picoseconds += picoseconds(clock, run.traffic.queued_cycles);
            }
        }
    };
    for node in graph.nodes() {
        let ports = &crew.cell(node.id()).ports;
        ports.outputs.iter().for_each(|output| add(&output.wiring, ports.clock, true));
        ports.inputs.iter().for_each(|input| add(&input.wiring, ports.clock, false));
    }
    all.retain(|entry| entry.senders > 0);
    all
}
