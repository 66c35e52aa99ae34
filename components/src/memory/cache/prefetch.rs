//! The policy that fetches lines before they are asked for.

use heddle_engine::{AnyPolicy, Policy, Result, SlotKind, ensure, parameters, register_policy};
use serde::{Deserialize, Serialize};

use super::Geometry;
use crate::memory::{LINE_BYTES, Request};

/// The most lines that a built-in prefetcher asks for at once.
const MAX_DEGREE: u32 = 64;

/// Names lines to fetch before they are asked for.
pub trait Prefetcher: AnyPolicy {
    /// Sees a read that `hit` or missed, and calls `fetch` with physical addresses. The cache fetches the same sectors
    /// of each, unless it has the line, has no room for it or doesn't serve its address.
    fn observe(&mut self, request: &Request, hit: bool, fetch: &mut dyn FnMut(u64));
}

impl SlotKind for dyn Prefetcher {
    const NAME: &str = "prefetcher";
    type Setup = Geometry;
}

fn check_degree(degree: u32) -> Result<()> {
    ensure!((1..=MAX_DEGREE).contains(&degree), "`degree` must be from 1 to {MAX_DEGREE}, not {degree}");
    Ok(())
}

parameters! {
    struct NextLine {
        /// How many lines to stay ahead.
        degree: u32 [lines] = 1,
    }
}

register_policy!(NextLine as dyn Prefetcher, "Fetches the lines that follow each one that is read.");

impl Policy<dyn Prefetcher> for NextLine {
    type Parameters = Self;

    fn build(parameters: Self, _: &Geometry) -> Result<Self> {
        check_degree(parameters.degree).map(|()| parameters)
    }
}

impl Prefetcher for NextLine {
    fn observe(&mut self, request: &Request, _: bool, fetch: &mut dyn FnMut(u64)) {
        (1..=u64::from(self.degree)).for_each(|ahead| fetch(request.address + ahead * LINE_BYTES));
    }
}

parameters! {
    struct StrideParameters {
        /// How many strides to stay ahead.
        degree: u32 [lines] = 2,
        /// How many pairs of a warp and an instruction it follows.
        entries: u16 = 256,
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Stream {
    key: u64,
    address: u64,
    stride: u64,
}

#[derive(Serialize, Deserialize)]
struct Stride {
    degree: u32,
    streams: Vec<Stream>,
}

register_policy!(Stride as dyn Prefetcher, "Fetches ahead of a warp's load once it has taken the same step twice.");

impl Policy<dyn Prefetcher> for Stride {
    type Parameters = StrideParameters;

    fn build(StrideParameters { degree, entries }: StrideParameters, _: &Geometry) -> Result<Self> {
        check_degree(degree)?;
        ensure!(entries > 0, "`entries` must be at least 1");
        Ok(Self { degree, streams: vec![Stream::default(); entries.into()] })
    }
}

impl Prefetcher for Stride {
    fn observe(&mut self, request: &Request, _: bool, fetch: &mut dyn FnMut(u64)) {
        let Request { address, origin, .. } = *request;
        let key = u64::from(origin.pc) << 24 | u64::from(origin.sm) << 8 | u64::from(origin.warp);
        let index = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % self.streams.len();
        let stream = &mut self.streams[index];
        let stride = if stream.key == key { address.wrapping_sub(stream.address) } else { 0 };
        if stride != 0 && stride == stream.stride {
            (1..=u64::from(self.degree)).for_each(|ahead| fetch(address.wrapping_add(stride.wrapping_mul(ahead))));
        }
        *stream = Stream { key, address, stride };
    }
}
