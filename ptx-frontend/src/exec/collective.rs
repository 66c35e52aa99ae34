//! Shuffles, votes and the other exchanges between lanes.

use super::atomic::combine;
use super::code::{Action, Operands};
use super::context::Context;
use super::rows;
use super::storage::RegisterFile;
use super::warp::{Path, PathState};
use crate::ir::{Collective, ShuffleMode, VoteMode};
use crate::isa::{Registers, Row, SimdLevel, Slot, lanes};
use crate::machine::{LaneMask, WARP_SIZE};

/// The sources of a collective, gathered from wherever its lanes are.
#[derive(Default)]
struct Inputs {
    rows: [Row; 3],
    predicate: LaneMask,
    members: Row,
}

impl Inputs {
    fn gather(&mut self, collective: Collective, operands: &Operands, registers: &Registers, mask: LaneMask) {
        self.members.merge(registers.row(members(operands)), mask);
        let srcs = &operands.srcs;
        let mut rows = |slots: &[Slot]| {
            self.rows.iter_mut().zip(slots).for_each(|(row, &slot)| row.merge(registers.row(slot), mask))
        };
        match collective {
            Collective::Vote(_) => self.predicate |= registers.predicate(srcs[0]) & mask,
            Collective::MatchAny(ty) | Collective::MatchAll(ty) if ty.rows() == 2 => rows(&[srcs[0], srcs[0].word(1)]),
            _ => rows(&srcs[..srcs.len() - 1]),
        }
    }

    /// Each lane's result as a word and as a predicate.
    fn exchange(&self, collective: Collective, active: LaneMask) -> (Row, LaneMask) {
        let [a, b, c] = &self.rows;
        let equal_to = |lane: usize| mask_of(|other| a.0[other] == a.0[lane] && b.0[other] == b.0[lane]);
        let (mut words, mut holds, mut left) = (Row::default(), 0, active);
        // Each turn serves all the lanes that get the same result.
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let named = self.members.0[lane];
            let (group, mut served) =
                (named & active | 1 << lane, mask_of(|other| self.members.0[other] == named) & left);
            let (word, verdict) = match collective {
                Collective::Sync => break,
                Collective::Shuffle(mode) => return shuffle(SimdLevel::best(), mode, a, b, c),
                Collective::Vote(mode) => {
                    let ayes = self.predicate & group;
                    (
                        ayes,
                        ayes == group && mode != VoteMode::Any
                            || match mode {
                                VoteMode::Any => ayes != 0,
                                VoteMode::Uniform => ayes == 0,
                                VoteMode::All | VoteMode::Ballot => false,
                            },
                    )
                }
                Collective::MatchAny(_) => {
                    served &= equal_to(lane);
                    (equal_to(lane) & group, false)
                }
                Collective::MatchAll(_) => {
                    if group & !equal_to(lane) == 0 {
                        (group, true)
                    } else {
                        (0, false)
                    }
                }
                Collective::Reduce(op, ty) => {
                    let values = lanes(group).map(|lane| u64::from(a.0[lane]));
                    (values.reduce(|x, y| combine(op, ty, x, [y, 0], false)).unwrap_or(0) as u32, false)
                }
                Collective::Elect => {
                    holds |= group & group.wrapping_neg() & served;
                    (group.trailing_zeros(), false)
                }
            };
            words.merge(&Row::splat(word), served);
            holds |= if verdict { served } else { 0 };
            left &= !served;
        }
        (words, holds)
    }
}

fn members(operands: &Operands) -> Slot {
    operands.srcs[operands.srcs.len() - 1]
}

#[inline(always)]
fn mask_of(holds: impl Fn(usize) -> bool) -> LaneMask {
    (0..WARP_SIZE).fold(0, |mask, lane| mask | u32::from(holds(lane)) << lane)
}

/// The lane that each lane reads, and its own bit if that is in range.
#[inline(always)]
fn shuffle_sources(mode: ShuffleMode, b: &Row, c: &Row) -> (Row, Row) {
    let (mut sources, mut in_range) = (Row::default(), Row::default());
    let numbers = rows::opaque_lane_numbers();
    for index in 0..WARP_SIZE {
        let (lane, distance, segment) =
            (numbers.0[index] as i32, b.0[index] as i32 & 31, (c.0[index] >> 8 & 31) as i32);
        let bound = lane & segment | c.0[index] as i32 & 31 & !segment;
        let source = match mode {
            ShuffleMode::Up => lane - distance,
            ShuffleMode::Down => lane + distance,
            ShuffleMode::Butterfly => lane ^ distance,
            ShuffleMode::Index => lane & segment | distance & !segment,
        };
        let is_in_range = if mode == ShuffleMode::Up { source >= bound } else { source <= bound };
        sources.0[index] = if is_in_range { source } else { lane } as u32;
        in_range.0[index] = u32::from(is_in_range).wrapping_shl(lane as u32);
    }
    (sources, in_range)
}

