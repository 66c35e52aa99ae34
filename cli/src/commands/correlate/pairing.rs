//! Pairs simulated launches with measured ones, in order.

use anyhow::{Result, bail, ensure};
use heddle_components::gpu::KernelRecord;

use super::profile::Launch;
use crate::statistics::KernelEntry;
use crate::text::demangled;

pub(super) struct Pair<'a> {
    /// Its number and its kernel.
    pub label: String,
    pub simulated: &'a KernelRecord,
    pub measured: &'a Launch,
}

/// The pairs of the launches that were timed, if both sides made the same launches.
pub(super) fn pair<'a>(simulated: &'a [KernelEntry], measured: &'a [Launch]) -> Result<Vec<Pair<'a>>> {
    let mut pairs = Vec::new();
    for (number, simulated) in simulated.iter().map(|entry| &entry.record).enumerate() {
        let name = demangled(&simulated.name);
        let Some(measured) = measured.get(number) else {
            bail!("the CSV ends before launch {number}, which is of {name}");
        };
        ensure!(
            bare(&name) == bare(&demangled(&measured.kernel)),
            "launch {number} is of {name} in the statistics, but of {} in the CSV",
            measured.kernel
        );
        for (what, ours, theirs) in
            [("grid", simulated.grid, measured.grid), ("block", simulated.block, measured.block)]
        {
            if let Some(theirs) = theirs.filter(|&theirs| theirs != ours) {
                bail!(
                    "launch {number}, of {name}, has the {what} {ours:?} in the statistics, but {theirs:?} in the CSV"
                );
            }
        }
        if simulated.cycles > 0 {
            pairs.push(Pair { label: format!("{number} {name}"), simulated, measured });
        }
    }
    if let Some(extra) = measured.get(simulated.len()) {
        bail!("the statistics end before launch {}, which is of {} in the CSV", simulated.len(), extra.kernel);
    }
    Ok(pairs)
}

/// A function's name without its type, scope or arguments, which Nsight spells in several ways.
fn bare(name: &str) -> String {
    let mut depth = 0;
    let is_outside_brackets = |&character: &char| {
        let was_outside = depth == 0;
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        was_outside && depth == 0
    };
    let outside: String = name.chars().filter(is_outside_brackets).collect();
    outside.trim().rsplit([' ', ':']).next().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_has_the_same_bare_name() {
        let spellings = [
            "tile",
            "void tile<(int)0>(int, const float *)",
            "<unnamed>::tile(a::b<int>)",
            "(anonymous namespace)::tile",
        ];
        assert_eq!(spellings.map(super::bare), ["tile"; 4]);
    }
}
