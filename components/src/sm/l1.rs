//! The SM's side of the memory system: its L1 and constant caches, and the lines that wait for them or the network.

use std::collections::VecDeque;

use heddle_engine::{Build, Context, Cycle, JobId, NEVER, PerJob, Report, Result, Slot};
use serde::{Deserialize, Serialize};

use super::SmExtension;
use super::counters::SmCounters;
use super::parameters::SmParameters;
use super::warp::Waiter;
use crate::memory::cache::{CacheCore, Eviction, Geometry, Lookup};
use crate::memory::{
    CacheHint, Downstream, Kind, LINE_BYTES, MemoryPort, Operation, Origin, Reply, Request, Sectors, Translator,
};
use crate::warm::warm;

/// Stands for a read that no warp waits for.
const NOBODY: Waiter = Waiter(u32::MAX);
/// A window that looks up more lines than this is likely to touch most sets.
const MANY_LINES: u32 = 24;
/// How many of the lines that wait are asked of the host ahead.
const WARMED_LINES: usize = 6;
const CONSTANT_WAYS: u32 = 4;
const CONSTANT_MSHRS: u32 = 8;
/// A fetch's id holds its MSHR, and above that the low bits of its cycle.
const MSHR_BITS: u32 = 12;
const MSHR_MASK: u32 = (1 << MSHR_BITS) - 1;
pub(super) const MAX_MSHRS: u32 = 1 << MSHR_BITS;

#[inline(always)]
fn stamped(mshr: u32, now: Cycle) -> u32 {
    (now as u32) << MSHR_BITS | mshr
}

/// Whether a reply goes straight to the waiter in its id.
#[inline(always)]
fn is_direct(reply: &Reply) -> bool {
    reply.operation == Operation::Atomic || reply.hint == CacheHint::Coherent
}

/// The way that a line takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Path {
    Cached,
    Uncached,
    Constant,
    /// Past the L1, in a queue of its own that holds no warp up.
    Bulk,
}

/// Whether a line's waiter needs to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Served {
    Now,
    /// [`L1::take_completed`] will give the waiter.
    Later,
}

/// The parts of the SM that the L1 uses.
pub(super) struct Surroundings<'a, 'b> {
    pub context: &'a mut Context<'b>,
    pub counters: &'a mut PerJob<SmCounters>,
    pub extension: &'a mut Option<Slot<dyn SmExtension>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Line {
    request: Request,
    path: Path,
    waiter: Waiter,
    translated_at: Cycle,
}

/// Fences go one at a time, each for all who asked while the last was under way.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Fences {
    replies_owed: u32,
    under_way: Vec<Waiter>,
    next: Vec<Waiter>,
    origin: Origin,
}

#[derive(Serialize, Deserialize)]
pub(super) struct L1 {
    data: CacheCore<Waiter>,
    constants: CacheCore<Waiter>,
    port: MemoryPort,
    translator: Translator,
    waiting: VecDeque<Line>,
    bulk: VecDeque<Line>,
    fences: Fences,
    completed: VecDeque<(Waiter, Cycle)>,
    queue: usize,
    write_allocate: bool,
    fill_latency: Cycle,
    constant_latency: Cycle,
    bulk_latency: Cycle,
    /// The lines offered in this window.
    #[serde(skip)]
    offered: u32,
    #[serde(skip)]
    is_warm: bool,
}

impl L1 {
    pub fn new(parameters: &SmParameters, port: Downstream, build: &Build) -> Result<Self> {
        let (l1, constant) = (&parameters.l1, &parameters.constant);
        let mut constants = Geometry::new(constant.size.into(), CONSTANT_WAYS, CONSTANT_MSHRS);
        constants.fetch_bytes = LINE_BYTES as u32;
        Ok(Self {
            data: CacheCore::with_policies(Geometry::new(l1.size.into(), l1.ways, l1.mshrs), &l1.policies)?,
            constants: CacheCore::new(constants).map_err(|cause| format!("`constant`: {cause}"))?,
            port: MemoryPort::new(port, build)?,
            translator: Translator::new(build)?,
            waiting: VecDeque::new(),
            bulk: VecDeque::new(),
            fences: Fences::default(),
            completed: VecDeque::new(),
            queue: l1.queue as usize,
            write_allocate: l1.write_allocate,
            fill_latency: l1.fill_latency.into(),
            constant_latency: constant.miss_latency.into(),
            bulk_latency: parameters.bulk_copy_latency.into(),
            offered: 0,
            is_warm: false,
        })
    }

