//! The GPUs behind a journal: live, they answer and the journal keeps it; resuming, the journal answers for them.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::Arc;
use std::{io, mem};

use heddle_components::gpu::Mode;
use heddle_ptx::KernelInfo;
use heddle_ptx::memory::{Allocation, Memory};
use twox_hash::XxHash64;

use super::frames::Reader;
use super::journal::{Answer, Entry, Request};
use super::saver::{Found, Saver};
use super::{CheckpointSettings, pages};
use crate::driver::{ValueWait, end_process, say};
use crate::error::{Code, Error, Result};
use crate::hardware::{Hardware, Launch, Report, Simulated};
use crate::memory::Transfer;
use crate::time::Time;
use crate::timeline::TaskId;

pub(super) struct Journalled {
    pub gpus: Simulated,
    /// Each device's view.
    memories: Vec<Arc<Memory>>,
    settings: CheckpointSettings,
    phase: Phase,
    /// By place among all launches.
    running: BTreeMap<u64, (TaskId, Arc<KernelInfo>)>,
    kernels_ended: u64,
    allocations: Allocations,
    /// Replayed answers that the driver has not asked for yet.
    undelivered: Vec<Answer>,
}

/// The live allocations, which are listed again only when they have changed.
#[derive(Default)]
struct Allocations {
    changes: u64,
    list: Vec<Allocation>,
}

impl Allocations {
    /// Gives the earlier list, if it has changed.
    fn refresh(&mut self, memory: &Memory) -> Option<Vec<Allocation>> {
        let has_changed = mem::replace(&mut self.changes, memory.allocation_changes()) != self.changes;
        has_changed.then(|| mem::replace(&mut self.list, memory.allocations()))
    }
}

enum Phase {
    Replaying(Box<Replay>),
    Live(Box<Saver>),
    /// Saving has failed. The simulation goes on, and the last checkpoint stays as it is.
    Unsaved(Error),
    Closed,
}

struct Replay {
    found: Found,
    journal: Reader,
    end: u64,
    next: Entry,
}

impl Journalled {
    pub(super) fn open(
        gpus: Simulated,
        memories: Vec<Arc<Memory>>,
        settings: &CheckpointSettings,
        process: u64,
    ) -> Result<Self> {
        let mut found = Found::open(settings.folder_of(process))?;
        if let Some(latest) = found.manifest.latest.take_if(|latest| latest.build != settings.build) {
            let (kept, done) = (found.manifest.boundary.as_ref().map_or(0, |it| it.kernels), latest.snapshot.kernels);
            say(&format!(
                "another build of heddle made this checkpoint, so it resumes from the kernel boundary after {kept} of \
                 the {done} kernels that had ended, with cold caches"
            ));
        }
        let phase = match found.manifest.snapshots().last().map(|snapshot| snapshot.journal_bytes) {
            Some(end) if end > found.journal()?.position() => {
                let mut journal = found.journal()?;
                Phase::Replaying(Box::new(Replay { next: journal.json()?, found, journal, end }))
            }
            _ => Phase::Live(Box::new(found.saver()?)),
        };
        memories[0].list_host_visible_stores();
        let (settings, running) = (settings.clone(), BTreeMap::new());
        Ok(Self {
            gpus,
            memories,
            settings,
            phase,
            running,
            kernels_ended: 0,
            allocations: Allocations::default(),
            undelivered: Vec::new(),
        })
    }

    pub(super) fn start(&mut self, task: TaskId, device: usize, now: Time, launch: &Launch, mode: Mode) -> Result {
        let mut entry = Entry::of_start(launch.ordinal, &launch.info);
        let running = (task, Arc::clone(&launch.info));
        if let Some(answers) = self.replay(&entry) {
            let refusal =
                answers.into_iter().find_map(|it| if let Answer::Refused(error) = it { Some(error) } else { None });
            if refusal.is_none() {
                self.running.insert(launch.ordinal, running);
            }
            self.read_on();
            return refusal.map_or(Ok(()), Err);
        }
        if self.running.is_empty() {
            self.with_saver(|saver, this| saver.offer_boundary(&this.memories[0], this.kernels_ended));
        }
        let outcome = self.noting_allocations(&mut entry, |gpus| gpus.start(task, device, now, launch, mode));
        match &outcome {
            Ok(()) => drop(self.running.insert(launch.ordinal, running)),
            Err(error) => entry.answers.push(Answer::Refused(error.clone())),
        }
        self.append(&entry);
        outcome
    }

    /// Whether the journal has an answer for [`Self::advance`], or needs none.
    pub(super) fn can_advance(&self) -> bool {
        !self.undelivered.is_empty() || !matches!(&self.phase, Phase::Replaying(it) if it.next.request != Request::Run)
    }

