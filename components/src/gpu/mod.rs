//! A GPU assembled from a topology.

mod properties;
mod record;

pub use properties::{BlockNeeds, Occupancy, OccupancyLimit, Properties, SmCapacity};
pub use record::{ComponentRecord, KernelRecord, LineRecord, Mode, Named, Percentiles};
