//! The counters that a component declares and keeps.

use super::{Group, Histogram};
use crate::Choices;
use crate::config::one_line;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ops::{Index, IndexMut};

/// A piece of work whose statistics are kept apart from those of others that overlap it: on a GPU, a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u32);

/// The definition of one counter.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CounterInfo {
    /// Its key in the statistics.
    pub name: String,
    /// What it counts.
    pub unit: &'static str,
    /// What it means.
    pub meaning: String,
    /// The hardware profiler's metric that measures the same thing, or nothing.
    pub twin: &'static str,
    /// Whether it is a histogram.
    pub histogram: bool,
}

impl CounterInfo {
    #[doc(hidden)]
    pub fn of<C: Counter>(name: &str, unit: &'static str, doc: &str, twin: &'static str) -> Vec<CounterInfo> {
        C::describe(CounterInfo { name: name.to_owned(), unit, meaning: one_line(doc), twin, histogram: false })
    }
}

/// A field of a struct of [`counters!`](crate::counters).
pub trait Counter {
    #[doc(hidden)]
    fn describe(info: CounterInfo) -> Vec<CounterInfo> {
        vec![info]
    }
    #[doc(hidden)]
    fn add_to(&self, group: &mut Group, position: &mut usize, name: &'static str);
    #[doc(hidden)]
    fn accumulate(&mut self, other: &Self);
}

impl Counter for u64 {
    #[inline]
    fn add_to(&self, group: &mut Group, position: &mut usize, name: &'static str) {
        group.add_sum(position, || name.into(), *self);
    }
    #[inline]
    fn accumulate(&mut self, other: &Self) {
        *self += other;
    }
}

impl Counter for Histogram {
    fn describe(info: CounterInfo) -> Vec<CounterInfo> {
        vec![CounterInfo { histogram: true, ..info }]
    }
    fn add_to(&self, group: &mut Group, position: &mut usize, name: &'static str) {
        group.add_histogram(position, || name.into(), self);
    }
    fn accumulate(&mut self, other: &Self) {
        self.merge(other);
    }
}

/// The highest level that something reached. Several components' peaks merge into the highest.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Peak(pub u64);

impl Peak {
    /// Notes the present level.
    #[inline]
    pub fn record(&mut self, level: u64) {
        self.0 = self.0.max(level);
    }
}

impl Counter for Peak {
    fn add_to(&self, group: &mut Group, position: &mut usize, name: &'static str) {
        group.add_peak(position, || name.into(), self.0);
    }
    #[inline]
    fn accumulate(&mut self, other: &Self) {
        self.record(other.0);
    }
}

/// A count for each variant of an enum of [`choices!`](crate::choices), reported as `field.variant_name`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Breakdown<L: Choices>(pub L::Counts);

impl<L: Choices> Default for Breakdown<L> {
    fn default() -> Self {
        Breakdown(L::Counts::default())
    }
}

impl<L: Choices> Index<L> for Breakdown<L> {
    type Output = u64;
    #[inline]
    fn index(&self, label: L) -> &u64 {
        &self.0.as_ref()[label.index()]
    }
}

impl<L: Choices> IndexMut<L> for Breakdown<L> {
    #[inline]
    fn index_mut(&mut self, label: L) -> &mut u64 {
        &mut self.0.as_mut()[label.index()]
    }
}

impl<L: Choices> Counter for Breakdown<L> {
    fn describe(info: CounterInfo) -> Vec<CounterInfo> {
        let describe = |(variant, doc): (&L, &&str)| CounterInfo {
            name: format!("{}.{}", info.name, variant.key()),
            meaning: format!("{} {}", info.meaning, one_line(doc)),
            ..info.clone()
        };
        L::ALL.iter().zip(L::MEANINGS).map(describe).collect()
    }
    fn add_to(&self, group: &mut Group, position: &mut usize, name: &'static str) {
        for (variant, &count) in L::ALL.iter().zip(self.0.as_ref()) {
            group.add_sum(position, || [name, ".", &variant.key()].concat().into(), count);
        }
    }
    fn accumulate(&mut self, other: &Self) {
        self.0.as_mut().iter_mut().zip(other.0.as_ref()).for_each(|(sum, count)| *sum += count);
    }
}

/// A struct declared by [`counters!`](crate::counters).
pub trait Counters: Default + Send + Serialize + DeserializeOwned + 'static {
    /// The definitions of its counters.
    fn describe() -> Vec<CounterInfo>;
    #[doc(hidden)]
    fn add_to(&self, group: &mut Group);
    #[doc(hidden)]
    fn accumulate(&mut self, other: &Self);
}

