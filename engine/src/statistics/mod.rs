//! Counters and histograms: kept by each component for each job, and gathered on request.

mod counters;
mod histogram;
mod report;

pub use counters::{Breakdown, Counter, CounterInfo, Counters, JobId, Peak, PerJob};
pub use histogram::Histogram;
pub(crate) use report::Harvest;
pub use report::{Group, Metric, Report, Statistics};
