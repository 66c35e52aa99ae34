//! The policy that deals addresses out to memories.

use heddle_engine::{AnyPolicy, Policy, Result, SlotKind, register_policy};
use serde::{Deserialize, Serialize};

/// Deals addresses out to the memories of a region. They are cut into chunks, and the chunks into stripes that have
/// one chunk for each memory.
pub trait AddressMap: AnyPolicy + Sync {
    /// Which of the `memories` holds the chunk at `position` of `stripe`. No two chunks of a stripe may share one.
    fn memory(&self, stripe: u32, position: u32, memories: u32) -> u32;
}

impl SlotKind for dyn AddressMap {
    const NAME: &str = "address map";
    type Setup = ();
}

#[derive(Serialize, Deserialize)]
struct Linear;

register_policy!(Linear as dyn AddressMap, "Gives chunks to the memories in turn, so that some strides keep to a few.");

impl Policy<dyn AddressMap> for Linear {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self)
    }
}

impl AddressMap for Linear {
    fn memory(&self, _: u32, position: u32, _: u32) -> u32 {
        position
    }
}

#[derive(Serialize, Deserialize)]
struct Hashed;

register_policy!(
    Hashed as dyn AddressMap,
    "Starts each stripe at a memory that a hash picks, which spreads any stride."
);

impl Policy<dyn AddressMap> for Hashed {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self)
    }
}

impl AddressMap for Hashed {
    fn memory(&self, stripe: u32, position: u32, memories: u32) -> u32 {
        let mixed = stripe.wrapping_mul(0x85eb_ca6b);
        let hash = (mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35);
        let rotated = position + ((u64::from(hash) * u64::from(memories)) >> 32) as u32;
        rotated.min(rotated.wrapping_sub(memories))
    }
}
