//! Tags, sectors and MSHRs, with no notion of time. An SM embeds one as its L1; the cache component wraps one.

use heddle_engine::{Choice, Report, Result, Slot as PolicySlot, parameters};
use serde::{Deserialize, Serialize};

use super::mshr::Mshrs;
use super::prefetch::Prefetcher;
use super::replacement::{Replacement, Set};
use super::tags::{Line, MAX_MSHRS, MAX_WAYS, Slot, Tags};
use crate::memory::{CacheHint, Kind, LINE_BYTES, PHYSICAL_BITS, Reply, Request, Sectors};

/// The most bytes that one cache can hold.
const MAX_BYTES: u64 = 1 << 34;

/// The shape of a cache. Lines are 128 bytes, in four sectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Geometry {
    /// The capacity.
    pub bytes: u64,
    /// Lines in a set.
    pub ways: u32,
    /// How many lines can await a fill.
    pub mshrs: u32,
    /// How many reads can wait for those fills.
    pub waiters: u32,
    /// A miss fetches aligned blocks of this many bytes: 32, 64 or 128.
    pub fetch_bytes: u32,
}

impl Geometry {
    /// A cache that fetches single sectors, with room for eight waiters for each MSHR.
    pub fn new(bytes: u64, ways: u32, mshrs: u32) -> Self {
        Self { bytes, ways, mshrs, waiters: mshrs.saturating_mul(8), fetch_bytes: 32 }
    }

    fn check(&self) -> Result<(), String> {
        let Self { bytes, ways, mshrs, waiters, fetch_bytes } = *self;
        let set_bytes = u64::from(ways) * LINE_BYTES;
        if !(1..=MAX_WAYS as u32).contains(&ways) {
            Err(format!("a cache has 1 to {MAX_WAYS} ways, not {ways}"))
        } else if bytes == 0 || bytes % set_bytes != 0 {
            Err(format!("{bytes} bytes don't make whole sets: {ways} ways of {LINE_BYTES} bytes take {set_bytes}"))
        } else if bytes > MAX_BYTES {
            Err(format!("a cache holds at most {} GiB, not {bytes} bytes", MAX_BYTES >> 30))
        } else if !(1..=MAX_MSHRS).contains(&mshrs) {
            Err(format!("a cache has 1 to {MAX_MSHRS} MSHRs, not {mshrs}"))
        } else if waiters == 0 {
            Err("a cache needs room for at least one waiting read".into())
        } else if ![32, 64, 128].contains(&fetch_bytes) {
            Err(format!("a cache fetches 32, 64 or 128 bytes at a time, not {fetch_bytes}"))
        } else {
            Ok(())
        }
    }
}

parameters! {
    /// The policies of a cache.
    #[non_exhaustive]
    pub struct Policies {
        /// Which line leaves a set.
        replacement: Choice<dyn Replacement> = Choice::named("Lru"),
        /// Which lines to fetch before they are asked for.
        prefetcher: Option<Choice<dyn Prefetcher>> = None,
    }
}

/// What became of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Every sector is here.
    Hit,
    /// The waiter is kept until [`CacheCore::fill`] releases it.
    Miss(Miss),
    /// The MSHRs are full, or the whole set awaits fills. Nothing changed: try again after the next fill.
    Blocked,
}

/// What a read that missed leaves its caller to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Miss {
    /// The sectors that were here.
    pub hit: Sectors,
    /// The sectors to request from the next level: none, if all are on their way already.
    pub fetch: Sectors,
    /// What to pass to [`CacheCore::fill`] with them. It is below the number of MSHRs.
    pub id: u32,
    /// The line that made room.
    pub evicted: Option<Eviction>,
}

/// What became of a write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// Whether the cache holds the line now. If not, the write must go on to the next level.
    pub kept: bool,
    /// The sectors that were here before, whole or partly written.
    pub hit: Sectors,
    /// The line that made room.
    pub evicted: Option<Eviction>,
}

/// A line that left the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Eviction {
    /// Its address.
    pub address: u64,
    /// The sectors to write back.
    pub dirty: Sectors,
    /// Those of them that were only partly written, and never fetched.
    pub partial: Sectors,
}

impl Eviction {
    /// The write that takes the dirty sectors to the next level, if there are any, on behalf of `cause`.
    #[inline(always)]
    pub fn write_back(&self, cause: &Request) -> Option<Request> {
        let write = Request::write(self.address, self.dirty, cause.origin).with_partial(self.partial, 0);
        (!self.dirty.is_empty()).then_some(Request { kind: Kind::WriteBack, tag: cause.tag, ..write })
    }
}

/// Turns the lines of a slice, which sees one chunk in so many, into consecutive keys.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Slicing {
    chunk_shift: u32,
    /// 2^32 over the number of slices.
    reciprocal: u64,
}