    pub(super) fn advance(&mut self, until: Time) -> (Time, Vec<Report>) {
        let mut entry = Entry::new(Request::Run, None);
        if self.undelivered.is_empty() {
            if let Some(answers) = self.replay(&entry) {
                self.keep_for_delivery(answers);
            } else {
                let (now, reports) = self.noting_allocations(&mut entry, |gpus| gpus.advance(until));
                let answers = reports.into_iter().filter_map(|report| self.answer_of(report));
                entry.answers = answers.chain([Answer::Reached(now)]).collect();
                entry.shown = self.memories[0].take_host_visible_stores();
                self.append(&entry);
                self.undelivered = entry.answers;
            }
        }
        self.deliver()
    }

    pub(super) fn transfer(&mut self, task: TaskId, transfer: &Transfer) -> Result {
        let request = Request::Transfer { direction: transfer.direction, bytes: transfer.bytes() };
        let mut hasher = XxHash64::default();
        transfer.hash_host_source(&self.memories[0], &mut hasher);
        let mut entry = Entry::new(request, Some(hasher.finish()));
        let is_replayed = self.replay(&entry).is_some();
        let outcome = self.gpus.transfer(task, transfer);
        if is_replayed {
            self.read_on();
        } else {
            entry.shown = transfer.rows_shown_to_host();
            self.append(&entry);
        }
        outcome
    }

    pub(super) fn peek(&mut self, task: TaskId, wait: &ValueWait) -> Result<u64> {
        // The journal keeps what the host can see up to date in any case.
        if !Memory::is_device_address(wait.address) {
            return self.gpus.peek(task, wait);
        }
        let mut entry = Entry::new(Request::Release { address: wait.address }, None);
        if let Phase::Replaying(replay) = &self.phase {
            Code::NotReady.unless(replay.next.request == entry.request)?;
            self.replay(&entry);
            let value = self.gpus.peek(task, wait);
            self.read_on();
            return value;
        }
        let value = self.gpus.peek(task, wait)?;
        if wait.is_over(value) {
            entry.shown.push((wait.address, wait.bytes as u64));
            self.append(&entry);
        }
        Ok(value)
    }

    /// Saves a checkpoint, unless the run has not caught up with the last one. Says whether it did.
    pub(super) fn save(&mut self, wait_for_disk: bool) -> bool {
        // Until the driver has had them, some kernels that the journal has seen end count as running.
        let is_idle = self.running.is_empty();
        self.with_saver(|saver, this| {
            let hardware = this.gpus.save().map_err(io::Error::other)?;
            saver.save(&this.memories[0], this.kernels_ended, is_idle, &hardware, &this.settings.build)?;
            if wait_for_disk { saver.wait_for_disk() } else { Ok(()) }
        })
    }

