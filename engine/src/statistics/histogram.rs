//! A histogram that costs nothing until it is used.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::LazyLock;

type Buckets = hdrhistogram::Histogram<u64>;

/// Values wait here and go to the buckets in batches, so that the buckets are seldom fetched from the host's memory.
const BATCH: usize = 1000;
/// Most latencies are below this.
const COMMON: usize = 1024;
const SIGNIFICANT_DIGITS: u8 = 2;
const GROWS: &str = "the buckets grow to hold any u32";

/// A distribution of values up to `u32::MAX`, exact to 255 and within 1% above. Its mean is exact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub struct Histogram {
    buckets: Option<Box<Buckets>>,
    sum: u64,
    batch: Vec<u32>,
}

impl Histogram {
    /// Adds one value.
    #[inline]
    pub fn record(&mut self, value: u64) {
        if self.batch.len() >= self.batch.capacity().min(BATCH) {
            self.make_room();
        }
        self.batch.push(u32::try_from(value).unwrap_or(u32::MAX));
        self.sum += value;
    }

    #[inline(never)]
    fn make_room(&mut self) {
        if self.batch.len() >= BATCH {
            self.flush();
        }
        self.batch.reserve_exact(BATCH - self.batch.len());
    }

    fn flush(&mut self) {
        add_values(self.buckets.get_or_insert_with(new_buckets), &self.batch);
        self.batch.clear();
    }

    /// Adds all the values of `other`.
    pub fn merge(&mut self, other: &Histogram) {
        match (&mut self.buckets, &other.buckets) {
            (Some(buckets), Some(others)) => buckets.add(&**others).expect(GROWS),
            (None, others) => self.buckets.clone_from(others),
            (Some(_), None) => {}
        }
        if self.batch.len() + other.batch.len() > BATCH {
            self.flush();
        }
        self.batch.extend_from_slice(&other.batch);
        self.sum += other.sum;
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.buckets.as_ref().map_or(0, |buckets| buckets.len()) + self.batch.len() as u64
    }

    /// Their mean, or 0 if there are none.
    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count().max(1) as f64
    }

    /// The value that a fraction `quantile` of the values don't exceed: 0.5 for the median, 1 for the largest.
    pub fn quantile(&self, quantile: f64) -> u64 {
        self.quantiles([quantile])[0]
    }

    /// Several quantiles, for little more than the cost of one.
    #[doc(hidden)]
    pub fn quantiles<const N: usize>(&self, quantiles: [f64; N]) -> [u64; N] {
        if self.buckets.is_some() || self.batch.is_empty() {
            return self
                .flushed()
                .map_or([0; N], |buckets| quantiles.map(|quantile| buckets.value_at_quantile(quantile)));
        }
        // A few values are ranked sooner than the buckets are filled and searched. The answers are the same.
        static EDGES: LazyLock<Box<Buckets>> = LazyLock::new(new_buckets);
        let mut values = self.batch.clone();
        values.sort_unstable();
        quantiles.map(|quantile| {
            let rank = (quantile * values.len() as f64).ceil() as usize;
            let value = values[rank.clamp(1, values.len()) - 1].into();
            if quantile == 0.0 { EDGES.lowest_equivalent(value) } else { EDGES.highest_equivalent(value) }
        })
    }

    /// The highest value and the count of each bucket that isn't empty, in order.
    pub fn bins(&self) -> Vec<(u64, u64)> {
        let Some(buckets) = self.flushed() else { return Vec::new() };
        buckets.iter_recorded().map(|bin| (bin.value_iterated_to(), bin.count_at_value())).collect()
    }

    fn flushed(&self) -> Option<Cow<'_, Buckets>> {
        if self.batch.is_empty() {
            return self.buckets.as_deref().map(Cow::Borrowed);
        }
        let mut copy = self.buckets.clone().unwrap_or_else(new_buckets);
        add_values(&mut copy, &self.batch);
        Some(Cow::Owned(*copy))
    }
}

fn new_buckets() -> Box<Buckets> {
    let mut buckets = Buckets::new_with_max(COMMON as u64 - 1, SIGNIFICANT_DIGITS).expect("the precision is valid");
    buckets.auto(true);
    Box::new(buckets)
}

/// Latencies repeat, and counting them first is cheaper than finding each one's bucket.
fn add_values(buckets: &mut Buckets, values: &[u32]) {
    let mut repeats = [0_u16; COMMON];
    let (mut distinct, mut count) = ([0; BATCH], 0);
    for &value in values {
        let is_first = repeats.get_mut(value as usize).is_none_or(|repeats| {
            *repeats += 1;
            *repeats == 1
        });
        distinct[count] = value;
        count += usize::from(is_first);
    }
    for &value in &distinct[..count] {
        let repeats = repeats.get(value as usize).map_or(1, |&repeats| repeats.into());
        buckets.record_n(value.into(), repeats).expect(GROWS);
    }
}

impl PartialEq for Histogram {
    fn eq(&self, other: &Histogram) -> bool {
        self.sum == other.sum && self.bins() == other.bins()
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    sum: u64,
    bins: Vec<(u64, u64)>,
}

impl From<Histogram> for Saved {
    fn from(histogram: Histogram) -> Saved {
        Saved { sum: histogram.sum, bins: histogram.bins() }
    }
}

impl From<Saved> for Histogram {
    fn from(saved: Saved) -> Histogram {
        let mut histogram = Histogram { sum: saved.sum, ..Histogram::default() };
        for (value, count) in saved.bins {
            let buckets = histogram.buckets.get_or_insert_with(new_buckets);
            buckets.record_n(value.min(u32::MAX.into()), count).expect(GROWS);
        }
        histogram
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_and_saving_keep_every_value() {
        let (mut odd, mut even) = (Histogram::default(), Histogram::default());
        (1..=1000).for_each(|value| if value % 2 == 1 { odd.record(value) } else { even.record(value) });
        odd.merge(&even);
        let restored: Histogram = postcard::from_bytes(&postcard::to_stdvec(&odd).unwrap()).unwrap();
        assert_eq!(restored, odd);
        assert_eq!((restored.count(), restored.mean(), restored.quantile(0.2)), (1000, 500.5, 200));
        assert!((990..1000).contains(&restored.quantile(0.99)));
    }

    #[test]
    fn batches_and_merges_change_no_bucket() {
        let (mut merged, mut plain) = (Histogram::default(), Buckets::new(SIGNIFICANT_DIGITS).unwrap());
        for (part, length) in [0, 1, 300, 300, 700, BATCH, BATCH + 1, 0, 3 * BATCH, 5].into_iter().enumerate() {
            let mut histogram = Histogram::default();
            for value in (0..length as u64).map(|index| (index.pow(part as u32 % 4) + 777) % 5_000_011) {
                histogram.record(value);
                plain.record(value).unwrap();
            }
            merged.merge(&histogram);
            merged.record(515);
            plain.record(515).unwrap();
            let bins: Vec<_> =
                plain.iter_recorded().map(|bin| (bin.value_iterated_to(), bin.count_at_value())).collect();
            assert_eq!((merged.count(), merged.bins()), (plain.len(), bins));
            let quantiles = [0.0, 0.5, 0.99, 1.0];
            assert_eq!(merged.quantiles(quantiles), quantiles.map(|quantile| plain.value_at_quantile(quantile)));
        }
    }
}
