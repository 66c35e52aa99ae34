//! Which blocks wait, and what each SM has room for. The timed and the functional mode place blocks alike.

use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

use crate::gpu::{BlockNeeds, SmCapacity};

/// A launch, as far as placing its blocks goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    id: LaunchId,
    priority: i32,
    needs: BlockNeeds,
    share: Use,
    blocks_per_sm: u8,
    cluster_blocks: u32,
    blocks: u64,
    placed: u64,
    finished: u64,
    resident: Vec<u8>,
    warp_instructions: Vec<u64>,
}

impl Grid {
    /// The launch.
    pub fn id(&self) -> LaunchId {
        self.id
    }

    /// Its stream's priority. Lower is more urgent.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// What each of its blocks needs.
    pub fn needs(&self) -> &BlockNeeds {
        &self.needs
    }

    /// How many blocks are placed together: 1 if it has no clusters.
    pub fn cluster_blocks(&self) -> u32 {
        self.cluster_blocks
    }

    /// How many of its blocks are still to be placed.
    pub fn blocks_waiting(&self) -> u64 {
        self.blocks - self.placed
    }

    /// How many of its blocks have finished.
    pub fn blocks_finished(&self) -> u64 {
        self.finished
    }

    /// How many of its blocks are on `sm`.
    pub fn blocks_on(&self, sm: usize) -> u32 {
        self.resident[sm].into()
    }

    /// The warp instructions that `sm` has issued for it, as last reported.
    pub fn warp_instructions_on(&self, sm: usize) -> u64 {
        self.warp_instructions[sm]
    }

    /// The warp instructions that all SMs have issued for it, as last reported.
    pub fn warp_instructions(&self) -> u64 {
        self.warp_instructions.iter().sum()
    }
}

/// Resources of an SM that are taken, or that a block takes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Use {
    blocks: u32,
    warps: u32,
    registers: u32,
    shared_bytes: u32,
}

impl Use {
    fn combine(self, other: Self, by: fn(u32, u32) -> u32) -> Self {
        Self {
            blocks: by(self.blocks, other.blocks),
            warps: by(self.warps, other.warps),
            registers: by(self.registers, other.registers),
            shared_bytes: by(self.shared_bytes, other.shared_bytes),
        }
    }
}

/// What a launch asks the device to run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GridShape {
    pub id: LaunchId,
    pub priority: i32,
    pub needs: BlockNeeds,
    pub blocks: u64,
    pub cluster_blocks: u32,
}

/// The launches under way and the SMs that they share.
#[derive(Debug, Serialize, Deserialize)]
pub struct Placement {
    capacity: SmCapacity,
    taken: Vec<Use>,
    /// Most urgent first, then oldest first.
    grids: Vec<Grid>,
}

impl Placement {
    pub(crate) fn new(capacity: SmCapacity, sms: usize) -> Self {
        Self { capacity, taken: vec![Use::default(); sms], grids: Vec::new() }
    }

    /// The number of SMs.
    pub fn sms(&self) -> usize {
        self.taken.len()
    }

    /// The launches under way: most urgent first, then oldest first.
    pub fn grids(&self) -> &[Grid] {
        &self.grids
    }

    /// The first launch that has blocks waiting. The hardware places no other's before these.
    pub fn first_waiting(&self) -> Option<&Grid> {
        self.grids.iter().find(|grid| grid.blocks_waiting() > 0)
    }

    /// Whether `sm` has room for one more block of `grid`.
    #[inline]
    pub fn fits(&self, grid: &Grid, sm: usize) -> bool {
        grid.resident[sm] < grid.blocks_per_sm && {
            let Use { blocks, warps, registers, shared_bytes } =
                self.taken[sm].combine(grid.share, u32::saturating_add);
            let most = &self.capacity;
            blocks <= most.blocks
                && warps <= most.warps
                && registers <= most.registers
                && shared_bytes <= most.shared_bytes
        }
    }

    /// The first SM with room for a block of `grid`, going round from `start`.
    pub fn next_with_room(&self, grid: &Grid, start: usize) -> Option<usize> {
        let start = start % self.sms();
        (start..self.sms()).chain(0..start).find(|&sm| self.fits(grid, sm))
    }

    pub(crate) fn add(&mut self, GridShape { id, priority, needs, blocks, cluster_blocks }: GridShape) {
        let share = Use {
            blocks: 1,
            warps: needs.warps(),
            registers: needs.warps() * needs.warp_registers(),
            shared_bytes: self.capacity.shared_allocation(&needs),
        };
        let grid = Grid {
            id,
            priority,
            needs,
            share,
            blocks_per_sm: self.capacity.occupancy(&needs).blocks_per_sm as u8,
            cluster_blocks,
            blocks,
            placed: 0,
            finished: 0,
            resident: vec![0; self.sms()],
            warp_instructions: vec![0; self.sms()],
        };
        self.grids.insert(self.grids.partition_point(|other| other.priority <= priority), grid);
    }

