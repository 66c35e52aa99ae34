//! Turns the addresses of a warp's lanes into the cache lines and sectors that they touch.

use heddle_ptx::machine::{Access, Addresses, LaneMask, WARP_SIZE};
use serde::{Deserialize, Serialize};

use super::bits::ones;

const LINE_BYTES: u64 = 128;
const SECTOR_BYTES: u64 = 32;
const SECTORS: u64 = LINE_BYTES / SECTOR_BYTES;

/// One line that an access touches. It is packed so that a trace's entry takes 16 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C, packed)]
pub(super) struct Touched {
    /// The line's first byte.
    pub address: u64,
    /// One bit for each sector touched.
    pub sectors: u8,
    /// The sectors of which every byte is touched.
    pub whole_sectors: u8,
    /// The bytes touched. Counted for stores only.
    pub bytes: u8,
    /// The lanes that touch the line. Counted for updates only.
    pub lanes: u8,
    /// The most lanes that share one address. Counted for updates only.
    pub depth: u8,
}

/// The sectors that hold the bytes `first..=last` of a line.
#[inline]
fn sectors_between(first: u64, last: u64) -> u8 {
    ((2u32 << (last / SECTOR_BYTES)) - (1 << (first / SECTOR_BYTES))) as u8
}

/// Reports the lines of the bytes `start..start + bytes`.
#[inline]
fn range(start: u64, bytes: u64, mut report: impl FnMut(Touched)) {
    let (mut next, end) = (start, start.saturating_add(bytes));
    while next < end {
        let address = next & !(LINE_BYTES - 1);
        let (first, past) = (next - address, (end - address).min(LINE_BYTES));
        let whole = (1u32 << (past / SECTOR_BYTES)).saturating_sub(1 << first.div_ceil(SECTOR_BYTES));
        let (sectors, bytes) = (sectors_between(first, past - 1), (past - first) as u8);
        report(Touched { address, sectors, whole_sectors: whole as u8, bytes, lanes: 0, depth: 0 });
        next = address + past;
    }
}

/// The address of one lane.
#[inline]
pub(super) fn lane_address(access: &Access<'_>, lane: usize) -> u64 {
    match access.addresses {
        Addresses::Consecutive(base) => base.wrapping_add(lane as u64 * u64::from(access.lane_bytes)),
        Addresses::Offsets { base, offsets } => base.wrapping_add(u64::from(offsets[lane % WARP_SIZE])),
        Addresses::Scattered(addresses) => addresses[lane % WARP_SIZE],
        Addresses::Same(start) | Addresses::Range { start, .. } => start,
        _ => 0,
    }
}

/// The one range that an access covers, if its form shows that at a glance.
#[inline]
pub(super) fn as_range(access: &Access<'_>) -> Option<(u64, u64)> {
    let lane_bytes = u64::from(access.lane_bytes);
    match access.addresses {
        Addresses::Same(address) => Some((address, lane_bytes)),
        Addresses::Range { start, bytes } => Some((start, u64::from(bytes))),
        Addresses::Consecutive(base) if access.lanes != 0 => {
            let first = access.lanes.trailing_zeros();
            let run = access.lanes >> first;
            let unbroken = run & run.wrapping_add(1) == 0;
            unbroken.then(|| (base + u64::from(first) * lane_bytes, u64::from(run.count_ones()) * lane_bytes))
        }
        _ => None,
    }
}

/// The distinct lines of a warp, in order of first touch, each with a summary `T` of its lanes.
struct Lines<T> {
    addresses: [u64; WARP_SIZE],
    summaries: [T; WARP_SIZE],
    count: usize,
}