impl Slicing {
    #[inline(always)]
    fn key(self, address: u64) -> u32 {
        let line = (address / LINE_BYTES) as u32;
        let stripe = ((u64::from(line >> self.chunk_shift) * self.reciprocal) >> 32) as u32;
        stripe << self.chunk_shift | line & ((1 << self.chunk_shift) - 1)
    }
}

/// The state of a sectored cache. A `W` stands for a read that waits for a fill.
#[derive(Serialize, Deserialize)]
pub struct CacheCore<W> {
    tags: Tags,
    mshrs: Mshrs<W>,
    fetch_bytes: u32,
    slicing: Slicing,
    /// Least recently used, without a call, if there is none.
    policy: Option<PolicySlot<dyn Replacement>>,
    prefetcher: Option<PolicySlot<dyn Prefetcher>>,
}

impl<W: Copy> CacheCore<W> {
    /// An empty cache that replaces the least recently used line, or why the geometry is impossible.
    pub fn new(geometry: Geometry) -> Result<Self, String> {
        geometry.check()?;
        Ok(Self {
            tags: Tags::new((geometry.bytes / LINE_BYTES / u64::from(geometry.ways)) as u32, geometry.ways),
            mshrs: Mshrs::new(geometry.mshrs, geometry.waiters),
            fetch_bytes: geometry.fetch_bytes,
            slicing: Slicing { chunk_shift: 0, reciprocal: 1 << 32 },
            policy: None,
            prefetcher: None,
        })
    }

    /// An empty cache with the given policies.
    pub fn with_policies(geometry: Geometry, policies: &Policies) -> Result<Self> {
        let Policies { replacement, prefetcher } = policies;
        let core = Self::new(geometry)?;
        Ok(Self {
            policy: (replacement.name() != "Lru").then(|| replacement.build(&geometry)).transpose()?,
            prefetcher: prefetcher.as_ref().map(|prefetcher| prefetcher.build(&geometry)).transpose()?,
            ..core
        })
    }

    /// Makes this one of `slices` caches that share the addresses in chunks of `chunk_bytes`, so that its own lines
    /// spread evenly over its sets.
    pub(crate) fn slice(&mut self, chunk_bytes: u64, slices: u32) {
        let reciprocal = (1_u64 << 32).div_ceil(slices.into());
        self.slicing = Slicing { chunk_shift: (chunk_bytes / LINE_BYTES).ilog2(), reciprocal };
    }

    #[cfg(test)]
    pub(super) fn call_policy(&mut self, policy: PolicySlot<dyn Replacement>) {
        self.policy = Some(policy);
    }

    /// Reports the policies' own counters.
    pub fn report(&mut self, report: &mut Report) {
        self.policy.iter_mut().for_each(|policy| policy.report(report));
        self.prefetcher.iter_mut().for_each(|prefetcher| prefetcher.report(report));
    }

    /// The capacity.
    pub fn bytes(&self) -> u64 {
        u64::from(self.tags.sets()) * self.tags.ways() as u64 * LINE_BYTES
    }

    /// How many lines await a fill.
    #[inline(always)]
    pub fn outstanding(&self) -> u32 {
        self.mshrs.lines()
    }

    /// Empties the cache, and gives it as many whole sets as fit in `bytes`, at least one.
    /// While a line awaits a fill it keeps its size.
    pub fn resize(&mut self, bytes: u64) {
        if self.outstanding() == 0 {
            self.tags.reset((bytes.min(MAX_BYTES) / LINE_BYTES / self.tags.ways() as u64).max(1) as u32);
        } else {
            self.tags.forget_data();
        }
    }

    /// Drops every line, dirty ones too. Fills on their way still release their waiters.
    pub fn invalidate_all(&mut self) {
        self.resize(self.bytes());
    }

    /// Drops the clean sectors of the line at `address`.
    #[inline(always)]
    pub fn invalidate(&mut self, address: u64) {
        let set = self.set_of(address);
        if let Some(way) = self.tags.find(set, address) {
            let slot = self.tags.slot(set, way);
            let line = self.tags.line(slot);
            self.tags.set_line(slot, Line { valid: line.valid & line.dirty, ..line });
        }
    }

    /// Notes whether a twin has a copy of the line at `address`, and returns what was noted before.
    #[inline(always)]
    pub(super) fn share(&mut self, address: u64, shared: bool) -> bool {
        let set = self.set_of(address);
        let Some(way) = self.tags.find(set, address) else { return false };
        let slot = self.tags.slot(set, way);
        let line = self.tags.line(slot);
        self.tags.set_line(slot, Line { note: line.note.shared(shared), ..line });
        line.note.is_shared()
    }

