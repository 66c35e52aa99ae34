//! Regions of interest, and the launches that warm the caches for them.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use regex_lite::Regex;

use super::Selection;
use crate::driver::Region;
use crate::error::{Code, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interest {
    Chosen,
    WarmUp,
    None,
}

pub(super) struct Regions {
    kernels: Vec<Regex>,
    launches: Vec<RangeInclusive<u64>>,
    profiler: bool,
    nvtx: Vec<Regex>,
    warm_up: usize,
    /// The names of the last `warm_up` launches that were not chosen, since one that was.
    recent: VecDeque<String>,
    /// Names that have been in `recent` when a launch was chosen.
    forerunners: BTreeSet<String>,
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
            warm_up: selection.warm_up,
            recent: VecDeque::new(),
            forerunners: BTreeSet::new(),
        })
    }

    /// What comes next is not known, but for ranges of launches. So a kernel that has once run shortly before a chosen
    /// launch is taken to do so again, as in a loop.
    pub(super) fn interest(&mut self, ordinal: u64, name: &str, region: &Region) -> Interest {
        let is_within = |lead: u64| {
            let holds =
                |range: &RangeInclusive<u64>| (range.start().saturating_sub(lead)..=*range.end()).contains(&ordinal);
            self.launches.is_empty() || self.launches.iter().any(holds)
        };
        let is_marked = (!self.profiler || region.is_profiled)
            && (self.nvtx.is_empty() || region.ranges.iter().any(|range| matches(&self.nvtx, range)))
            && (self.kernels.is_empty()
                || matches(&self.kernels, name)
                || matches(&self.kernels, &crate::demangled(name)));
        if is_marked && is_within(0) {
            self.forerunners.extend(self.recent.drain(..));
            return Interest::Chosen;
        }
        if self.warm_up == 0 {
            return Interest::None;
        }
        let leads_into_range = !self.launches.is_empty() && !is_within(0);
        let warms = is_within(self.warm_up as u64) && (leads_into_range || self.forerunners.contains(name));
        self.recent.push_back(name.to_owned());
        if self.recent.len() > self.warm_up {
            self.recent.pop_front();
        }
        if warms { Interest::WarmUp } else { Interest::None }
    }
}

fn matches(patterns: &[Regex], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each launch of `kernels`: chosen, warm-up, or neither.
    fn interests(selection: &Selection, kernels: &str) -> String {
        let mut regions = Regions::new(selection).unwrap();
        let letter =
            |(ordinal, name): (u64, char)| match regions.interest(ordinal, &name.to_string(), &Region::default()) {
                Interest::Chosen => 'C',
                Interest::WarmUp => 'w',
                Interest::None => '.',
            };
        (0..).zip(kernels.chars()).map(letter).collect()
    }

    #[test]
    fn a_launch_is_chosen_if_any_open_nvtx_range_matches() {
        let mut regions = Regions::new(&Selection { nvtx: vec!["^back".into()], ..Selection::default() }).unwrap();
        for (open, interest) in
            [(&["step", "backward"][..], Interest::Chosen), (&["step"], Interest::None), (&[], Interest::None)]
        {
            let region = Region { is_profiled: false, ranges: open.iter().map(|&name| name.to_owned()).collect() };
            assert_eq!(regions.interest(0, "kernel", &region), interest);
        }
    }

    #[test]
    fn the_launches_before_a_range_warm_up() {
        let selection = Selection { launches: vec![3..=4], warm_up: 2, ..Selection::default() };
        assert_eq!(interests(&selection, "aaaaaaa"), ".wwCC..");
    }

    #[test]
    fn the_kernel_before_a_named_one_warms_up_from_the_second_time() {
        let selection = Selection { kernels: vec!["^c$".into()], warm_up: 1, ..Selection::default() };
        assert_eq!(interests(&selection, "abcabc"), "..C.wC");
    }
}