    /// Empties the caches, as the start of a kernel does, and gives the data cache `bytes`.
    pub fn restart(&mut self, bytes: u32) {
        self.data.resize(bytes.into());
        self.constants.invalidate_all();
    }

    pub fn report(&mut self, report: &mut Report) {
        self.data.report(report);
        self.translator.report(report);
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= self.queue
    }

    /// Whether lines wait, here or for room in the network.
    #[inline(always)]
    pub fn is_delayed(&self) -> bool {
        self.port.backlog() | self.waiting.len() | self.bulk.len() != 0
    }

    /// Takes one line of an access, with its virtual address.
    #[inline(always)]
    pub fn offer(
        &mut self,
        mut request: Request,
        path: Path,
        waiter: Option<Waiter>,
        around: &mut Surroundings,
    ) -> Served {
        self.offered = self.offered.wrapping_add(1);
        let translated_at;
        (request.address, translated_at) = self.translator.translate(request.address, &request.origin, around.context);
        let line = Line { request, path, waiter: waiter.unwrap_or(NOBODY), translated_at };
        if self.queue_of(path).is_empty()
            && let Some(served) = self.try_line(&line, around)
        {
            return served;
        }
        self.queue_of(path).push_back(line);
        Served::Later
    }

    #[inline(always)]
    fn queue_of(&mut self, path: Path) -> &mut VecDeque<Line> {
        if path == Path::Bulk { &mut self.bulk } else { &mut self.waiting }
    }

    /// Completes `waiter` once every store and atomic that has been offered is performed.
    pub fn fence(&mut self, origin: Origin, waiter: Waiter) {
        let line = Line { request: Request::fence(0, origin), path: Path::Uncached, waiter, translated_at: 0 };
        self.waiting.push_back(line);
    }

    /// Serves a line, or returns `None` if it must wait.
    #[inline(always)]
    fn try_line(&mut self, line: &Line, around: &mut Surroundings) -> Option<Served> {
        let request = &line.request;
        if line.translated_at > around.context.now() {
            return None;
        }
        match (request.operation, line.path) {
            (Operation::Read, Path::Cached)
                if !around.extension.as_mut().is_some_and(|extension| bypasses(&mut **extension, *request)) =>
            {
                self.read(line, around)
            }
            (Operation::Read, Path::Constant) => self.read_constant(*line, around),
            (Operation::Fence, _) => {
                self.fences.next.push(line.waiter);
                self.fences.origin = request.origin;
                self.start_fence(around.context);
                Some(Served::Later)
            }
            _ => self.port.is_clear(around.context).then(|| self.pass_on(line, around)),
        }
    }

    #[inline(always)]
    fn read(&mut self, line: &Line, around: &mut Surroundings) -> Option<Served> {
        let (request, now) = (&line.request, around.context.now());
        if self.port.backlog() > 0 && !self.port.is_clear(around.context) {
            return None;
        }
        // Taken apart at once: a copy of the whole would wait for every store that the host has under way.
        let (served, missing, mshr, evicted) = match self.data.read(request, line.waiter) {
            Lookup::Blocked => return None,
            Lookup::Hit => (Served::Now, Sectors::NONE, 0, None),
            Lookup::Miss(miss) => (Served::Later, miss.fetch, miss.id, address_of(miss.evicted)),
        };
        let counters = around.counters.of(JobId(request.origin.launch));
        let (sectors, fetched) = (request.sectors.count(), missing.count());
        counters.l1_sectors += u64::from(sectors);
        counters.l1_sector_hits += u64::from(sectors.saturating_sub(fetched));
        counters.l1_sectors_fetched += u64::from(fetched);
        if fetched > 0 {
            let mut fetch = *request;
            (fetch.id, fetch.sectors) = (stamped(mshr, now), missing);
            self.port.send_at(around.context, fetch, now);
        }
        if around.extension.is_some() || self.data.has_prefetcher() {
            self.show_read(*request, served == Served::Now, evicted, around);
        }
        Some(served)
    }

