//! A graph in brief: its arrays, and every value that it was made from.

use super::{Channel, Graph, Node};
use crate::config::{Dimension, Quantity};
use crate::{Clock, ParameterInfo, Time};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The components that one declaration made.
#[non_exhaustive]
pub struct Array<'a> {
    /// Their path without indices.
    pub name: &'a str,
    /// The components: at least one.
    pub nodes: Vec<&'a Node>,
}

impl Graph {
    /// The arrays, in the order of their first components.
    #[doc(hidden)]
    pub fn arrays(&self) -> Vec<Array<'_>> {
        let (mut arrays, mut positions) = (Vec::new(), FxHashMap::default());
        for node in &self.nodes {
            let position = *positions.entry(node.array()).or_insert_with(|| {
                arrays.push(Array { name: node.array(), nodes: Vec::new() });
                arrays.len() - 1
            });
            arrays[position].nodes.push(node);
        }
        arrays
    }

    /// Every value in the machine, defaults included, by its path. Comparing two lists shows how two machines differ.
    /// An array has the values of its first component; another that differs adds its own.
    #[doc(hidden)]
    pub fn settings(&self) -> Vec<(String, String)> {
        let mut settings = self.parameters.clone();
        settings.extend(self.clocks.iter().map(|(name, clock)| (format!("clocks.{name}"), frequency(*clock))));
        settings.push(("window".into(), self.show_time(self.window)));
        settings.push(("epoch".into(), self.show_time(self.epoch)));
        let mut add = |path: &str, values: Vec<(String, String)>| {
            settings.extend(values.into_iter().map(|(name, value)| (format!("{path}.{name}"), value)));
        };
        self.section_values().for_each(|(name, fields)| add(name, pairs(fields).collect()));
        for Array { name, nodes } in self.arrays() {
            let common = node_values(nodes[0]);
            add(name, [vec![("count".into(), nodes.len().to_string())], common.clone()].concat());
            for node in nodes.iter().filter(|node| !Arc::ptr_eq(&node.spec.parameters, &nodes[0].spec.parameters)) {
                add(node.path(), node_values(node).into_iter().filter(|value| !common.contains(value)).collect());
            }
        }
        let mut seen = FxHashSet::default();
        for link in self.links.iter().filter(|link| seen.insert(&link.name)) {
            let (forward, backward) = (self.channel_values(&link.forward), self.channel_values(&link.backward));
            let back = backward.into_iter().filter(|value| !forward.contains(value)).collect();
            add(&format!("links.{}", link.name), forward);
            add(&format!("links.{}.back", link.name), back);
        }
        settings
    }

    /// A duration in cycles of the main clock if it is a whole number of them, and else with a unit of time.
    #[doc(hidden)]
    pub fn show_time(&self, time: Time) -> String {
        match self.clocks.first().filter(|(_, clock)| time.0.is_multiple_of(clock.period().0)) {
            Some((_, clock)) => format!("{} cycles", clock.cycle_at(time)),
            None => format!("{} ns", (time.seconds() * 1e12).round() / 1e3),
        }
    }

    fn channel_values(&self, channel: &Channel) -> Vec<(String, String)> {
        let rate = |rate: Option<f64>| rate.map_or("Unlimited".into(), |rate| format!("{:.1} GB/s", rate / 1e9));
        vec![
            ("latency".into(), self.show_time(channel.latency)),
            ("send_width".into(), rate(channel.send_rate)),
            ("receive_width".into(), rate(channel.receive_rate)),
            ("credits".into(), channel.credits.map_or("Unlimited".into(), |credits| credits.to_string())),
        ]
    }
}

fn frequency(clock: Clock) -> String {
    // The period was rounded, so the last digits of the frequency mean nothing.
    let value = format!("{:.4e}", clock.hertz()).parse().unwrap_or(clock.hertz());
    Quantity { value, dimension: Dimension::HERTZ }.to_string()
}

fn pairs(fields: Vec<ParameterInfo>) -> impl Iterator<Item = (String, String)> {
    fields.into_iter().map(|field| (field.name, field.value.trim_matches('"').to_owned()))
}

fn node_values(node: &Node) -> Vec<(String, String)> {
    let own = [("type".into(), node.kind().name.into()), ("clock".into(), frequency(node.clock()))];
    own.into_iter().chain(pairs(node.parameter_values())).collect()
}
