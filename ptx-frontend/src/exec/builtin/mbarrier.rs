//! Barriers that live in shared memory.

use serde::{Deserialize, Serialize};

use super::{Builtin, ORDERED, Pointer};
use crate::exec::access::{Target, check_alignment};
use crate::exec::block::Block;
use crate::exec::call::groups;
use crate::exec::code::{Action, Op, Pc};
use crate::exec::context::Pause;
use crate::exec::outbox::{Remote, Request};
use crate::exec::{FaultKind, Trap, WarpView};
use crate::ir::{AddressSpace, Effects};
use crate::isa::{self, Row, lanes};
use crate::machine::{AsyncGroup, Unit};
use crate::syntax::Type;

const COUNT_BITS: u32 = 20;
const MAX_COUNT: i64 = (1 << COUNT_BITS) - 1;
/// A warp that finds a barrier incomplete so often in a row begins to sleep between its tests, and at last blocks, so
/// that a wait which nobody will end shows as a deadlock.
const FAILURES_BEFORE_SLEEP: u32 = 16;
const FAILURES_BEFORE_BLOCKING: u32 = 8192;
const LONGEST_SLEEP_NANOSECONDS: u32 = 4000;
/// The most operations on either side of a test, in a loop that does nothing else.
const SPIN_LOOP_OPS: usize = 6;

/// The 64 bits of an `mbarrier`, which are also the state that an arrival returns.
#[derive(Clone, Copy)]
struct State {
    expected: i64,
    pending: i64,
    transactions: i64,
    phase: bool,
}

impl From<u64> for State {
    fn from(bits: u64) -> Self {
        let count = |field: u32| (bits >> (field * COUNT_BITS)) as i64 & MAX_COUNT;
        Self {
            expected: count(0),
            pending: count(1),
            transactions: (bits << 1) as i64 >> (2 * COUNT_BITS + 1),
            phase: bits >> 63 != 0,
        }
    }
}

impl From<State> for u64 {
    fn from(state: State) -> Self {
        let counts = state.expected | state.pending << COUNT_BITS | state.transactions << (2 * COUNT_BITS);
        counts as u64 & u64::MAX >> 1 | u64::from(state.phase) << 63
    }
}

pub(in crate::exec) fn describe(bits: u64) -> String {
    let State { expected, pending, transactions, .. } = bits.into();
    format!("which lacks {pending} of its {expected} arrivals, and {transactions} bytes")
}

/// A change to an `mbarrier`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Signal {
    /// Taken off the pending count.
    arrivals: i32,
    /// Added to the transaction count.
    transactions: i32,
    /// Whether later phases expect as many arrivals fewer.
    drops: bool,
}

impl Signal {
    pub fn transactions(transactions: i32) -> Self {
        Self { arrivals: 0, transactions, drops: false }
    }

    fn arrivals(arrivals: i32) -> Self {
        Self { arrivals, transactions: 0, drops: false }
    }
}

impl Block {
    /// Changes an `mbarrier`, and gives its state before.
    pub(in crate::exec) fn signal(&mut self, address: u32, signal: Signal) -> Result<u64, String> {
        let place = self
            .shared_range(address, 8)
            .ok_or_else(|| format!("there is no mbarrier at shared address {address:#x}"))?;
        let before: u64 = bytemuck::pod_read_unaligned(place);
        let mut state = State::from(before);
        state.pending -= i64::from(signal.arrivals);
        state.expected -= i64::from(if signal.drops { signal.arrivals } else { 0 });
        state.transactions += i64::from(signal.transactions);
        if ![state.pending, state.expected, state.transactions.abs()]
            .iter()
            .all(|count| (0..=MAX_COUNT).contains(count))
        {
            return Err(format!(
                "a count of the mbarrier at shared address {address:#x}, {}, leaves its range",
                describe(before)
            ));
        }
        let completes = state.pending == 0 && state.transactions == 0;
        if completes {
            (state.pending, state.phase) = (state.expected, !state.phase);
        }
        place.copy_from_slice(&u64::from(state).to_le_bytes());
        if completes {
            self.wake_remote_waiters();
        }
        Ok(before)
    }
}

