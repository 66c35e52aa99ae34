//! Counters by name, as they are read.

use super::Histogram;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

type Name = Cow<'static, str>;

/// An empty text points to no memory, which makes glibc's `memcmp` very slow on a host with AVX-512.
pub(super) fn same_text(one: &str, other: &str) -> bool {
    one.len() == other.len() && one.bytes().zip(other.bytes()).all(|(one, other)| one == other)
}

/// The value of one counter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Metric {
    /// A count, summed over components.
    Sum(u64),
    /// The highest level in any component.
    Peak(u64),
    /// A distribution.
    Histogram(Box<Histogram>),
}

impl Metric {
    /// The count or the peak; for a histogram, how many values it has.
    pub fn count(&self) -> u64 {
        match self {
            Metric::Sum(count) | Metric::Peak(count) => *count,
            Metric::Histogram(histogram) => histogram.count(),
        }
    }
}

/// One struct of counters, of one component or summed over an array.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// The path of the component (`die[0].sm[3]`) or of the array (`die.sm`).
    pub path: String,
    /// The type of the component.
    pub kind: Name,
    /// The name under which the component reported these counters (`l1`), or nothing.
    pub part: Name,
    /// The counters, in the order of their declaration.
    pub metrics: Vec<(Name, Metric)>,
    /// The Rust type of the counters, which tells apart two structs reported under one part.
    counters_type: Name,
}

impl Group {
    /// The metric called `name`.
    pub fn get(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.0 == name).map(|metric| &metric.1)
    }

    /// The metric at `position`, which moves on. Every struct of one type has the same layout, so only the first
    /// spends time on names.
    #[inline]
    fn next(&mut self, position: &mut usize, new: impl FnOnce() -> (Name, Metric)) -> &mut Metric {
        if *position == self.metrics.len() {
            self.metrics.push(new());
        }
        *position += 1;
        &mut self.metrics[*position - 1].1
    }

    #[inline]
    pub(super) fn add_sum(&mut self, position: &mut usize, name: impl FnOnce() -> Name, count: u64) {
        if let Metric::Sum(sum) = self.next(position, || (name(), Metric::Sum(0))) {
            *sum += count;
        }
    }

    pub(super) fn add_peak(&mut self, position: &mut usize, name: impl FnOnce() -> Name, level: u64) {
        if let Metric::Peak(peak) = self.next(position, || (name(), Metric::Peak(0))) {
            *peak = level.max(*peak);
        }
    }

    pub(super) fn add_histogram(&mut self, position: &mut usize, name: impl FnOnce() -> Name, values: &Histogram) {
        if let Metric::Histogram(histogram) = self.next(position, || (name(), Metric::Histogram(Box::default()))) {
            histogram.merge(values);
        }
    }
}

/// The counters of many components, in the order of the topology.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Each component's or array's structs of counters.
    pub groups: Vec<Group>,
}

impl Statistics {
    /// The metrics called `name` or `part.name` in the components whose type, path or array is `owner`.
    pub fn select<'a>(&'a self, owner: &'a str, name: &'a str) -> impl Iterator<Item = &'a Metric> {
        let is_owner = move |group: &&Group| {
            let array = || group.path.split('.').map(|step| step.split('[').next().unwrap_or(step));
            group.kind == owner || group.path == owner || group.path.contains('[') && array().eq(owner.split('.'))
        };
        self.groups.iter().filter(is_owner).filter_map(move |group| match &*group.part {
            "" => group.get(name),
            part => group.get(name.strip_prefix(part)?.strip_prefix('.')?),
        })
    }

    /// The sum of the counts that [`select`](Self::select) finds.
    pub fn total(&self, owner: &str, name: &str) -> u64 {
        self.select(owner, name).map(Metric::count).sum()
    }

    /// The union of the histograms that [`select`](Self::select) finds.
    pub fn histogram(&self, owner: &str, name: &str) -> Histogram {
        let mut merged = Histogram::default();
        for metric in self.select(owner, name) {
            if let Metric::Histogram(histogram) = metric {
                merged.merge(histogram);
            }
        }
        merged
    }

    /// The group of this identity, which is added if it is new.
    pub(super) fn group(
        &mut self,
        path: &str,
        kind: &'static str,
        part: &'static str,
        counters_type: &'static str,
    ) -> &mut Group {
        let same =
            |group: &Group| group.path == path && same_text(&group.part, part) && group.counters_type == counters_type;
        let index = self.groups.iter().rposition(same).unwrap_or_else(|| {
            let (path, counters_type) = (path.to_owned(), counters_type.into());
            self.groups.push(Group { path, kind: kind.into(), part: part.into(), metrics: Vec::new(), counters_type });
            self.groups.len() - 1
        });
        &mut self.groups[index]
    }
}
