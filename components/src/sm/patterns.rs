//! Works out the lines and the passes of an access, and remembers them for the common shapes.
//!
//! A kernel's accesses repeat a few shapes at different addresses. What is remembered is a function of the shape alone,
//! so it makes no difference which thread has seen which.

use std::cell::RefCell;

use heddle_ptx::machine::{Access, AccessKind, Addresses, LaneMask, Space, WARP_SIZE};
use serde::{Deserialize, Serialize};

use super::banks::{BANK_BYTES, Banks, Passes};
use super::bits::ones;
use super::coalescer::{self, Touched};
use crate::memory::LINE_BYTES;

const SHAPES_KEPT: usize = 64;
/// Where lane 0's line is taken to be, so that other lanes can lie on either side of it.
const MIDDLE: u32 = 1 << 31;

/// The figures of an SM that an access's cost depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Analyser {
    pub banks: Banks,
    pub tags_per_cycle: u32,
}

#[derive(Default)]
struct Shape {
    offsets: [u32; WARP_SIZE],
    of: Option<(Analyser, AccessKind, Space, u32)>,
    passes: Passes,
    lines: Vec<Touched>,
}

thread_local! {
    static SHAPES: RefCell<Vec<Shape>> = RefCell::new((0..SHAPES_KEPT).map(|_| Shape::default()).collect());
}

impl Analyser {
    /// Reports the lines that `access` touches, none if it is to shared memory, and returns its passes.
    #[inline]
    pub fn analyse(self, access: &Access<'_>, mut report: impl FnMut(Touched)) -> Passes {
        let (Addresses::Offsets { base, offsets }, LaneMask::MAX) = (access.addresses, access.lanes) else {
            return self.work_out(access, report);
        };
        let first = base.wrapping_add(offsets[0].into());
        // Moving all lanes by whole words only renames their banks.
        let is_shared = matches!(access.space, Space::Shared | Space::RemoteShared);
        let phase = first % if is_shared { BANK_BYTES.into() } else { LINE_BYTES };
        let shift = (MIDDLE + phase as u32).wrapping_sub(offsets[0]);
        let offsets = offsets.map(|offset| offset.wrapping_add(shift));
        let mixed = [0, 1, 2, 16, 31]
            .iter()
            .fold(access.lane_bytes, |mixed, &lane| (mixed ^ offsets[lane]).wrapping_mul(0x9e37_79b9));
        let of = Some((self, access.kind, access.space, access.lane_bytes));
        SHAPES.with_borrow_mut(|shapes| {
            let shape = &mut shapes[(mixed >> (u32::BITS - SHAPES_KEPT.ilog2())) as usize];
            let differ = shape.offsets.iter().zip(&offsets).fold(0, |differ, (known, new)| differ | known ^ new);
            if differ != 0 || shape.of != of {
                (shape.offsets, shape.of) = (offsets, of);
                shape.lines.clear();
                let moved = Access { addresses: Addresses::Offsets { base: 0, offsets: &offsets }, ..*access };
                shape.passes = self.work_out(&moved, |line| shape.lines.push(line));
            }
            let origin = (first - first % LINE_BYTES).wrapping_sub(MIDDLE.into());
            shape.lines.iter().for_each(|&line| report(Touched { address: origin.wrapping_add(line.address), ..line }));
            shape.passes
        })
    }

    #[inline]
    fn work_out(self, access: &Access<'_>, mut report: impl FnMut(Touched)) -> Passes {
        if matches!(access.space, Space::Shared | Space::RemoteShared) {
            return self.banks.passes(access);
        }
        let (mut lines, mut sectors_seen, mut overlap) = (0u32, 0, 0);
        let mut leaving = 0;
        let add = |line: Touched| {
            // A store's data leaves for the next level at a sector a cycle, and holds the path for so long.
            leaving += if access.kind == AccessKind::Store { line.sectors.count_ones() } else { 0 };
            (lines, overlap, sectors_seen) =
                (lines + 1, overlap | sectors_seen & line.sectors, sectors_seen | line.sectors);
            report(line);
        };
        match access.kind {
            AccessKind::Store | AccessKind::AsyncStore(_) => coalescer::write(access, add),
            AccessKind::Atomic | AccessKind::Reduce => coalescer::update(access, add),
            _ => coalescer::read(access, add),
        }
        let total = if access.space == Space::Constant {
            first_of_each_address(access).count_ones()
        } else {
            // Lines whose sectors differ are in different banks.
            let through_banks =
                if overlap == 0 || access.space == Space::Texture { 1 } else { self.banks.passes(access).total };
            let to_registers = (access.lane_bytes * access.lanes.count_ones()).div_ceil(LINE_BYTES as u32);
            lines.div_ceil(self.tags_per_cycle).max(through_banks).max(to_registers).max(leaving)
        };
        Passes { total, conflicts: 0 }
    }
}

/// The lanes whose address no lower lane has.
pub(super) fn first_of_each_address(access: &Access<'_>) -> LaneMask {
    if let Addresses::Same(_) = access.addresses {
        return access.lanes & access.lanes.wrapping_neg();
    }
    let address = |lane| coalescer::lane_address(access, lane);
    // Only the earlier lanes whose addresses have the same hash need a look.
    let (mut firsts, mut by_hash) = (0, [0; 256]);
    for lane in ones(access.lanes.into()) {
        let alike: &mut LaneMask = &mut by_hash[(address(lane).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
        let first = LaneMask::from(ones((*alike).into()).all(|other| address(other) != address(lane))) << lane;
        *alike |= first;
        firsts |= first;
    }
    firsts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sm::coalescer::tests::access;

    #[test]
    fn a_remembered_shape_gives_what_working_it_out_does() {
        let analyser = Analyser { banks: Banks { count: 32 }, tags_per_cycle: 4 };
        for (stride, start) in [(4, 0), (4, 4096), (4, 4100), (132, 64), (132, 192), (128, 0), (-8, 5000), (-8, 6024)] {
            for (kind, space) in [
                (AccessKind::Load, Space::Global),
                (AccessKind::Store, Space::Global),
                (AccessKind::Load, Space::Shared),
            ] {
                let offsets = std::array::from_fn(|lane| (start + stride * lane as i32) as u32);
                let access =
                    Access { kind, space, ..access(!0, 4, Addresses::Offsets { base: 1 << 40, offsets: &offsets }) };
                let (mut remembered, mut direct) = (Vec::new(), Vec::new());
                assert_eq!(
                    analyser.analyse(&access, |line| remembered.push(line)),
                    analyser.work_out(&access, |line| direct.push(line))
                );
                assert_eq!(remembered, direct);
            }
        }
    }

    #[test]
    fn a_shared_shape_has_the_same_passes_wherever_it_starts() {
        let analyser = Analyser { banks: Banks { count: 32 }, tags_per_cycle: 4 };
        for (lane_bytes, stride) in [(1, 1), (1, 43), (2, 3), (2, 65), (4, 1), (4, 6), (8, 1), (8, 2), (16, 3), (16, 8)]
        {
            for start in 0..140 {
                let offsets = std::array::from_fn(|lane| (start + stride * lane as u32) * lane_bytes);
                let addresses = Addresses::Offsets { base: 0, offsets: &offsets };
                let access = Access { space: Space::Shared, ..access(!0, lane_bytes, addresses) };
                assert_eq!(analyser.analyse(&access, drop), analyser.work_out(&access, drop), "{offsets:?}");
            }
        }
    }
}