impl WarpView<'_, '_> {
    /// The rank of an `mbarrier`'s block, unless that is this one, and its address there.
    pub(in crate::exec) fn mbarrier_place(
        &mut self,
        lane: usize,
        space: AddressSpace,
        address: u64,
    ) -> Result<(Option<u32>, u32), Trap> {
        check_alignment(lane, address, 8)?;
        match self.context.target(space, address) {
            Target::Shared(offset) => self.context.shared(lane, offset, 8).map(|_| (None, offset)),
            Target::Remote(rank, offset) => Ok((Some(rank), offset)),
            _ => Err(Trap::new(
                FaultKind::InvalidAddressSpace,
                lane,
                format!("the mbarrier at {address:#x} is not in shared memory"),
            )),
        }
    }

    /// Changes an `mbarrier`: in this block at once, giving its state before; in another at the commit.
    pub(super) fn signal(
        &mut self,
        lane: usize,
        space: AddressSpace,
        address: u64,
        signal: Signal,
    ) -> Result<u64, Trap> {
        match self.mbarrier_place(lane, space, address)? {
            (None, offset) => self
                .context
                .block
                .signal(offset, signal)
                .map_err(|cause| Trap::new(FaultKind::IllegalInstruction, lane, cause)),
            (Some(rank), offset) => {
                self.context.request(lane, Request::Remote { rank, offset, action: Remote::Signal(signal) });
                Ok(0)
            }
        }
    }
}

/// An ordered instruction that does the same for each lane and its `mbarrier`.
fn for_each_lane(
    pointer: Pointer,
    act: impl Fn(&mut WarpView<'_, '_>, usize, u64) -> Result<(), Trap> + Send + Sync + 'static,
) -> Builtin {
    Builtin::new("SYNCS", Unit::Barrier, ORDERED, move |warp| {
        let addresses = warp.addresses(pointer);
        warp.context.warp.failed_waits = 0;
        lanes(warp.lanes).try_for_each(|lane| act(warp, lane, addresses[lane]))
    })
}

/// Reads the number of arrivals.
pub fn initialize(pointer: Pointer) -> Builtin {
    for_each_lane(pointer, move |warp, lane, address| {
        let count = i64::from(warp.source(1).0[lane]);
        if count > MAX_COUNT {
            return Err(Trap::new(
                FaultKind::IllegalInstruction,
                lane,
                format!("an mbarrier cannot expect {count} arrivals"),
            ));
        }
        warp.mbarrier_place(lane, pointer.space, address)?;
        let state = State { expected: count, pending: count, transactions: 0, phase: false };
        warp.write(lane, pointer.space, address, &u64::from(state).to_le_bytes())
    })
}

pub fn invalidate(pointer: Pointer) -> Builtin {
    for_each_lane(pointer, move |warp, lane, address| warp.mbarrier_place(lane, pointer.space, address).map(drop))
}

/// Reads the bytes that it `expects`, or else completes.
pub fn transact(pointer: Pointer, expects: bool) -> Builtin {
    for_each_lane(pointer, move |warp, lane, address| {
        let bytes = warp.source(1).0[lane] as i32;
        warp.signal(
            lane,
            pointer.space,
            address,
            Signal::transactions(if expects { bytes } else { bytes.wrapping_neg() }),
        )
        .map(drop)
    })
}

/// Reads the number of arrivals and the bytes that it expects, and writes the state.
pub fn arrive(pointer: Pointer, drops: bool) -> Builtin {
    for_each_lane(pointer, move |warp, lane, address| {
        let [arrivals, transactions] = [1, 2].map(|source| warp.source(source).0[lane] as i32);
        let state = warp.signal(lane, pointer.space, address, Signal { arrivals, transactions, drops })?;
        warp.registers.set_lane(warp.operands.dsts[0], Type::B64, lane, state);
        Ok(())
    })
}

