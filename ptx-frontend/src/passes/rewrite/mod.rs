//! Passes that change which instructions run.

pub mod branches;
pub mod coalesce;
pub mod dead_code;
pub mod fuse;
pub mod hoist;
mod identities;
pub mod narrow;
pub mod propagate;
pub mod unroll;
pub mod variables;
pub mod vectorize;