    /// Tells the extension and the prefetcher of a read.
    #[inline(never)]
    fn show_read(&mut self, request: Request, hit: bool, evicted: Option<u64>, around: &mut Surroundings) {
        let (request, now) = (&request, around.context.now());
        match around.extension {
            Some(extension) if hit => extension.hit(now, request),
            Some(extension) => extension.missed(now, request),
            None => {}
        }
        note_eviction(around.extension, evicted, request, now);
        let port = &mut self.port;
        self.data.prefetch(
            request,
            hit,
            |_| true,
            |mut prefetch, evicted| {
                around.counters.of(JobId(request.origin.launch)).l1_sectors_fetched +=
                    u64::from(prefetch.sectors.count());
                prefetch.id = stamped(prefetch.id, now);
                port.send_at(around.context, prefetch, now);
                note_eviction(around.extension, address_of(evicted), &prefetch, now);
            },
        );
    }

    #[inline(never)]
    fn read_constant(&mut self, line: Line, around: &mut Surroundings) -> Option<Served> {
        match self.constants.read(&line.request, line.waiter) {
            Lookup::Blocked => None,
            Lookup::Hit => Some(Served::Now),
            Lookup::Miss(miss) => {
                let mut fetch = line.request;
                (fetch.id, fetch.sectors) = (miss.id, miss.fetch);
                if !miss.fetch.is_empty() {
                    around.counters.of(JobId(fetch.origin.launch)).constant_sectors_fetched +=
                        u64::from(miss.fetch.count());
                    self.port.send_at(around.context, fetch, around.context.now());
                }
                Some(Served::Later)
            }
        }
    }

    /// Sends a store, an atomic or an uncached read to the next level.
    #[inline(always)]
    fn pass_on(&mut self, line: &Line, around: &mut Surroundings) -> Served {
        let (mut request, now) = (line.request, around.context.now());
        let counters = around.counters.of(JobId(request.origin.launch));
        let sectors = u64::from(request.sectors.count());
        counters.l1_sectors += if line.path == Path::Bulk { 0 } else { sectors };
        match request.operation {
            Operation::Read => {
                counters.l1_sectors_fetched += sectors;
                request.hint = CacheHint::Coherent;
            }
            Operation::Write if line.path == Path::Cached => {
                // The L1 keeps track of what was written, as a write-back cache does, but never has to send it.
                let written = self.data.write_back(&request, self.write_allocate);
                counters.l1_sectors_written += sectors;
                counters.l1_sector_hits += u64::from(written.hit.count());
                note_eviction(around.extension, address_of(written.evicted), &request, now);
            }
            operation => {
                self.data.invalidate(request.address);
                *if operation == Operation::Write {
                    &mut counters.l1_sectors_written
                } else {
                    &mut counters.l1_sectors_updated
                } += sectors;
            }
        }
        request.id = line.waiter.0;
        self.port.send_at(around.context, request, now);
        if request.operation.is_answered() { Served::Later } else { Served::Now }
    }

    fn start_fence(&mut self, context: &mut Context) {
        let fences = &mut self.fences;
        while fences.replies_owed == 0 && fences.under_way.len() + fences.next.len() > 0 {
            self.completed.extend(fences.under_way.drain(..).map(|waiter| (waiter, context.now())));
            std::mem::swap(&mut fences.under_way, &mut fences.next);
            if !fences.under_way.is_empty() {
                fences.replies_owed = self.port.fence(context, fences.origin, 0);
            }
        }
    }

    /// The next cycle at which [`L1::serve`] has something to do.
    #[inline(always)]
    pub fn due_at(&self, context: &Context) -> Cycle {
        if !self.is_delayed() {
            return self.port.ready_at(context);
        }
        let now = context.now();
        let head_due = |queue: &VecDeque<Line>| match queue.front() {
            Some(line) if line.request.operation == Operation::Fence => now + 1,
            Some(line) if line.translated_at > now => line.translated_at,
            _ => NEVER,
        };
        self.port
            .ready_at(context)
            .min(head_due(&self.waiting))
            .min(head_due(&self.bulk))
            .min(self.port.room_at(context))
    }

    /// Takes the replies that have arrived and retries the lines that wait.
    #[inline(always)]
    pub fn serve(&mut self, around: &mut Surroundings) {
        while let Some(reply) = self.port.recv(around.context) {
            self.receive(&reply, around);
        }
        if self.waiting.len() | self.bulk.len() != 0 {
            self.retry(around);
        }
    }

    #[inline(never)]
    fn retry(&mut self, around: &mut Surroundings) {
        for path in [Path::Cached, Path::Bulk] {
            while let Some(&line) = self.queue_of(path).front()
                && let Some(served) = self.try_line(&line, around)
            {
                self.queue_of(path).pop_front();
                self.warm_queue(path);
                if served == Served::Now {
                    self.completed.push_back((line.waiter, around.context.now() + self.fill_latency));
                }
            }
        }
    }

