//! Decides, from measured load, whether to share the work and who gets which island.

use super::crew::Crew;
use super::host::Sample;
use crate::Graph;
use std::cmp::Reverse;

/// The load is reviewed after this much timed work, or this many timed windows.
const REVIEW_NANOSECONDS: u64 = 500_000;
const REVIEW_WINDOWS: u64 = 64;
/// Work is shared once that saves this much a window, and taken back when it saves under half of it.
const WORTH_SHARING_NANOSECONDS: u64 = 4_000;
/// Loads are trusted enough to move islands between busy workers after this many timed windows, or this much timed work.
const WINDOWS_TO_REBALANCE: u64 = 32;
const NANOSECONDS_TO_REBALANCE: u64 = 10_000_000;
/// Islands are moved if the busiest worker has this much more than its share. Stealing evens out the rest.
const TOLERATED_IMBALANCE: f64 = 1.06;

#[derive(Default)]
pub(super) struct Balancer {
    /// Whether to use every worker whatever the load.
    always_share: bool,
    /// The islands, grouped by the array of their first components.
    arrays: Vec<Vec<usize>>,
    windows: u64,
    work: u64,
    saving: u64,
    windows_since_rebalance: u64,
    work_since_rebalance: u64,
}

impl Balancer {
    pub fn new(graph: &Graph, always_share: bool) -> Balancer {
        let mut arrays = std::collections::BTreeMap::<&str, Vec<usize>>::new();
        let mut islands = 0;
        for node in graph.nodes() {
            if node.island() == islands {
                arrays.entry(node.array()).or_default().push(islands);
                islands += 1;
            }
        }
        Balancer { always_share, arrays: arrays.into_values().collect(), ..Balancer::default() }
    }

    pub fn add_window(&mut self, sample: Sample, workers: usize) {
        self.windows += 1;
        self.windows_since_rebalance += 1;
        self.work += sample.work;
        self.work_since_rebalance += sample.work;
        self.saving += sample.work - sample.span(workers);
    }

    /// A new owner for each island and the number of active workers, if a change is due.
    #[inline]
    pub fn review(&mut self, crew: &mut Crew) -> Option<(Vec<u32>, usize)> {
        let is_due = self.work >= REVIEW_NANOSECONDS || self.windows >= REVIEW_WINDOWS;
        let must_share = self.always_share && crew.active == 1;
        if crew.workers.len() > 1 && (is_due || must_share) { self.decide(crew) } else { None }
    }

    fn decide(&mut self, crew: &mut Crew) -> Option<(Vec<u32>, usize)> {
        let needed = if crew.active == 1 { WORTH_SHARING_NANOSECONDS } else { WORTH_SHARING_NANOSECONDS / 2 };
        let share = self.always_share || self.saving >= needed * self.windows;
        let active = if share { crew.workers.len() } else { 1 };
        (self.windows, self.work, self.saving) = (0, 0, 0);
        let is_trusted = self.windows_since_rebalance >= WINDOWS_TO_REBALANCE
            || self.work_since_rebalance >= NANOSECONDS_TO_REBALANCE;
        if active == crew.active && !is_trusted {
            return None;
        }
        (self.windows_since_rebalance, self.work_since_rebalance) = (0, 0);
        let fade = |island| {
            let load = &mut crew.island_mut(island).load;
            std::mem::replace(load, *load / 2)
        };
        let loads: Vec<u64> = (0..self.arrays.iter().map(Vec::len).sum()).map(fade).collect();
        let owners = deal(&self.arrays, &loads, active);
        let is_better = busiest(&crew.owners, &loads) as f64 > busiest(&owners, &loads) as f64 * TOLERATED_IMBALANCE;
        (active != crew.active || is_better).then_some((owners, active))
    }
}

fn busiest(owners: &[u32], loads: &[u64]) -> u64 {
    let mut totals = vec![0; owners.iter().max().map_or(0, |&last| last as usize + 1)];
    owners.iter().zip(loads).for_each(|(&owner, load)| totals[owner as usize] += load);
    totals.into_iter().max().unwrap_or(0)
}

/// Cuts each array into one stretch for each worker. Like components are busy at like times, so every worker then has
/// its share in every phase of a job; and neighbours, which talk most, stay together.
fn deal(arrays: &[Vec<usize>], loads: &[u64], workers: usize) -> Vec<u32> {
    let mut arrays: Vec<_> = arrays.iter().collect();
    arrays.sort_by_key(|islands| Reverse(islands.iter().map(|&island| loads[island]).max()));
    let (mut owners, mut totals) = (vec![0; loads.len()], vec![0.0; workers]);
    // An idle island counts a little, so that an idle array is spread too.
    let weight = |island: usize| loads[island] as f64 + 1.0;
    for islands in arrays {
        let load: f64 = islands.iter().map(|&island| weight(island)).sum();
        let level = (totals.iter().sum::<f64>() + load) / workers as f64;
        let room: Vec<f64> = totals.iter().map(|total| (level - total).max(0.0)).collect();
        let scale = load / room.iter().sum::<f64>();
        let (mut worker, mut left) = (0, room[0] * scale);
        for &island in islands {
            while left < weight(island) / 2.0 && worker + 1 < workers {
                worker += 1;
                left += room[worker] * scale;
            }
            owners[island] = worker as u32;
            totals[worker] += weight(island);
            left -= weight(island);
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_array_is_split_by_load() {
        let arrays = [vec![0, 1, 2, 3], vec![4, 5]];
        assert_eq!(deal(&arrays, &[300, 100, 100, 100, 50, 50], 2), [0, 1, 1, 1, 0, 1]);
        assert_eq!(deal(&arrays, &[0; 6], 2), [0, 0, 1, 1, 0, 1]);
    }

    #[test]
    fn a_huge_island_gets_a_worker_to_itself() {
        let owners = deal(&[vec![0, 1, 2], vec![3]], &[10, 10, 10, 1000], 2);
        assert!(owners[..3].iter().all(|&owner| owner != owners[3]), "{owners:?}");
    }
}
