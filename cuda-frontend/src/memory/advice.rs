//! Hints about managed memory. They are remembered for a whole allocation, and move no page.

use std::collections::BTreeSet;

use heddle_ptx::memory::Kind;

use crate::driver::State;
use crate::error::{Code, Result, require};

/// A processor, as CUDA numbers them: a device, the CPU, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Location(pub i32);

impl Location {
    pub(crate) const HOST: Self = Self(-1);
    pub(crate) const NOWHERE: Self = Self(-2);
}

/// One hint.
#[derive(Clone, Copy)]
pub(crate) enum Advice {
    ReadMostly(bool),
    Prefer(Location),
    AccessedBy(Location, bool),
    Prefetched(Location),
}

/// The hints that hold for an allocation.
#[derive(Clone)]
pub(crate) struct Advices {
    pub read_mostly: bool,
    pub preferred: Location,
    pub accessed_by: BTreeSet<Location>,
    pub last_prefetch: Location,
}

impl Default for Advices {
    fn default() -> Self {
        let nowhere = Location::NOWHERE;
        Self { read_mostly: false, preferred: nowhere, accessed_by: BTreeSet::new(), last_prefetch: nowhere }
    }
}

impl State {
    /// The start of the managed allocation that holds all of `bytes` at `address`.
    fn managed_start(&self, address: u64, bytes: u64) -> Result<u64> {
        let allocation = self.address_space().allocation(address).ok_or(Code::InvalidValue)?;
        require(allocation.kind == Kind::Managed && bytes > 0 && bytes <= allocation.end() - address)?;
        Ok(allocation.start)
    }

    pub(crate) fn advise(&mut self, address: u64, bytes: u64, advice: Advice) -> Result {
        let start = self.managed_start(address, bytes)?;
        // A `__managed__` variable has no owner to remember anything.
        let Some(owner) = self.allocations.owners.get_mut(&start) else { return Ok(()) };
        match advice {
            Advice::ReadMostly(is_set) => owner.advice.read_mostly = is_set,
            Advice::Prefer(location) => owner.advice.preferred = location,
            Advice::AccessedBy(location, true) => drop(owner.advice.accessed_by.insert(location)),
            Advice::AccessedBy(location, false) => drop(owner.advice.accessed_by.remove(&location)),
            Advice::Prefetched(location) => owner.advice.last_prefetch = location,
        }
        Ok(())
    }

    pub(crate) fn advice_for(&self, address: u64, bytes: u64) -> Result<Advices> {
        let start = self.managed_start(address, bytes)?;
        Ok(self.allocations.owners.get(&start).map(|owner| owner.advice.clone()).unwrap_or_default())
    }
}