    /// Tells the host that misses will need MSHRs soon.
    #[inline(always)]
    pub(crate) fn warm_mshrs(&self) {
        self.mshrs.warm_free();
    }

    /// Tells the host that the line at `address` will be looked up soon. It changes nothing in the model.
    #[inline(always)]
    pub(crate) fn warm(&self, address: u64) {
        self.tags.warm(self.set_of(address));
    }

    /// The same for every line.
    pub(crate) fn warm_all(&self) {
        self.tags.warm_all();
    }

    /// The same for the reads that wait behind another for their lines. Says whether there are any.
    pub(crate) fn warm_waiters(&self) -> bool {
        if self.mshrs.has_merged() {
            self.mshrs.warm_waiters();
        }
        self.mshrs.has_merged()
    }

    /// The same for a reply that will be a [`fill`](Self::fill) soon.
    #[inline(always)]
    pub(crate) fn warm_fill(&self, reply: &Reply) {
        self.tags.warm_lines(self.set_of(reply.address));
        self.mshrs.warm(reply.id as usize);
    }

    /// The sectors of the line at `address` that are here. It doesn't count as a use.
    #[inline(always)]
    pub fn probe(&self, address: u64) -> Sectors {
        let set = self.set_of(address);
        self.tags.find(set, address).map_or(Sectors::NONE, |way| self.tags.line(self.tags.slot(set, way)).valid)
    }

    /// Looks up `request.sectors`. On a miss the line gets its way at once, and `waiter` is kept.
    #[inline(always)]
    pub fn read(&mut self, request: &Request, waiter: W) -> Lookup {
        let set = self.set_of(request.address);
        let way = self.tags.find(set, request.address);
        if let Some(way) = way
            && (request.sectors - self.tags.line(self.tags.slot(set, way)).valid).is_empty()
        {
            self.touch(set, way, request);
            return Lookup::Hit;
        }
        self.miss(set, way, request, Some(waiter)).map_or(Lookup::Blocked, Lookup::Miss)
    }

    #[inline(always)]
    fn miss(&mut self, set: usize, way: Option<usize>, request: &Request, waiter: Option<W>) -> Option<Miss> {
        let open = way.and_then(|way| self.tags.line(self.tags.slot(set, way)).note.mshr());
        if !self.mshrs.can_wait() || (open.is_none() && !self.mshrs.can_open()) {
            return None;
        }
        let (slot, evicted) = self.claim(set, way, request)?;
        let line = self.tags.line(slot);
        let missing = request.sectors - line.valid;
        let mut fetch = missing.widened_to(self.fetch_bytes) - line.valid;
        let mshr = match open {
            None => self.mshrs.open(slot, fetch, waiter, missing),
            Some(mshr) => {
                fetch = self.mshrs.want(mshr, fetch);
                if let Some(waiter) = waiter {
                    self.mshrs.wait(mshr, missing, waiter);
                }
                mshr
            }
        };
        self.tags.set_line(slot, Line { note: line.note.pending(mshr), ..line });
        Some(Miss { hit: request.sectors & line.valid, fetch, id: mshr.into(), evicted })
    }

    #[inline(always)]
    pub(crate) fn has_prefetcher(&self) -> bool {
        self.prefetcher.is_some()
    }

    /// Shows the prefetcher, if there is one, a read that just `hit` or missed. Each line that it names, that is absent
    /// and that `reachable` accepts gets a way, and `issue` gets the read to send on, whose reply is a fill like any other.
    #[inline(always)]
    pub fn prefetch(
        &mut self,
        cause: &Request,
        hit: bool,
        reachable: impl Fn(u64) -> bool,
        mut issue: impl FnMut(Request, Option<Eviction>),
    ) {
        let Some(prefetcher) = self.prefetcher.as_mut().filter(|_| cause.kind != Kind::Prefetch) else { return };
        let mut addresses = smallvec::SmallVec::<[u64; 8]>::new();
        prefetcher.observe(cause, hit, &mut |address| addresses.push(address & !(LINE_BYTES - 1)));
        for address in addresses.into_iter().filter(|&address| address >> PHYSICAL_BITS == 0 && reachable(address)) {
            let request = Request { address, kind: Kind::Prefetch, ..*cause };
            let set = self.set_of(address);
            if self.tags.find(set, address).is_none()
                && let Some(miss) = self.miss(set, None, &request, None)
            {
                issue(request.fetch(miss.fetch, miss.id), miss.evicted);
            }
        }
    }

    /// Takes the `sectors` that a [`Miss`] with this `id` asked for, and releases the waiters that now have all theirs.
    #[inline(always)]
    pub fn fill(&mut self, id: u32, sectors: Sectors, release: impl FnMut(W)) {
        let (slot, done) = self.mshrs.fill(id as usize, sectors, release);
        let line = self.tags.line(slot);
        let note = if done { line.note.written(0) } else { line.note };
        self.tags.set_line(slot, Line { valid: line.valid | sectors, note, ..line });
    }

