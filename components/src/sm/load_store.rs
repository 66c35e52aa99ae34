//! The load/store unit: takes a warp's accesses through the banks, the texture unit and the constant cache.
//!
//! Each of these is a queue that serves in order at a fixed rate, so it is enough to know when it will be free.

use heddle_engine::{Context, Cycle, NEVER};
use heddle_ptx::machine::{AccessKind, Arithmetic, AsyncGroup, CacheHint, Space, WARP_SIZE};
use serde::{Deserialize, Serialize};

use super::Sm;
use super::coalescer::Touched;
use super::l1::{Path, Served, Surroundings};
use super::pending::Close;
use super::pipes::Pipe;
use super::trace::{Entry, Summary};
use super::warp::{Target, Waiter, group_index};
use crate::memory::{self, Kind, Origin, Request, SECTOR_BYTES, Sectors};

/// When each of the unit's queues will be empty.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Queues {
    banks: Cycle,
    texture: Cycle,
    constant: Cycle,
    remote: Cycle,
    /// Whether the L1 has stopped the accesses that go through it.
    l1_is_full: bool,
}

impl Sm {
    #[inline(always)]
    pub(super) fn origin(&self, index: usize) -> Origin {
        let warp = &self.warps[index];
        let mut origin = Origin::default();
        (origin.launch, origin.pc, origin.sm, origin.warp) = (warp.job.0, warp.next, self.index as u16, index as u8);
        origin.block = warp.block_index as u32;
        origin
    }

    /// Queues passes through the banks for a warp, and returns the cycle of the last.
    #[inline(always)]
    pub(super) fn use_banks(&mut self, index: usize, passes: u32, now: Cycle) -> Cycle {
        self.counters.of(self.warps[index].job).bank_passes += u64::from(passes);
        self.queues.banks = self.queues.banks.max(now) + u64::from(passes);
        let has_room_at = self.queues.banks.saturating_sub(self.parameters.shared.queue.into());
        if has_room_at > now {
            self.hold_all(&[Pipe::Shared, Pipe::Global], has_room_at);
        }
        self.queues.banks.saturating_sub(1)
    }

    pub(super) fn shuffle(&mut self, index: usize, now: Cycle) {
        let done_at = self.use_banks(index, 1, now);
        self.warps[index].expect_result(done_at + u64::from(self.parameters.shared.latency) + 1);
    }

    /// Issues the accesses of the warp's present operation.
    #[inline(never)]
    pub(super) fn access_memory(&mut self, index: usize, now: Cycle, context: &mut Context) {
        let warp = &self.warps[index];
        if warp.entry_op != warp.next {
            let ready_at = if warp.op.pipe == Pipe::Constant as u8 {
                now + u64::from(self.parameters.constant.latency)
            } else {
                // An access of no lanes still takes its turn.
                self.use_banks(index, 1, now) + u64::from(self.parameters.shared.latency)
            };
            return self.warps[index].expect_result(ready_at);
        }
        loop {
            let warp = &mut self.warps[index];
            let entry = warp.trace.entries[warp.entry as usize];
            warp.entry += 1;
            match entry {
                Entry::Access(access) if access.lines == 0 => self.access_shared(index, access, now),
                Entry::Access(access) => self.access_lines(index, access, now, context),
                Entry::Started { group, token, .. } => {
                    self.warps[index].batches(group_index(group)).close(Close::Token(token), now);
                    self.release_tokens(index, group_index(group));
                }
                Entry::Line(_) => {}
            }
            let warp = &mut self.warps[index];
            warp.look_ahead();
            if warp.entry_op != warp.next {
                return self.warm_access(index);
            }
        }
    }

    #[inline(always)]
    fn target(&mut self, index: usize, kind: AccessKind) -> Option<Target> {
        let warp = &mut self.warps[index];
        match kind {
            AccessKind::Load | AccessKind::Atomic => Some(Target::Slot(warp.op.slot)),
            AccessKind::AsyncLoad(group) | AccessKind::AsyncStore(group) => Some(warp.open_batch(group)),
            _ => None,
        }
    }

    #[inline(always)]
    fn access_shared(&mut self, index: usize, access: Summary, now: Cycle) {
        let counters = self.counters.of(self.warps[index].job);
        counters.shared_requests += 1;
        counters.shared_bank_conflicts += u64::from(access.conflicts);
        let passes = u64::from(access.passes);
        let shared = &self.parameters.shared;
        let ready_at = if access.space == Space::RemoteShared {
            let cycles = (passes * u64::from(shared.banks) * 4).div_ceil(shared.remote_width.into());
            self.queues.remote = self.queues.remote.max(now) + cycles;
            self.queues.remote + u64::from(shared.remote_latency)
        } else if matches!(access.kind, AccessKind::AsyncLoad(_) | AccessKind::AsyncStore(_)) {
            // A copy reaches the banks as fills do, between the passes of the warps.
            now + passes + u64::from(self.parameters.shared.latency)
        } else {
            let update = if access.kind == AccessKind::Atomic { shared.atomic_latency } else { 0 };
            // Each further pass delays the result by two cycles, though it holds the banks for one.
            self.use_banks(index, access.passes.into(), now)
                + passes.saturating_sub(1)
                + u64::from(self.parameters.shared.latency + update)
        };
        match self.target(index, access.kind) {
            Some(Target::Slot(_)) => self.warps[index].expect_result(ready_at),
            Some(batch) => self.warps[index].pending(batch).delay(ready_at),
            None => {}
        }
    }