/// One set of counters for each job that a component has worked on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PerJob<C> {
    /// The job that `first` counts for. Most of the time there is no other.
    job: Option<JobId>,
    first: C,
    others: Vec<(JobId, C)>,
}

impl<C: Counters> PerJob<C> {
    /// The counters of `job`.
    #[inline(always)]
    pub fn of(&mut self, job: JobId) -> &mut C {
        if self.job == Some(job) { &mut self.first } else { self.of_another(job) }
    }

    #[cold]
    fn of_another(&mut self, job: JobId) -> &mut C {
        let known = self.others.iter().position(|other| other.0 == job);
        if known.is_none() && self.job.is_none() {
            self.job = Some(job);
            return &mut self.first;
        }
        let index = known.unwrap_or_else(|| {
            self.others.push((job, C::default()));
            self.others.len() - 1
        });
        &mut self.others[index].1
    }

    /// The counters of `job`, if it has any.
    pub fn get(&self, job: JobId) -> Option<&C> {
        self.iter().find(|(other, _)| *other == job).map(|(_, counters)| counters)
    }

    /// Every job's counters.
    pub fn iter(&self) -> impl Iterator<Item = (JobId, &C)> {
        let others = self.others.iter().map(|(job, counters)| (*job, counters));
        self.job.map(|job| (job, &self.first)).into_iter().chain(others)
    }

    /// Gives the counters of all but the `live` jobs to `take`.
    pub(super) fn retire(&mut self, live: &[JobId], mut take: impl FnMut(C)) {
        self.others.extract_if(.., |(job, _)| !live.contains(job)).for_each(|(_, counters)| take(counters));
        if self.job.is_some_and(|job| !live.contains(&job)) {
            let (job, next) = self.others.pop().unzip();
            self.job = job;
            take(std::mem::replace(&mut self.first, next.unwrap_or_default()));
        }
    }
}

/// Declares a struct of counters: each one's meaning, type and unit, and the hardware profiler's name for it if there
/// is one. A field is a `u64`, a [`Histogram`], a [`Peak`] or a [`Breakdown`].
///
/// ```
/// use heddle_engine::{Histogram, JobId, PerJob};
/// heddle_engine::counters! {
///     /// What a cache did.
///     pub struct CacheCounters {
///         /// Sectors that were present.
///         hits: u64 [sectors] = "lts__t_sectors_lookup_hit",
///         /// From a miss to its fill.
///         miss_latency: Histogram [cycles],
///     }
/// }
/// let mut counters = PerJob::<CacheCounters>::default();
/// counters.of(JobId(7)).hits += 1;
/// ```
#[macro_export]
macro_rules! counters {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $doc:literal])+ $field:ident: $type:ty [$unit:ident] $(= $twin:literal)?),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, $crate::serde::Serialize, $crate::serde::Deserialize)]
        #[serde(crate = "::heddle_engine::serde")]
        $visibility struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        impl $crate::Counters for $name {
            fn describe() -> Vec<$crate::CounterInfo> {
                [$(
                    $crate::CounterInfo::of::<$type>(stringify!($field), stringify!($unit), concat!($($doc),+), concat!($($twin)?))
                ),+].concat()
            }
            fn add_to(&self, group: &mut $crate::Group) {
                let mut position = 0;
                $($crate::Counter::add_to(&self.$field, group, &mut position, stringify!($field));)+
            }
            fn accumulate(&mut self, other: &Self) {
                $($crate::Counter::accumulate(&mut self.$field, &other.$field);)+
            }
        }
    };
}
