//! A histogram that costs nothing until it is used.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;

type Buckets = hdrhistogram::Histogram<u64>;

/// Values wait here and go to the buckets in batches, so that the buckets are seldom fetched from the host's memory.
const BATCH: usize = 1024;
const SIGNIFICANT_DIGITS: u8 = 2;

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
        if self.batch.len() >= BATCH {
            self.flush();
        }
        self.batch.push(u32::try_from(value).unwrap_or(u32::MAX));
        self.sum += value;
    }

    fn buckets(&mut self) -> &mut Buckets {
        self.buckets.get_or_insert_with(|| Box::new(Buckets::new(SIGNIFICANT_DIGITS).expect("the precision is valid")))
    }

    fn add(&mut self, value: u64, count: u64) {
        self.buckets().record_n(value.min(u32::MAX.into()), count).expect("the buckets grow to hold any u32");
    }

    #[inline(never)]
    fn flush(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        batch.drain(..).for_each(|value| self.add(value.into(), 1));
        self.batch = batch;
    }

    /// Adds all the values of `other`.
    pub fn merge(&mut self, other: &Histogram) {
        if let Some(buckets) = &other.buckets {
            self.buckets().add(&**buckets).expect("the buckets grow to hold any u32");
        }
        for &value in &other.batch {
            self.add(value.into(), 1);
        }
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
        self.flushed().map_or(0, |buckets| buckets.value_at_quantile(quantile))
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
        let mut copy = self.clone();
        copy.flush();
        copy.buckets.map(|buckets| Cow::Owned(*buckets))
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
        saved.bins.into_iter().for_each(|(value, count)| histogram.add(value, count));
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
}
