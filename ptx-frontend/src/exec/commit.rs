//! Applies what the SMs have queued: stores and atomics in parallel by address, then all else in order.

use std::sync::atomic::Ordering;

use super::executor::{Common, Executor};
use super::launch::Launch;
use super::log::{PREFETCH_DISTANCE, Target, shard_of};
use super::outbox::{Origin, Request, Stage, Update};
use super::{DeviceLaunch, Fault, FaultKind, rows};
use crate::isa::FloatEnvironment;

/// What a commit has for the host and the timing model.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Committed {
    /// What `printf` wrote, for the program's standard output.
    pub printed: Vec<u8>,
    /// For the user, each said once.
    pub warnings: Vec<String>,
    /// The first fault.
    pub fault: Option<Fault>,
    /// The kernels that kernels launched, in order.
    pub launches: Vec<DeviceLaunch>,
    /// The SMs that have woken warps, in order.
    pub woken: Vec<usize>,
}

/// One request on its way through the serial part of a commit.
pub(super) struct Commit<'a> {
    pub executor: &'a Executor,
    pub common: &'a mut Common,
    pub committed: &'a mut Committed,
    pub launch: &'a Launch,
    pub sm: usize,
    pub origin: Origin,
}

impl Executor {
    /// Commits the stores and atomics to one of `shards` sets of addresses. All shards may run at once.
    pub fn commit_shard(&self, shard: usize, shards: usize) {
        let _environment = FloatEnvironment::enter();
        let memory = &*self.device.memory;
        let first = self.rotation.load(Ordering::Relaxed) % self.listed_sms().count().max(1);
        for sm in self.listed_sms().skip(first).chain(self.listed_sms().take(first)) {
            let outbox = &self.cores[sm].0.read().outbox;
            outbox.log.commit(memory, shard, shards);
            let mut target = Target { memory, last: None };
            let own = |update: &&Update| shard_of(update.address, update.host_visible, shards) == shard;
            let mut ahead = outbox.updates.iter().filter(own).skip(PREFETCH_DISTANCE);
            for update in outbox.updates.iter().filter(own) {
                if let Some(region) = target.region(update.address, update.ty.bytes() as usize) {
                    ahead.next().into_iter().for_each(|later| rows::prefetch(region.host_pointer(later.address)));
                    update.commit(region);
                    if update.host_visible {
                        memory.note_host_visible_store(update.address, update.ty.bytes() as usize);
                    }
                }
            }
        }
    }

    /// Ends a commit whose shards are all done.
    pub fn commit_finish(&self) -> Committed {
        let (mut committed, mut requests) = (Committed::default(), Vec::new());
        if !self.has_pending() {
            return committed;
        }
        for sm in self.listed_sms() {
            let core = &mut *self.cores[sm].0.write();
            core.outbox.stage = Stage::Committed;
            core.state.woken |= std::mem::take(&mut core.state.awaiting_commit);
            if core.state.woken != 0 {
                committed.woken.push(sm);
            }
            requests.extend(core.outbox.requests.drain(..).map(|(origin, request)| (sm, origin, request)));
        }
        self.listed.iter().for_each(|word| word.store(0, Ordering::Release));
        self.rotation.fetch_add(1, Ordering::Relaxed);

        // A block is there for its whole first epoch and its whole last one, whichever SM comes first.
        requests.sort_by_key(|(_, _, request)| match request {
            Request::Join { .. } => 0,
            Request::Leave => 2,
            _ => 1,
        });
        let (launches, common, _environment) =
            (self.launches.lock(), &mut *self.common.lock(), FloatEnvironment::enter());
        for (sm, origin, request) in requests {
            if let Some(launch) = launches.get(&origin.launch) {
                Commit { executor: self, common, committed: &mut committed, launch, sm, origin }.serve(request);
            }
        }
        committed.woken.sort_unstable();
        committed.woken.dedup();
        committed
    }
}

impl Commit<'_> {
    fn serve(&mut self, request: Request) {
        match request {
            Request::Join { block_slot } => self.join_cluster(block_slot),
            Request::Arrive => self.pass_cluster_barrier(false),
            Request::Leave => self.pass_cluster_barrier(true),
            Request::Remote { rank, offset, action } => self.access_remote(rank, offset, action),
            Request::ModifyWide(address, change) => {
                let mut target = Target { memory: &self.executor.device.memory, last: None };
                let Some(region) = target.region(address, size_of::<u128>()) else { return };
                let mut bytes: [u8; 16] = region.load(address);
                let old = change.apply(&mut bytes);
                region.store(address, bytes);
                if region.kind().is_host_visible() {
                    target.memory.note_host_visible_store(address, bytes.len());
                }
                change.reply.into_iter().for_each(|offset| self.reply(offset.into(), &old));
            }
            Request::Service(service) => self.provide(service),
            Request::Print(text) => self.committed.printed.extend(text),
            Request::Warn(cause) => self.warn(&cause),
            Request::Fault(kind, cause) => self.fault(kind, cause),
        }
    }

    /// Gives the thread that asked a result.
    pub fn reply(&self, offset: usize, bytes: &[u8]) {
        let core = &mut self.executor.cores[self.sm].0.write();
        core.state.warps[usize::from(self.origin.slot)].0.reply(self.origin.lane(), offset, bytes);
    }

    pub fn warn(&mut self, cause: &str) {
        let line = self.launch.executable.notes[self.origin.pc as usize].line;
        if self.common.warned.insert((self.launch.info().kernel.name().to_owned(), line)) {
            self.committed.warnings.push(format!("{cause}, in {}", self.launch.place(self.origin)));
        }
    }

    pub fn fault(&mut self, kind: FaultKind, cause: String) {
        let (launch, origin) = (self.launch, self.origin);
        self.committed.fault.get_or_insert_with(|| Fault {
            launch: launch.id(),
            kind,
            cause,
            place: launch.place(origin),
        });
    }
}