    /// Notes a write that also goes on to the next level. With `allocate`, its whole sectors stay here.
    #[inline(always)]
    pub fn write_through(&mut self, request: &Request, allocate: bool) -> Written {
        let whole = request.sectors - request.partial;
        self.write(request, allocate && !whole.is_empty(), |line| Line { valid: line.valid | whole, ..line })
    }

    /// Keeps a write until its line leaves. A sector that partial writes have filled needs no fetch.
    #[inline(always)]
    pub fn write_back(&mut self, request: &Request, allocate: bool) -> Written {
        self.write(request, allocate, |line| {
            let dirty = line.dirty | request.sectors;
            let valid = line.valid | (request.sectors - request.partial);
            let Some(before) = line.note.written_bytes().filter(|_| !(request.partial - valid).is_empty()) else {
                return Line { valid, dirty, ..line };
            };
            // A count of bytes for the line stands in for a mask for each sector.
            match before + u32::from(request.partial_bytes) {
                bytes if bytes >= (dirty - valid).bytes() => {
                    Line { valid: valid | dirty, dirty, note: line.note.written(0) }
                }
                bytes => Line { valid, dirty, note: line.note.written(bytes) },
            }
        })
    }

    #[inline(always)]
    fn write(&mut self, request: &Request, allocate: bool, update: impl FnOnce(Line) -> Line) -> Written {
        let set = self.set_of(request.address);
        let way = self.tags.find(set, request.address);
        let claimed = if way.is_some() || allocate { self.claim(set, way, request) } else { None };
        let Some((slot, evicted)) = claimed else { return Written::default() };
        let line = self.tags.line(slot);
        self.tags.set_line(slot, update(line));
        Written { kept: true, hit: request.sectors & (line.valid | line.dirty), evicted }
    }

    #[inline(always)]
    fn set_of(&self, address: u64) -> usize {
        self.tags.set_of(self.slicing.key(address))
    }

    /// Uses the way that holds the request's line, or else gives it one.
    #[inline(always)]
    fn claim(&mut self, set: usize, way: Option<usize>, request: &Request) -> Option<(Slot, Option<Eviction>)> {
        if let Some(way) = way {
            self.touch(set, way, request);
            return Some((self.tags.slot(set, way), None));
        }
        self.tags.materialise();
        let way = self.make_room(set, request)?;
        let slot = self.tags.slot(set, way);
        let Line { valid, dirty, .. } = self.tags.line(slot);
        let evicted = self.tags.replace(slot, request.address);
        self.tags.set_line(slot, Line::default());
        Some((slot, evicted.map(|address| Eviction { address, dirty, partial: dirty - valid })))
    }

    #[inline(always)]
    fn touch(&mut self, index: usize, way: usize, request: &Request) {
        match &mut self.policy {
            None => self.tags.promote(index, way),
            Some(policy) => touch_by_policy(&mut **policy, &mut self.tags, index, way, *request),
        }
    }

    /// Picks the way for a new line, and tells the policy.
    #[inline(always)]
    fn make_room(&mut self, index: usize, request: &Request) -> Option<usize> {
        let Some(policy) = &mut self.policy else {
            let way = self.tags.least_recent(index)?;
            // A line that is to leave first keeps its victim's low rank.
            if request.hint != CacheHint::EvictFirst || self.tags.is_empty(index, way) {
                self.tags.promote(index, way);
            }
            return Some(way);
        };
        make_room_by_policy(&mut **policy, &mut self.tags, index, *request)
    }
}

// These two take a copy of the request, so that their callers can keep theirs in the host's registers.
#[inline(never)]
fn touch_by_policy(policy: &mut dyn Replacement, tags: &mut Tags, index: usize, way: usize, request: Request) {
    tags.with_ranks(index, |ranks| policy.touch(Set { index, ranks }, way, &request));
}

#[inline(never)]
fn make_room_by_policy(policy: &mut dyn Replacement, tags: &mut Tags, index: usize, request: Request) -> Option<usize> {
    let candidates = Some(tags.settled_ways(index)).filter(|&ways| ways != 0)?;
    let empty = (0..tags.ways()).find(|&way| tags.is_empty(index, way));
    Some(tags.with_ranks(index, |ranks| {
        let way = empty.unwrap_or_else(|| policy.victim(Set { index, ranks }, candidates));
        assert!(way < MAX_WAYS && candidates >> way & 1 == 1, "the replacement policy chose way {way}, no candidate");
        policy.insert(Set { index, ranks }, way, &request);
        way
    }))
}