    /// Takes an access through the stage before its cache. Returns its path and when its hits are ready.
    #[inline(always)]
    fn first_stage(&mut self, index: usize, access: Summary, now: Cycle) -> (Path, Cycle) {
        let (job, passes) = (self.warps[index].job, u32::from(access.passes));
        if access.space == Space::Constant {
            self.counters.of(job).constant_requests += 1;
            let (constant, replays) = (&self.parameters.constant, passes.saturating_sub(1));
            let start = self.queues.constant.max(now);
            let ready_at = start + u64::from(constant.latency + replays * constant.replay);
            self.queues.constant = start + u64::from(replays * constant.interval);
            if replays > 0 {
                self.hold_all(&[Pipe::Constant], self.queues.constant);
            }
            return (Path::Constant, ready_at);
        }
        let counters = self.counters.of(job);
        counters.l1_requests += 1;
        counters.l1_store_requests += u64::from(matches!(access.kind, AccessKind::Store | AccessKind::AsyncStore(_)));
        if is_bulk(access.kind) {
            (Path::Bulk, now + u64::from(self.parameters.bulk_copy_latency))
        } else if access.space == Space::Texture {
            let cycles = (WARP_SIZE as u32).div_ceil(self.parameters.texture.lanes).max(passes);
            self.counters.of(job).texture_cycles += u64::from(cycles);
            let start = self.queues.texture.max(now);
            self.queues.texture = start + u64::from(cycles);
            let latency = u64::from(self.parameters.texture.latency);
            if start > now + latency {
                self.hold_all(&[Pipe::Texture], start - latency);
            }
            (Path::Cached, start + latency)
        } else {
            let path = if access.hint == CacheHint::BypassL1 { Path::Uncached } else { Path::Cached };
            let is_copy = matches!(access.kind, AccessKind::AsyncLoad(_));
            let passes =
                if is_copy { u32::from(access.lines).div_ceil(self.parameters.l1.tags_per_cycle) } else { passes };
            (path, self.use_banks(index, passes, now) + u64::from(self.parameters.l1.latency))
        }
    }

    #[inline(never)]
    fn access_lines(&mut self, index: usize, access: Summary, now: Cycle, context: &mut Context) {
        let (path, ready_at) = self.first_stage(index, access, now);
        let (origin, target) = (self.origin(index), self.target(index, access.kind));
        let waiter = target.map(|target| Waiter::new(index, target));
        let warp = &mut self.warps[index];
        let (arithmetic, second_operand) = if matches!(access.kind, AccessKind::Atomic | AccessKind::Reduce) {
            let op = &self.residents[usize::from(warp.resident)].program.code.ops[access.op as usize];
            (op.arithmetic, if op.compares { SECTOR_BYTES as u16 } else { 0 })
        } else {
            (Arithmetic::Integer, 0)
        };
        let lines = warp.entry as usize..warp.entry as usize + usize::from(access.lines);
        warp.entry = lines.end as u32;
        let mut around = Surroundings { context, counters: &mut self.counters, extension: &mut self.extension };
        let mut owed = 0;
        for entry in &warp.trace.entries[lines] {
            if let Entry::Line(line) = entry {
                let mut request = request_for(access, line, origin);
                request.arithmetic = arithmetic;
                request.wire_bytes += second_operand;
                owed += u32::from(self.l1.offer(request, path, waiter, &mut around) == Served::Later);
            }
        }
        if let Some(target) = target {
            warp.long_slots |= u32::from(path != Path::Constant) << warp.op.slot;
            let pending = warp.pending(target);
            pending.delay(ready_at);
            pending.expect(owed);
        }
        self.is_disturbed |= self.l1.is_delayed();
        if self.l1.is_full() {
            self.queues.l1_is_full = true;
            self.hold_all(&[Pipe::Global, Pipe::Texture], NEVER);
        }
    }

    /// Takes the replies that have arrived, and retries the lines that wait.
    #[inline(always)]
    pub(super) fn serve_memory(&mut self, now: Cycle, context: &mut Context) {
        let mut around = Surroundings { context, counters: &mut self.counters, extension: &mut self.extension };
        self.l1.serve(&mut around);
        while let Some((waiter, cycle)) = self.l1.take_completed() {
            self.deliver(waiter, cycle, now);
        }
        if self.queues.l1_is_full && !self.l1.is_full() {
            self.queues.l1_is_full = false;
            [Pipe::Global, Pipe::Texture].into_iter().for_each(|pipe| self.holds.release(pipe, now));
        }
    }
}

fn is_bulk(kind: AccessKind) -> bool {
    matches!(kind, AccessKind::AsyncLoad(AsyncGroup::Bulk) | AccessKind::AsyncStore(AsyncGroup::Bulk))
}

/// The request for one line of an access, with its virtual address.
#[inline(always)]
fn request_for(access: Summary, line: &Touched, origin: Origin) -> Request {
    let sectors = Sectors::from_bits(line.sectors);
    let mut request = match access.kind {
        AccessKind::Store | AccessKind::AsyncStore(_) => {
            let partial = sectors - Sectors::from_bits(line.whole_sectors);
            let bytes = u32::from(line.bytes) - (sectors - partial).count() * SECTOR_BYTES;
            Request::write(line.address, sectors, origin).with_partial(partial, bytes as u8)
        }
        AccessKind::Atomic => Request::atomic(line.address, sectors, line.lanes, line.depth, origin),
        AccessKind::Reduce => Request::reduce(line.address, sectors, line.lanes, line.depth, origin),
        _ => Request::read(line.address, sectors, origin),
    };
    request.kind = match (access.kind, access.space) {
        (AccessKind::Prefetch, _) => Kind::Prefetch,
        (_, Space::Local) => Kind::Local,
        (_, Space::Texture) => Kind::Texture,
        (_, Space::Constant) => Kind::Constant,
        _ => Kind::Data,
    };
    if access.hint == CacheHint::Streaming {
        request.hint = memory::CacheHint::EvictFirst;
    }
    request
}