/// `cp.async.mbarrier.arrive`. Unless the arrival is `counted` already, it first adds to those that are pending.
pub fn arrive_after_copies(pointer: Pointer, counted: bool) -> Builtin {
    Builtin::new("ARRIVES.LDGSTSBAR", Unit::Memory, ORDERED, move |warp| {
        let addresses = warp.addresses(pointer);
        for (address, group) in groups(warp.lanes, |lane| addresses[lane]) {
            let (lane, count) = (group.trailing_zeros() as usize, group.count_ones());
            warp.mbarrier_place(lane, pointer.space, address)?;
            if !counted {
                warp.signal(lane, pointer.space, address, Signal::arrivals(-(count as i32)))?;
            }
            warp.signal_later(lane, address as u32, Signal::arrivals(1), count, AsyncGroup::Copy)?;
        }
        Ok(())
    })
}

pub fn pending_count() -> Builtin {
    Builtin::new("SHF", Unit::Alu, Effects::NONE, |warp| {
        warp.set(0, &Row(std::array::from_fn(|lane| State::from(warp.source_u64(0, lane)).pending as u32)));
        Ok(())
    })
}

/// `test_wait` and `try_wait`: reads a state, or with `by_parity` the parity of a phase.
pub fn test(pointer: Pointer, by_parity: bool) -> Builtin {
    Builtin::new("SYNCS.PHASECHK", Unit::Barrier, ORDERED, move |warp| {
        let (addresses, mut complete, mut awaited) = (warp.addresses(pointer), 0, None);
        for (address, group) in groups(warp.lanes, |lane| addresses[lane]) {
            let (lane, mut bits) = (group.trailing_zeros() as usize, [0; 8]);
            let (_, offset) = warp.mbarrier_place(lane, pointer.space, address)?;
            warp.read(lane, pointer.space, address, &mut bits)?;
            let current = State::from(u64::from_le_bytes(bits)).phase;
            for lane in lanes(group) {
                let phase = if by_parity {
                    warp.source(1).0[lane] & 1 != 0
                } else {
                    State::from(warp.source_u64(1, lane)).phase
                };
                if phase == current { awaited = Some(offset) } else { complete |= 1 << lane }
            }
        }
        let context = &mut *warp.context;
        let failures = if complete == 0 { context.warp.failed_waits.saturating_add(1) } else { 0 };
        (context.warp.failed_waits, context.warp.awaited_mbarrier) = (failures, awaited);
        if failures > FAILURES_BEFORE_BLOCKING {
            // It returns after the next completion in its block, which may be of another barrier that it polls.
            context.warp.failed_waits = 0;
            context.pause(Pause::Blocked);
        } else if failures > 0 && is_spin_loop(context.ops, context.pc) {
            context.pause(Pause::Blocked);
        } else {
            if failures > FAILURES_BEFORE_SLEEP {
                context.pause(Pause::Sleep(failures.min(LONGEST_SLEEP_NANOSECONDS)));
            }
            warp.set_predicate(0, complete);
        }
        Ok(())
    })
}

/// Whether the test at `pc` is in a loop that only looks at its result: one with no counter, clock or access.
fn is_spin_loop(ops: &[Op], pc: Pc) -> bool {
    let is_idle = |op: &Op| match &op.action {
        Action::Compute(operation) => {
            matches!(
                operation.form().op,
                isa::Op::Mov | isa::Op::Selp | isa::Op::Setp { .. } | isa::Op::Cvt(_) | isa::Op::And | isa::Op::Not
            )
        }
        action => matches!(action, Action::Branch(_)),
    };
    let after = ops[pc as usize + 1..].iter().take(SPIN_LOOP_OPS).take_while(|op| is_idle(op));
    let header = after
        .filter_map(|op| if let Action::Branch(target) = op.action { Some(target) } else { None })
        .find(|&target| target <= pc);
    header
        .map(|header| &ops[header as usize..pc as usize])
        .is_some_and(|before| before.len() <= SPIN_LOOP_OPS && before.iter().all(is_idle))
}
