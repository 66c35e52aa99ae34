//! From the addresses that a program uses to those that caches and routes see.

mod claims;
mod contents;
mod policies;

use heddle_engine::{AnyPolicy, Build, Context, Cycle, Report, Result, Slot, SlotKind};
use serde::{Deserialize, Serialize};

pub use self::claims::Claims;
pub use self::contents::Contents;
use super::layout::AddressParameters;
use super::routes::Atlas;
use super::{Origin, PHYSICAL_BITS, Region};

/// What a translation policy is told of the machine. Each SM has its own instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// The regions of physical memory, in order of address: one for each array of memories.
    pub regions: Vec<Region>,
    /// The position of the region that is nearest to this SM.
    pub nearest: usize,
}

/// An access that needs its physical address.
#[non_exhaustive]
pub struct Access<'a> {
    /// Its virtual address, folded into [`PHYSICAL_BITS`] bits in such a way that allocations keep their order.
    pub address: u64,
    /// Whose it is.
    pub origin: &'a Origin,
    /// The SM's cycle.
    pub now: Cycle,
    /// A table that all SMs share.
    pub claims: Claims<'a>,
}

/// Places pages in physical memory, and may take time to say where.
pub trait Translation: AnyPolicy {
    /// The physical address of `access`, and the cycle from which the access can go on.
    fn translate(&mut self, access: Access<'_>) -> (u64, Cycle);

    /// The way back, for components that read [`Contents`]: an address that `is_allocated` and lies at `physical`.
    fn address_at(&self, _physical: u64, _is_allocated: &dyn Fn(u64) -> bool) -> Option<u64> {
        None
    }
}

impl SlotKind for dyn Translation {
    const NAME: &str = "translation";
    type Setup = Placement;
}

/// An SM's translation slot.
#[derive(Serialize, Deserialize)]
pub struct Translator {
    /// None if the folded address is the physical one.
    policy: Option<Box<(Slot<dyn Translation>, claims::Claimant)>>,
}

/// Moves each 256 GiB zone of virtual addresses by a different whole number of pages, far from the others' starts.
#[inline(always)]
fn fold(address: u64) -> u64 {
    const ZONE_STEP: u64 = 81_007 << 21;
    address.wrapping_add((address >> PHYSICAL_BITS).wrapping_mul(ZONE_STEP)) & ((1 << PHYSICAL_BITS) - 1)
}

/// The topology's policy, unless it would change no address.
fn build_policy(build: &Build) -> Result<Option<Slot<dyn Translation>>> {
    let atlas = Atlas::shared(build)?;
    let regions: Vec<_> = atlas.layout.pools.iter().map(|pool| pool.region).collect();
    let choice = AddressParameters::of(build.graph).translation;
    let is_identity = regions.len() == 1 && choice.name() == "Interleaved";
    let policy = choice.build(&Placement { regions, nearest: atlas.nearest_region(build.node.id()) })?;
    Ok((!is_identity).then_some(policy))
}

impl Translator {
    /// The topology's policy, for the component that is being built.
    pub fn new(build: &Build) -> Result<Self> {
        let Some(policy) = build_policy(build)? else { return Ok(Self { policy: None }) };
        Ok(Self { policy: Some(Box::new((policy, claims::Claimant::new(build)?))) })
    }

    /// The physical address of `address`, and the cycle from which the access can go on. One translation holds for
    /// a whole line.
    #[inline(always)]
    pub fn translate(&mut self, address: u64, origin: &Origin, context: &Context) -> (u64, Cycle) {
        let (address, now) = (fold(address), context.now());
        let Some((policy, claimant)) = self.policy.as_deref_mut() else { return (address, now) };
        let (physical, ready) =
            policy.translate(Access { address, origin: &{ *origin }, now, claims: claimant.at(now) });
        (physical & ((1 << PHYSICAL_BITS) - 1), ready.max(now))
    }

    /// The physical address of `address` if no policy places pages.
    #[inline(always)]
    pub(crate) fn untranslated(address: u64) -> u64 {
        fold(address)
    }

    /// Reports the policy's own counters.
    pub fn report(&mut self, report: &mut Report) {
        self.policy.iter_mut().for_each(|policy| policy.0.report(report));
    }
}