impl<T: Copy + Default> Lines<T> {
    /// Calls `add` with the summary of each active lane's line and the lane's offset in it.
    #[inline]
    fn of(lanes: LaneMask, address_of: impl Fn(usize) -> u64, mut add: impl FnMut(&mut T, u64)) -> Self {
        let mut lines = Self { addresses: [0; WARP_SIZE], summaries: [T::default(); WARP_SIZE], count: 0 };
        // Neighbours usually share a line, and a line whose hash is new needs no search.
        let (mut current, mut current_line, mut hashes) = (0, u64::MAX, [0u64; 4]);
        for lane in ones(u64::from(lanes)) {
            let address = address_of(lane);
            let line = address & !(LINE_BYTES - 1);
            if line != current_line {
                let hash = (line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
                let (word, bit) = (&mut hashes[hash / 64], 1 << (hash % 64));
                let known =
                    (*word & bit != 0).then(|| lines.addresses[..lines.count].iter().position(|&seen| seen == line));
                *word |= bit;
                current = known.flatten().unwrap_or(lines.count) % WARP_SIZE;
                lines.count = lines.count.max(current + 1);
                lines.addresses[current] = line;
                current_line = line;
            }
            add(&mut lines.summaries[current], address - line);
        }
        lines
    }

    #[inline]
    fn gather(access: &Access<'_>, add: impl FnMut(&mut T, u64)) -> Self {
        match access.addresses {
            Addresses::Offsets { base, offsets } => {
                Self::of(access.lanes, |lane| base.wrapping_add(u64::from(offsets[lane % WARP_SIZE])), add)
            }
            _ => Self::of(access.lanes, |lane| lane_address(access, lane), add),
        }
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = (u64, T)> {
        self.addresses.iter().copied().zip(self.summaries.iter().copied()).take(self.count)
    }
}

/// Reports the lines that a load reads.
#[inline]
pub(super) fn read(access: &Access<'_>, mut report: impl FnMut(Touched)) {
    if let Some((start, bytes)) = as_range(access) {
        return range(start, bytes, report);
    }
    // Accesses are aligned to their size, so a lane stays within one sector.
    let lines = Lines::gather(access, |sectors: &mut u8, offset| *sectors |= 1 << (offset / SECTOR_BYTES));
    lines.iter().for_each(|(address, sectors)| report(Touched { address, sectors, ..Touched::default() }));
}

/// Reports the lines that a store writes.
#[inline]
pub(super) fn write(access: &Access<'_>, mut report: impl FnMut(Touched)) {
    if let Some((start, bytes)) = as_range(access) {
        return range(start, bytes, report);
    }
    let lane_bits = u32::MAX >> (32 - access.lane_bytes.clamp(1, 32));
    let lines = Lines::gather(access, |bytes: &mut [u32; SECTORS as usize], offset| {
        bytes[(offset / SECTOR_BYTES % SECTORS) as usize] |= lane_bits << (offset % SECTOR_BYTES);
    });
    for (address, bytes) in lines.iter() {
        let mask = |test: fn(u32) -> bool| bytes.iter().rev().fold(0, |mask, &bytes| mask << 1 | u8::from(test(bytes)));
        let (sectors, whole_sectors) = (mask(|bytes| bytes != 0), mask(|bytes| bytes == u32::MAX));
        let bytes = bytes.iter().map(|bytes| bytes.count_ones() as u8).sum();
        report(Touched { address, sectors, whole_sectors, bytes, ..Touched::default() });
    }
}

/// Reports the lines that an atomic updates, with how many lanes contend.
pub(super) fn update(access: &Access<'_>, mut report: impl FnMut(Touched)) {
    let lines = Lines::gather(access, |(line, words): &mut (Touched, [u8; 32]), offset| {
        let sharers = &mut words[(offset / 4) as usize];
        *sharers += 1;
        line.depth = line.depth.max(*sharers);
        line.lanes += 1;
        line.sectors |= 1 << (offset / SECTOR_BYTES);
    });
    lines.iter().for_each(|(address, (line, _))| report(Touched { address, ..line }));
}

#[cfg(test)]
pub(super) mod tests {
    use heddle_ptx::machine::{AccessKind, CacheHint, Space};

    use super::*;

    pub(in crate::sm) fn access(lanes: LaneMask, lane_bytes: u32, addresses: Addresses<'_>) -> Access<'_> {
        Access {
            op: 0,
            kind: AccessKind::Load,
            space: Space::Global,
            hint: CacheHint::All,
            lanes,
            lane_bytes,
            addresses,
        }
    }

    fn written(access: &Access<'_>) -> Vec<(u64, u8, u8)> {
        let mut lines = Vec::new();
        write(access, |line| lines.push((line.address, line.sectors, line.whole_sectors)));
        lines
    }

    #[test]
    fn a_misaligned_run_spills_into_a_second_line() {
        assert_eq!(
            written(&access(!0, 4, Addresses::Consecutive(0x104))),
            [(0x100, 0b1111, 0b1110), (0x180, 0b0001, 0)]
        );
    }

    #[test]
    fn compact_and_listed_addresses_agree() {
        for (lanes, bytes, base) in [(!0, 4, 0x104), (0x00ff_ff00, 16, 0x1f0), (0x0f0f_0f0f, 8, 0x40), (2, 1, 0x7f)] {
            let offsets = std::array::from_fn(|lane| lane as u32 * bytes);
            let listed = access(lanes, bytes, Addresses::Offsets { base, offsets: &offsets });
            assert_eq!(written(&access(lanes, bytes, Addresses::Consecutive(base))), written(&listed));
        }
    }

    #[test]
    fn lanes_that_return_to_a_line_share_its_request() {
        let addresses = std::array::from_fn(|lane| lane as u64 % 2 * 4096 + lane as u64 / 16 * 64);
        let mut lines = Vec::new();
        read(&access(!0, 4, Addresses::Scattered(&addresses)), |line| lines.push((line.address, line.sectors)));
        assert_eq!(lines, [(0, 0b0101), (4096, 0b0101)]);
    }

    #[test]
    fn updates_count_lanes_on_one_address() {
        let offsets = std::array::from_fn(|lane| lane as u32 % 4 * 4);
        let mut lines = Vec::new();
        update(&access(!0, 4, Addresses::Offsets { base: 0, offsets: &offsets }), |line| lines.push(line));
        assert_eq!(lines, [Touched { address: 0, sectors: 1, lanes: 32, depth: 8, ..Touched::default() }]);
    }
}