    /// Asks the host for a line that waits further back, and for the set of one that it has loaded by now.
    #[inline(always)]
    fn warm_queue(&mut self, path: Path) {
        let queue = self.queue_of(path);
        queue.get(WARMED_LINES - 1).into_iter().for_each(warm);
        if let Some(address) = queue.get(WARMED_LINES / 2 - 1).map(|line| line.request.address) {
            self.data.warm(address);
        }
    }

    #[inline(always)]
    fn receive(&mut self, reply: &Reply, around: &mut Surroundings) {
        let now = around.context.now();
        let completed = &mut self.completed;
        if reply.operation == Operation::Fence {
            self.fences.replies_owed -= 1;
            self.start_fence(around.context);
        } else if is_direct(reply) {
            let waiter = Waiter(reply.id);
            completed.push_back((waiter, now + if waiter.is_bulk() { self.bulk_latency } else { self.fill_latency }));
        } else if reply.kind == Kind::Constant {
            self.constants
                .fill(reply.id, reply.sectors, |waiter| completed.push_back((waiter, now + self.constant_latency)));
        } else {
            let latency = stamped(0, now).wrapping_sub(reply.id & !MSHR_MASK) >> MSHR_BITS;
            around.counters.of(JobId(reply.origin.launch)).l1_miss_latency.record(latency.into());
            self.data.fill(reply.id & MSHR_MASK, reply.sectors, |waiter| {
                completed.push_back((waiter, now + self.fill_latency))
            });
            around.extension.iter_mut().for_each(|extension| extension.filled(now, reply.address));
        }
    }

    /// The next waiter whose line has been served, and when its data is ready.
    #[inline(always)]
    pub fn take_completed(&mut self) -> Option<(Waiter, Cycle)> {
        loop {
            let completed = self.completed.pop_front()?;
            if completed.0 != NOBODY {
                return Some(completed);
            }
        }
    }

    /// Loads into the host's cache what the replies that are on their way will touch, and all the tags if the last
    /// window used many. Returns most of the warps that the replies are for.
    pub fn warm(&mut self, context: &Context) -> u64 {
        self.is_warm = std::mem::take(&mut self.offered) > MANY_LINES;
        if self.is_warm {
            self.data.warm_all();
        }
        self.waiting.iter().take(WARMED_LINES).for_each(warm);
        let mut warps = 0;
        for reply in self.port.upcoming(context) {
            warps |= 1 << (reply.origin.warp % 64);
            let mut fill = *reply;
            fill.id &= MSHR_MASK;
            self.data.warm_fill(&fill);
        }
        // A reply names only the first warp that waits for it.
        if (warps != 0 || self.is_warm) && self.data.warm_waiters() { u64::MAX } else { warps }
    }

    /// Whether all the tags are in the host's cache.
    #[inline(always)]
    pub fn is_warm(&self) -> bool {
        self.is_warm
    }

    /// Loads into the host's cache the set of a virtual address.
    #[inline(always)]
    pub fn warm_line(&self, address: u64) {
        self.data.warm(Translator::untranslated(address));
    }

    /// What is unfinished, for the report of a deadlock.
    pub fn waiting_for(&self) -> Option<String> {
        let (fills, lines) =
            (self.data.outstanding() + self.constants.outstanding(), self.waiting.len() + self.bulk.len());
        let fences = self.fences.replies_owed;
        (fills + fences > 0 || lines > 0)
            .then(|| format!("{fills} fills and {fences} fence replies on port `memory`, with {lines} lines queued"))
    }
}

#[inline(always)]
fn address_of(evicted: Option<Eviction>) -> Option<u64> {
    evicted.map(|evicted| evicted.address)
}

#[inline(always)]
fn note_eviction(extension: &mut Option<Slot<dyn SmExtension>>, evicted: Option<u64>, by: &Request, now: Cycle) {
    if let (Some(extension), Some(evicted)) = (extension, evicted) {
        extension.evicted(now, evicted, &{ *by });
    }
}

/// It takes a copy of the request, so that its caller can keep its own in the host's registers.
#[inline(never)]
fn bypasses(extension: &mut dyn SmExtension, request: Request) -> bool {
    extension.bypasses(&request)
}
