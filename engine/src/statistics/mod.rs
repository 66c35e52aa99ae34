//! Counters and histograms: kept by each component for each job, and gathered on request.

mod counters;
mod histogram;
mod named;
mod report;

pub use counters::{Breakdown, Counter, CounterInfo, Counters, JobId, Peak, PerJob};
pub use histogram::Histogram;
pub use named::{Group, Metric, Statistics};
pub use report::Report;
pub(crate) use report::{Harvest, Sums};
