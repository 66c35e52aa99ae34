//! Counts the passes that banked shared memory needs to serve a warp.

use heddle_ptx::machine::{Access, AccessKind, Addresses, LaneMask, WARP_SIZE};
use serde::{Deserialize, Serialize};

use super::bits::ones;
use super::coalescer::{as_range, lane_address};

pub(super) const BANK_BYTES: u32 = 4;

/// Shared memory's banks, each of which serves one word in a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Banks {
    /// A power of two, at most 64.
    pub count: u32,
}

/// The passes of one access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Passes {
    pub total: u32,
    /// Those that better placed data would save.
    pub conflicts: u32,
}

impl Banks {
    #[inline]
    pub fn passes(self, access: &Access<'_>) -> Passes {
        let updates = matches!(access.kind, AccessKind::Atomic | AccessKind::Reduce);
        if let Some((_, bytes)) = as_range(access).filter(|_| !updates) {
            // Even a broadcast returns at most eight bytes to each lane in a pass.
            let total = (bytes as u32).div_ceil(self.count * BANK_BYTES).max(access.lane_bytes.min(16) / 8);
            return Passes { total, conflicts: 0 };
        }
        match access.addresses {
            Addresses::Offsets { offsets, .. } => self.passes_of(offsets, access, updates),
            _ => self.passes_of(&std::array::from_fn(|lane| lane_address(access, lane) as u32), access, updates),
        }
    }

    fn passes_of(self, offsets: &[u32; WARP_SIZE], access: &Access<'_>, updates: bool) -> Passes {
        // A wide access takes neighbouring banks together, and so is served a fraction of the warp at a time.
        let unit_shift = access.lane_bytes.clamp(BANK_BYTES, 16).ilog2();
        let units = ((self.count * BANK_BYTES) >> unit_shift).max(1);
        let mut group_lanes = units.min(WARP_SIZE as u32);
        if group_lanes < WARP_SIZE as u32 && access.kind == AccessKind::Load && lanes_pair_up(offsets, access.lanes) {
            group_lanes *= 2;
        }
        let (mut total, mut groups) = (0, 0);
        for first in (0..WARP_SIZE as u32).step_by(group_lanes as usize) {
            let lanes = access.lanes & u32::MAX >> (WARP_SIZE as u32 - group_lanes) << first;
            total += busiest_bank(offsets, lanes, unit_shift, units, updates);
            groups += u32::from(lanes != 0);
        }
        Passes { total, conflicts: total - groups }
    }
}

/// Whether every lane reads what its neighbour one or two lanes away does, so that the pair shares a return path.
fn lanes_pair_up(offsets: &[u32; WARP_SIZE], lanes: LaneMask) -> bool {
    [1, 2].into_iter().any(|distance| {
        ones(u64::from(lanes)).all(|lane| {
            let other = (lane ^ distance) % WARP_SIZE;
            lanes >> other & 1 == 0 || offsets[lane % WARP_SIZE] == offsets[other]
        })
    })
}

/// The most distinct units that `lanes` want of one bank. Lanes that update one unit take turns too.
#[inline]
fn busiest_bank(offsets: &[u32; WARP_SIZE], lanes: LaneMask, unit_shift: u32, banks: u32, updates: bool) -> u32 {
    let unit_of = |lane: usize| offsets[lane % WARP_SIZE] >> unit_shift;
    let bank_of = |unit: u32| (unit & (banks - 1)) as usize % 64;
    if !updates {
        // The common case has no conflict, which two branch-free sweeps prove.
        let mut owners = [0; 64];
        ones(u64::from(lanes)).for_each(|lane| owners[bank_of(unit_of(lane))] = unit_of(lane));
        if ones(u64::from(lanes)).fold(0, |differ, lane| differ | owners[bank_of(unit_of(lane))] ^ unit_of(lane)) == 0 {
            return u32::from(lanes != 0);
        }
    }
    let (mut users, mut counts, mut most) = ([0u32; 64], [0u8; 64], 0);
    let mut rows_seen = [0u64; 64];
    for lane in ones(u64::from(lanes)) {
        let (unit, bank) = (unit_of(lane), bank_of(unit_of(lane)));
        let row_bit = 1 << ((unit >> banks.trailing_zeros()) % 64);
        let repeats = !updates
            && rows_seen[bank] & row_bit != 0
            && ones(u64::from(users[bank])).any(|user| unit_of(user) == unit);
        rows_seen[bank] |= row_bit;
        users[bank] |= u32::from(!repeats) << lane;
        counts[bank] += u8::from(!repeats);
        most = most.max(counts[bank]);
    }
    u32::from(most)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sm::coalescer::tests::access;

    fn passes(kind: AccessKind, lane_bytes: u32, offset_of: fn(u32) -> u32) -> u32 {
        let offsets = std::array::from_fn(|lane| offset_of(lane as u32));
        let access = Access { kind, ..access(!0, lane_bytes, Addresses::Offsets { base: 0, offsets: &offsets }) };
        Banks { count: 32 }.passes(&access).total
    }

    #[test]
    fn strides_conflict_as_their_common_factor_with_the_banks() {
        assert_eq!(passes(AccessKind::Load, 4, |lane| lane * 4), 1);
        assert_eq!(passes(AccessKind::Load, 4, |lane| lane * 8), 2);
        assert_eq!(passes(AccessKind::Load, 4, |lane| lane * 128), 32);
        assert_eq!(passes(AccessKind::Load, 4, |lane| lane * 132), 1);
    }

    #[test]
    fn readers_of_one_word_share_a_pass_but_updaters_take_turns() {
        assert_eq!(passes(AccessKind::Load, 4, |lane| lane % 2 * 128), 2);
        assert_eq!(passes(AccessKind::Reduce, 4, |lane| lane % 2 * 4), 16);
    }

    #[test]
    fn wide_loads_take_a_pass_for_each_part_of_the_warp() {
        assert_eq!(passes(AccessKind::Load, 16, |lane| lane * 16), 4);
        assert_eq!(passes(AccessKind::Load, 16, |lane| lane % 16 * 16), 4);
        assert_eq!(passes(AccessKind::Load, 16, |lane| lane / 16 * 16), 2);
        assert_eq!(passes(AccessKind::Load, 8, |lane| lane / 2 * 8), 1);
    }
}
