//! The built-in ways to place pages. Neither takes any time.

use heddle_engine::{Cycle, Policy, Result, ensure, parameters, register_policy};
use serde::{Deserialize, Serialize};

use super::{Access, Placement, Translation};
use crate::memory::{LINE_BYTES, PHYSICAL_BITS, Region};

parameters! {
    struct PageParameters {
        /// The unit of placement.
        page: u64 [bytes] = 64 << 10,
    }
}

impl PageParameters {
    fn shift(&self) -> Result<u32> {
        let page = self.page;
        ensure!(
            page.is_power_of_two() && page >= LINE_BYTES,
            "`page` must be a power of two, at least a line, not {page}"
        );
        Ok(page.ilog2())
    }
}

impl Region {
    /// The address at `offset` from its start, wrapping round at its end.
    #[inline]
    pub fn address(&self, offset: u64) -> u64 {
        self.start + offset % self.bytes
    }

    /// Every offset below `end` whose [`address`](Self::address) is `physical`.
    fn offsets(&self, physical: u64, end: u64) -> impl Iterator<Item = u64> + use<> {
        let first = physical.checked_sub(self.start).filter(|&offset| offset < self.bytes);
        (first.unwrap_or(end)..end).step_by(self.bytes as usize)
    }
}

#[derive(Serialize, Deserialize)]
struct Interleaved {
    page_shift: u32,
    regions: Vec<Region>,
}

register_policy!(Interleaved as dyn Translation, "Deals pages out to the regions in turn, in order of allocation.");

impl Policy<dyn Translation> for Interleaved {
    type Parameters = PageParameters;

    fn build(parameters: PageParameters, placement: &Placement) -> Result<Self> {
        Ok(Self { page_shift: parameters.shift()?, regions: placement.regions.clone() })
    }
}

impl Translation for Interleaved {
    fn translate(&mut self, access: Access<'_>) -> (u64, Cycle) {
        let (page, regions) = (access.address >> self.page_shift, self.regions.len() as u64);
        let offset = (page / regions) << self.page_shift | access.address & ((1 << self.page_shift) - 1);
        (self.regions[(page % regions) as usize].address(offset), access.now)
    }

    fn address_at(&self, physical: u64, is_allocated: &dyn Fn(u64) -> bool) -> Option<u64> {
        let (shift, regions) = (self.page_shift, self.regions.len() as u64);
        let mut addresses = self.regions.iter().zip(0..).flat_map(|(region, index)| {
            let offsets = region.offsets(physical, (1_u64 << PHYSICAL_BITS).div_ceil(regions));
            offsets.map(move |offset| ((offset >> shift) * regions + index) << shift | offset & ((1 << shift) - 1))
        });
        addresses.find(|&address| is_allocated(address))
    }
}

#[derive(Serialize, Deserialize)]
struct FirstTouch {
    page_shift: u32,
    placement: Placement,
}

register_policy!(FirstTouch as dyn Translation, "Puts a page into the region nearest to the SM that touches it first.");

impl Policy<dyn Translation> for FirstTouch {
    type Parameters = PageParameters;

    fn build(parameters: PageParameters, placement: &Placement) -> Result<Self> {
        Ok(Self { page_shift: parameters.shift()?, placement: placement.clone() })
    }
}

impl Translation for FirstTouch {
    fn translate(&mut self, mut access: Access<'_>) -> (u64, Cycle) {
        let (page, nearest) = (access.address >> self.page_shift, self.placement.nearest as u64);
        // For the one epoch in which the claims may still race, each SM takes the page for its own.
        let region = access.claims.settled(page).unwrap_or_else(|| {
            access.claims.claim(page, nearest);
            nearest
        });
        (self.placement.regions[region as usize].address(access.address), access.now)
    }

    fn address_at(&self, physical: u64, is_allocated: &dyn Fn(u64) -> bool) -> Option<u64> {
        let mut addresses =
            self.placement.regions.iter().flat_map(|region| region.offsets(physical, 1 << PHYSICAL_BITS));
        addresses.find(|&address| is_allocated(address))
    }
}