    /// Places the next cluster of `launch`, which is one block if it has no clusters, on `sm` and the SMs after it.
    /// `placed` gets each block's SM and index. If there is no room for all, it places none and returns false.
    pub(crate) fn place(&mut self, launch: LaunchId, sm: usize, placed: &mut Vec<(usize, u64)>) -> bool {
        placed.clear();
        let Some(at) = self.position(launch) else { return false };
        if sm >= self.sms() || self.grids[at].blocks_waiting() == 0 || !self.fits(&self.grids[at], sm) {
            return false;
        }
        let mut next = Some(sm);
        while let Some(sm) = next {
            placed.push((sm, self.grids[at].placed + placed.len() as u64));
            self.grids[at].resident[sm] += 1;
            self.taken[sm] = self.taken[sm].combine(self.grids[at].share, u32::saturating_add);
            if placed.len() as u32 >= self.grids[at].cluster_blocks {
                self.grids[at].placed += placed.len() as u64;
                return true;
            }
            next = self.next_with_room(&self.grids[at], sm + 1);
        }
        placed.drain(..).for_each(|(sm, _)| self.vacate(at, sm));
        false
    }

    /// Notes the instructions that `sm` has issued for `launch` since it last said.
    pub(crate) fn count(&mut self, launch: LaunchId, sm: usize, warp_instructions: u64) {
        if let Some(at) = self.position(launch) {
            self.grids[at].warp_instructions[sm] += warp_instructions;
        }
    }

    /// Notes that a block of `launch` has left `sm`. Returns whether it was the last, and then forgets the launch.
    pub(crate) fn finish(&mut self, launch: LaunchId, sm: usize) -> bool {
        let Some(at) = self.position(launch) else { return false };
        self.vacate(at, sm);
        self.grids[at].finished += 1;
        let was_last = self.grids[at].finished == self.grids[at].blocks;
        if was_last {
            self.grids.remove(at);
        }
        was_last
    }

    fn vacate(&mut self, at: usize, sm: usize) {
        self.grids[at].resident[sm] -= 1;
        self.taken[sm] = self.taken[sm].combine(self.grids[at].share, u32::saturating_sub);
    }

    fn position(&self, launch: LaunchId) -> Option<usize> {
        self.grids.iter().position(|grid| grid.id == launch)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::gpu::h100_sm;

    pub(in crate::dispatch) fn shape(id: u32, threads: u32, blocks: u64) -> GridShape {
        let needs = BlockNeeds { threads, registers: 32, shared_bytes: 0 };
        GridShape { id: LaunchId(id), priority: 0, needs, blocks, cluster_blocks: 1 }
    }

    #[test]
    fn launches_share_an_sm_until_it_is_full() {
        let (mut placement, mut placed) = (Placement::new(h100_sm(), 1), Vec::new());
        placement.add(shape(0, 1024, 1));
        placement.add(shape(1, 512, 9));
        let mut place = |placement: &mut Placement, id| placement.place(LaunchId(id), 0, &mut placed);
        assert_eq!([0, 1, 1, 1].map(|id| place(&mut placement, id)), [true, true, true, false]);
        assert!(placement.finish(LaunchId(0), 0));
        assert!(place(&mut placement, 1));
    }

    #[test]
    fn a_cluster_is_placed_whole_or_not_at_all() {
        let (mut placement, mut placed) = (Placement::new(h100_sm(), 3), Vec::new());
        placement.add(GridShape { cluster_blocks: 4, ..shape(0, 1024, 8) });
        assert!(placement.place(LaunchId(0), 1, &mut placed));
        assert_eq!(placed, [(1, 0), (2, 1), (0, 2), (1, 3)]);
        assert!(!placement.place(LaunchId(0), 0, &mut placed));
        assert_eq!([0, 1, 2].map(|sm| placement.grids()[0].blocks_on(sm)), [1, 2, 1]);
    }

    #[test]
    fn an_urgent_launch_goes_first() {
        let mut placement = Placement::new(h100_sm(), 1);
        placement.add(shape(0, 32, 1));
        placement.add(GridShape { priority: -1, ..shape(1, 32, 1) });
        assert_eq!(placement.first_waiting().map(Grid::id), Some(LaunchId(1)));
    }
}
