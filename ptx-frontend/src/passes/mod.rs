//! Makes lowered code resemble what ptxas emits, without changing any value that it computes.
//!
//! `optimize` rewrites the instructions. `expand` then gives each the machine operations that stand for it, and
//! orders them as ptxas would. A fusion that could change a value, such as that of a `mul` and an `add`, happens only
//! among machine operations, which compute nothing.

mod analysis;
mod backend;
mod edit;
mod listing;
mod rewrite;
mod select;
#[cfg(test)]
mod tests;

pub(crate) use self::select::detours::of as detour;
use crate::ir::Function;

/// A named rewrite of one function. Register one with `inventory::submit!`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pass {
    /// Its name, which is unique.
    pub name: &'static str,
    /// The pass that it follows. Those that follow the same one run in order of name.
    pub after: &'static str,
    /// Does the work. It must leave every computed value as it was.
    pub run: fn(&mut Function),
}

impl Pass {
    /// A pass called `name`, which follows the one called `after`.
    pub const fn new(name: &'static str, after: &'static str, run: fn(&mut Function)) -> Self {
        Self { name, after, run }
    }
}

inventory::collect!(Pass);

type BuiltIn = (&'static str, fn(&mut Function));

const PIPELINE: &[BuiltIn] = &[
    ("tidy-branches", rewrite::branches::tidy),
    ("split-variables", rewrite::variables::split),
    ("propagate", rewrite::propagate::run),
    ("remove-dead-code", rewrite::dead_code::remove),
    ("narrow", rewrite::narrow::run),
    ("hoist-invariants", rewrite::hoist::run),
    ("vectorize", rewrite::vectorize::run),
    ("fuse", rewrite::fuse::run),
    ("coalesce", rewrite::coalesce::run),
    ("flatten-loops", rewrite::flatten::run),
    ("unroll", rewrite::unroll::run),
];

/// Runs the built-in passes and those of plug-ins.
pub(crate) fn optimize(function: &mut Function) {
    for &(name, run) in PIPELINE {
        run(function);
        run_plugins(name, function);
    }
}

fn run_plugins(after: &str, function: &mut Function) {
    let mut passes: Vec<&Pass> = inventory::iter::<Pass>().filter(|pass| pass.after == after).collect();
    passes.sort_by_key(|pass| pass.name);
    for pass in passes {
        (pass.run)(function);
        run_plugins(pass.name, function);
    }
}

/// Fills in the machine operations of every instruction, and returns the registers that a thread would need.
/// Instructions keep their order unless `reorders`.
pub(crate) fn expand(function: &mut Function, reorders: bool) -> u32 {
    let mut divergence = analysis::Divergence::of(function);
    select::run(function, &mut divergence);
    backend::run(function, &divergence, reorders)
}
