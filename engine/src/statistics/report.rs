//! Gathers counters from components. They are summed in their own structs, and get names only when they are read.

use super::named::same_text;
use super::{Counters, Group, JobId, PerJob, Statistics};
use crate::{Graph, Node, NodeId};
use std::any::{Any, type_name};

/// Which jobs' counters are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Harvest<'a> {
    /// Copies one job's, or every job's.
    Read(Option<JobId>),
    /// Copies those of `job`, then moves all but the `live` jobs' to the component's totals.
    Take { job: Option<JobId>, live: &'a [JobId] },
}

/// Collects a component's counters.
pub struct Report<'a> {
    harvest: Harvest<'a>,
    node: NodeId,
    /// Where the wanted counters go. Those of one owner are summed.
    wanted: (NodeId, &'a mut Sums),
    totals: &'a mut Sums,
    /// Whether the component still has counters of some job.
    pub(crate) any_left: bool,
}

impl<'a> Report<'a> {
    pub(crate) fn new(
        harvest: Harvest<'a>,
        node: NodeId,
        wanted: (NodeId, &'a mut Sums),
        totals: &'a mut Sums,
    ) -> Self {
        Report { harvest, node, wanted, totals, any_left: false }
    }

    /// Reports `counters` under the name `part`, which is empty for the component's own.
    pub fn add<C: Counters>(&mut self, part: &'static str, counters: &mut PerJob<C>) {
        let Report { harvest, node, wanted: (owner, wanted), totals, any_left } = self;
        let is_wanted = |job| match *harvest {
            Harvest::Read(wanted) => wanted.is_none_or(|wanted| wanted == job),
            Harvest::Take { job: wanted, .. } => wanted == Some(job),
        };
        for (_, counted) in counters.iter().filter(|(job, _)| is_wanted(*job)) {
            match wanted.find::<C>(*owner, part) {
                Some(sum) => sum.accumulate(counted),
                None => {
                    let mut sum = C::default();
                    sum.accumulate(counted);
                    wanted.push(*owner, *node, part, sum);
                }
            }
        }
        if let Harvest::Take { live, .. } = harvest {
            counters.retire(live, |counted| match totals.find::<C>(*node, part) {
                Some(sum) => sum.accumulate(&counted),
                None => totals.push(*node, *node, part, counted),
            });
        }
        *any_left |= counters.iter().next().is_some();
    }
}

/// Structs of counters, one for each owner, part and type.
#[derive(Default)]
pub(crate) struct Sums {
    /// What a checkpoint held, which has names in place of types.
    restored: Statistics,
    sums: Vec<Sum>,
}

struct Sum {
    owner: NodeId,
    /// The first component that added to it.
    first: NodeId,
    part: &'static str,
    counters_type: &'static str,
    counters: Box<dyn AnyCounters>,
}

trait AnyCounters: Any + Send {
    fn add_to(&self, group: &mut Group);
}

impl<C: Counters> AnyCounters for C {
    fn add_to(&self, group: &mut Group) {
        Counters::add_to(self, group);
    }
}

impl Sums {
    pub fn restored(restored: Statistics) -> Sums {
        Sums { restored, sums: Vec::new() }
    }

    fn find<C: Counters>(&mut self, owner: NodeId, part: &str) -> Option<&mut C> {
        let same = |sum: &&mut Sum| sum.owner == owner && same_text(sum.part, part);
        self.sums.iter_mut().rev().filter(same).find_map(|sum| (&mut *sum.counters as &mut dyn Any).downcast_mut())
    }

    fn push<C: Counters>(&mut self, owner: NodeId, first: NodeId, part: &'static str, counters: C) {
        self.sums.push(Sum { owner, first, part, counters_type: type_name::<C>(), counters: Box::new(counters) });
    }

    pub fn named(&self, graph: &Graph, path: fn(&Node) -> &str) -> Statistics {
        let mut statistics = self.restored.clone();
        self.add_to(&mut statistics, graph, path);
        statistics
    }

    /// Adds all but what was restored.
    pub fn add_to(&self, statistics: &mut Statistics, graph: &Graph, path: fn(&Node) -> &str) {
        for Sum { first, part, counters_type, counters, .. } in &self.sums {
            let node = graph.node(*first);
            counters.add_to(statistics.group(path(node), node.kind().name, part, counters_type));
        }
    }
}