#[inline(always)]
fn shuffle(simd: SimdLevel, mode: ShuffleMode, values: &Row, b: &Row, c: &Row) -> (Row, LaneMask) {
    // With a constant mode, each arm is straight vector code.
    let (sources, in_range) = match mode {
        ShuffleMode::Up => shuffle_sources(ShuffleMode::Up, b, c),
        ShuffleMode::Down => shuffle_sources(ShuffleMode::Down, b, c),
        ShuffleMode::Butterfly => shuffle_sources(ShuffleMode::Butterfly, b, c),
        ShuffleMode::Index => shuffle_sources(ShuffleMode::Index, b, c),
    };
    let mut mask = 0;
    for bit in &in_range.0 {
        mask |= bit;
    }
    (rows::permute(simd, values, &sources), mask)
}

#[inline(always)]
fn deliver(
    collective: Collective,
    dsts: &[Slot],
    registers: &mut Registers,
    (words, holds): &(Row, LaneMask),
    mask: LaneMask,
) {
    match (collective, dsts) {
        (Collective::Vote(mode), &[predicate]) if mode != VoteMode::Ballot => {
            registers.set_predicate(predicate, *holds, mask)
        }
        (_, &[word, ref predicate @ ..]) => {
            registers.set_row(word, words, mask);
            predicate.iter().for_each(|&predicate| registers.set_predicate(predicate, *holds, mask));
        }
        _ => {}
    }
}

/// Runs a collective if all the live lanes that it names are in `mask`, and tells whether it did.
#[inline(always)]
pub fn try_exchange(
    simd: SimdLevel,
    collective: Collective,
    operands: &Operands,
    registers: &mut Registers,
    mask: LaneMask,
    live: LaneMask,
) -> bool {
    if mask != live {
        let members = registers.row(members(operands));
        if lanes(mask).any(|lane| members.0[lane] & live & !mask != 0) {
            return false;
        }
    }
    let results = match (collective, &operands.srcs[..]) {
        (Collective::Sync, _) => return true,
        (Collective::Shuffle(mode), &[a, b, c, _]) => {
            shuffle(simd, mode, registers.row(a), registers.row(b), registers.row(c))
        }
        _ => {
            let mut inputs = Inputs::default();
            inputs.gather(collective, operands, registers, mask);
            inputs.exchange(collective, mask)
        }
    };
    deliver(collective, &operands.dsts, registers, &results, mask);
    true
}

impl Context<'_> {
    /// Runs a collective whose lanes have all reached it, at whatever place; or with `force` any that some have.
    /// Tells whether there was one.
    pub fn meet_lanes(&mut self, file: &mut RegisterFile, force: bool) -> bool {
        let ops = self.ops;
        let waiting = |path: &Path| match &ops[path.pc as usize].action {
            Action::Collective(collective, operands) if path.state == PathState::Meeting => {
                Some((*collective, &**operands))
            }
            _ => None,
        };
        for candidate in 0..self.warp.paths.len() {
            let Some((collective, _)) = waiting(&self.warp.paths[candidate]) else { continue };
            let alike = |path: &Path| waiting(path).filter(|other| other.0 == collective).map(|other| other.1);
            let (mut inputs, mut present) = (Inputs::default(), 0);
            for path in &self.warp.paths {
                let Some(operands) = alike(path) else { continue };
                inputs.gather(collective, operands, &self.registers(file, path.frame), path.lanes);
                present |= path.lanes;
            }
            let members = &inputs.members.0;
            let is_complete = |lane: usize| {
                members[lane] & self.warp.live & !(present & mask_of(|other| members[other] == members[lane])) == 0
            };
            let ready =
                lanes(present).filter(|&lane| force || is_complete(lane)).fold(0, |ready, lane| ready | 1 << lane);
            if ready == 0 {
                continue;
            }
            let results = inputs.exchange(collective, ready);
            for path in std::mem::take(&mut self.warp.paths) {
                let served = path.lanes & ready;
                if let Some(operands) = alike(&path).filter(|_| served != 0) {
                    deliver(collective, &operands.dsts, &mut self.registers(file, path.frame), &results, served);
                    self.record(path.pc..path.pc + 1, served);
                    self.pc = path.pc;
                    if force {
                        self.warn(served.trailing_zeros() as usize, || {
                            "a member mask names lanes that never arrive".into()
                        });
                    }
                }
                self.warp.add(Path { lanes: path.lanes & !served, ..path });
                self.warp.add(Path { pc: path.pc + 1, lanes: served, state: PathState::Ready, ..path });
            }
            return true;
        }
        false
    }
}
