//! Regions of interest.

use std::ops::RangeInclusive;

use regex_lite::Regex;

use super::Selection;
use crate::driver::Region;
use crate::error::{Code, Result};

pub(super) struct Regions {
    kernels: Vec<Regex>,
    launches: Vec<RangeInclusive<u64>>,
    profiler: bool,
    nvtx: Vec<Regex>,
}

impl Regions {
    pub(super) fn new(selection: &Selection) -> Result<Self> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| {
                Code::InvalidValue.because(format!("`{pattern}` is not a regular expression: {error}"))
            })
        };
        Ok(Self {
            kernels: selection.kernels.iter().map(compile).collect::<Result<_>>()?,
            launches: selection.launches.clone(),
            profiler: selection.profiler,
            nvtx: selection.nvtx.iter().map(compile).collect::<Result<_>>()?,
        })
    }

    /// Whether a launch meets every criterion.
    pub(super) fn contain(&self, ordinal: u64, name: &str, region: &Region) -> bool {
        (self.launches.is_empty() || self.launches.iter().any(|range| range.contains(&ordinal)))
            && (!self.profiler || region.is_profiled)
            && (self.nvtx.is_empty() || region.ranges.iter().any(|range| matches(&self.nvtx, range)))
            && (self.kernels.is_empty()
                || matches(&self.kernels, name)
                || matches(&self.kernels, &crate::demangled(name)))
    }
}

fn matches(patterns: &[Regex], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_is_chosen_if_any_open_nvtx_range_matches() {
        let regions = Regions::new(&Selection { nvtx: vec!["^back".into()], ..Selection::default() }).unwrap();
        for (open, is_chosen) in [(&["step", "backward"][..], true), (&["step"], false), (&[], false)] {
            let region = Region { is_profiled: false, ranges: open.iter().map(|&name| name.to_owned()).collect() };
            assert_eq!(regions.contain(0, "kernel", &region), is_chosen);
        }
    }
}