    /// The last save, at the end of the process. `is_early` if heddle ends it, and not the program.
    pub(super) fn close(&mut self, is_early: bool) -> Result {
        self.save(true);
        match mem::replace(&mut self.phase, Phase::Closed) {
            Phase::Replaying(replay) if !is_early => self.stop_astray(&replay.next.request, "the program's end"),
            Phase::Unsaved(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Does something with the saver, if there is one, and says whether that worked.
    fn with_saver(&mut self, act: impl FnOnce(&mut Saver, &mut Self) -> io::Result<()>) -> bool {
        let mut phase = mem::replace(&mut self.phase, Phase::Closed);
        let outcome = if let Phase::Live(saver) = &mut phase { Some(act(saver, self)) } else { None };
        self.phase = phase;
        if let Some(Err(error)) = &outcome {
            let cause = format!("can't save a checkpoint in {}: {error}", self.settings.folder.display());
            say(&format!("{cause}; the last one is kept, and no more are made"));
            self.phase = Phase::Unsaved(Code::OperatingSystem.because(cause).fatal());
        }
        matches!(outcome, Some(Ok(())))
    }

    fn append(&mut self, entry: &Entry) {
        self.with_saver(|saver, this| saver.append(entry, &this.memories[0]));
    }

    fn noting_allocations<T>(&mut self, entry: &mut Entry, act: impl FnOnce(&mut Simulated) -> T) -> T {
        self.allocations.refresh(&self.memories[0]);
        let outcome = act(&mut self.gpus);
        if let Some(before) = self.allocations.refresh(&self.memories[0]) {
            let lacking = |list: &[Allocation], other: &[Allocation]| {
                let has = |it: &Allocation| {
                    other.binary_search_by_key(&it.start, |it| it.start).is_ok_and(|at| other[at] == *it)
                };
                list.iter().filter(|it| !has(it)).copied().collect()
            };
            (entry.allocated, entry.freed) =
                (lacking(&self.allocations.list, &before), lacking(&before, &self.allocations.list));
        }
        outcome
    }

    fn answer_of(&self, report: Report) -> Option<Answer> {
        let launch = |task| self.running.iter().find(|(_, running)| running.0 == task).map(|(&launch, _)| launch);
        Some(match report {
            Report::Finished(task, record) => Answer::Finished(launch(task)?, record),
            Report::Failed(task, error) => Answer::Failed(launch(task)?, error),
            Report::Printed(text) => Answer::Printed(text),
            Report::Warning(text) => Answer::Warning(text),
        })
    }

    fn deliver(&mut self) -> (Time, Vec<Report>) {
        let (mut now, mut reports) = (Time::default(), Vec::new());
        for answer in mem::take(&mut self.undelivered) {
            match answer {
                Answer::Reached(time) => now = time,
                Answer::Finished(launch, record) => {
                    self.kernels_ended += 1;
                    reports.extend(self.running.remove(&launch).map(|(task, _)| Report::Finished(task, record)));
                }
                Answer::Failed(launch, error) => {
                    reports.extend(self.running.get(&launch).map(|&(task, _)| Report::Failed(task, error)))
                }
                Answer::Printed(text) => reports.push(Report::Printed(text)),
                Answer::Warning(text) => reports.push(Report::Warning(text)),
                Answer::Refused(_) => {}
            }
        }
        (now, reports)
    }

    fn keep_for_delivery(&mut self, answers: Vec<Answer>) {
        self.undelivered.extend(answers);
        self.read_on();
    }

    /// While replaying, checks that `asked` is the journal's next entry, puts what that shows into memory, and gives its
    /// answers. [`Self::read_on`] must follow.
    fn replay(&mut self, asked: &Entry) -> Option<Vec<Answer>> {
        // The GPUs run on by themselves when the host is slow, which it need not be this time.
        while asked.request != Request::Run
            && matches!(&self.phase, Phase::Replaying(it) if it.next.request == Request::Run)
        {
            let answers = self.replay(&Entry::new(Request::Run, None))?;
            self.keep_for_delivery(answers);
        }
        let Phase::Replaying(replay) = &self.phase else { return None };
        if replay.next.request != asked.request {
            self.stop_astray(&replay.next.request, &asked.request.to_string());
        } else if replay.next.data != asked.data && !self.settings.ignore_changed_data {
            self.stop_astray(&replay.next.request, "the same with other data (--ignore-changed-data overlooks that)");
        }
        let Phase::Replaying(replay) = &mut self.phase else { return None };
        or_stop(replay.show(&self.memories));
        Some(mem::take(&mut replay.next.answers))
    }

    /// Moves to the journal's next entry or, at its end, restores the snapshot and goes live.
    ///
    /// That happens at once, since whatever the program did to memory after the last entry it will now do again.
    fn read_on(&mut self) {
        let Phase::Replaying(replay) = &mut self.phase else { return };
        if replay.journal.position() < replay.end {
            replay.next = or_stop(replay.journal.json());
            return;
        }
        let Found { manifest, store, .. } = &replay.found;
        manifest
            .snapshots()
            .last()
            .into_iter()
            .for_each(|snapshot| or_stop(snapshot.restore(&self.memories[0], store)));
        if let Some(latest) = &manifest.latest {
            let state = or_stop(latest.hardware.iter().map(|&name| store.get(name)).collect::<Result<Vec<_>>>());
            let kernel_of = |task| self.running.values().find(|running| running.0 == task).map(|it| Arc::clone(&it.1));
            or_stop(self.gpus.restore(&state.concat(), &kernel_of));
        } else {
            // No kernel runs at a boundary, so the program would wait for ever for one that the journal doesn't end.
            let ends =
                |launch| self.undelivered.iter().any(|it| matches!(it, Answer::Finished(ended, _) if ended == launch));
            or_stop(self.running.keys().all(ends).then_some(()).ok_or_else(|| replay.found.damaged_journal()));
        }
        let kernels = manifest.snapshots().last().map_or(0, |snapshot| snapshot.kernels);
        say(&format!("resumed after {kernels} kernels"));
        self.phase = Phase::Live(Box::new(or_stop(replay.found.saver())));
    }

    fn stop_astray(&self, expected: &Request, found: &str) -> ! {
        say(&format!(
            "error: the program takes another path than it did before the checkpoint in {}: after {} kernels came \
             {expected}, and now comes {found}",
            self.settings.folder.display(),
            self.kernels_ended
        ));
        end_process(1)
    }
}

impl Replay {
    /// Makes memory what the next entry says.
    fn show(&mut self, memories: &[Arc<Memory>]) -> Result {
        for allocation in &self.next.freed {
            memories[0].free(allocation.start)?;
        }
        for &Allocation { start, bytes, kind, device, .. } in &self.next.allocated {
            let memory = memories.get(device).ok_or_else(|| self.found.damaged_journal())?;
            memory.allocate_at(start, bytes, kind)?;
        }
        for group in pages::groups(self.next.shown.iter().copied()) {
            if !pages::scatter(&memories[0], &group, &self.journal.bytes()?) {
                return Err(self.found.damaged_journal());
            }
        }
        Ok(())
    }
}

/// A program that can't be brought to its checkpoint must not go on with made-up answers.
fn or_stop<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| {
        say(&format!("error: can't resume: {error}"));
        end_process(1)
    })
}
