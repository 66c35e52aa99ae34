//! Passes that change which instructions run.

pub mod branches;
pub mod coalesce;
pub mod dead_code;
pub mod flatten;
pub mod fuse;
pub mod hoist;
mod identities;
pub mod narrow;
pub mod propagate;
pub mod unroll;
pub mod variables;
pub mod vectorize;

use crate::ir::Function;

/// What the copies of a loop's body need.
fn simplify_again(function: &mut Function) {
    for pass in [branches::tidy, variables::split, propagate::run, dead_code::remove, vectorize::run, coalesce::run] {
        pass(function);
    }
}
