//! The cache as a component: an in-order pipeline in front of a [`CacheCore`].
//!
//! Two twins send each other requests, so neither may make the other's wait for anything but its own memory. Those
//! requests therefore have their own port, and one that finds every MSHR or way waiting for a twin bypasses the cache.

use heddle_engine::{Build, Catalog, Component, Context, Cycle, NodeId, Peer, PerJob, Report, Result};
use heddle_engine::{ensure, register_component};
use serde::{Deserialize, Serialize};

use super::faces::{Faces, Side};
use super::merging::Merging;
use super::parameters::{CacheCounters, CacheParameters, CachePorts, WritePolicy};
use super::pipeline::Pipeline;
use super::{CacheCore, Eviction, Lookup};
use crate::memory::{Operation, Reply, Request, Routes, Sectors};
use crate::warm::WindowStart;

/// How many messages ahead, in each port, the host prefetches for.
const WARMED: usize = 6;

/// Set in the id of a request that the cache passes on without keeping its line.
const PASSING: u32 = 1 << 31;

/// A request that waits for the next level.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Waiter {
    reply: Reply,
    /// The low bits of the cycle at which it missed.
    since: u32,
    peer: u16,
    side: Side,
}

impl Waiter {
    /// Counts its wait, and sends its reply at the cycle `due`.
    #[inline(always)]
    fn release(
        self,
        counters: &mut PerJob<CacheCounters>,
        above: &mut Faces<Request, Reply>,
        due: Cycle,
        context: &mut Context,
    ) {
        let Waiter { reply, since, peer, side } = self;
        if reply.operation != Operation::Fence {
            let counters = counters.of(reply.origin.job());
            counters.misses += 1;
            counters.miss_wait += u64::from((context.now() as u32).wrapping_sub(since));
        }
        if reply.operation.is_answered() {
            above.outlet(side).send_at(context, peer.into(), reply, due);
        }
    }
}

/// Requests that were passed on and await their replies.
#[derive(Default, Serialize, Deserialize)]
struct Passing {
    waiters: Vec<Waiter>,
    free: Vec<u32>,
}

impl Passing {
    fn insert(&mut self, waiter: Waiter) -> u32 {
        let index = self.free.pop().unwrap_or(self.waiters.len() as u32);
        match self.waiters.get_mut(index as usize) {
            Some(place) => *place = waiter,
            None => self.waiters.push(waiter),
        }
        index | PASSING
    }

    fn remove(&mut self, id: u32) -> Waiter {
        self.free.push(id & !PASSING);
        self.waiters[(id & !PASSING) as usize]
    }

    fn len(&self) -> usize {
        self.waiters.len() - self.free.len()
    }
}

#[derive(Serialize, Deserialize)]
struct Cache {
    above: Faces<Request, Reply>,
    below: Faces<Reply, Request>,
    pipeline: Pipeline,
    merging: Merging,
    core: CacheCore<Waiter>,
    routes: Routes,
    /// Routes number the twins after these.
    downstream_peers: usize,
    twin_peers: usize,
    /// Replies that the cache's own next level still owes it.
    owed: u32,
    /// Whether the first request of each side waits for a fill.
    blocked: [bool; 2],
    /// The side that goes next if both have a request.
    turn: Side,
    latency: Cycle,
    queue: usize,
    write: WritePolicy,
    allocate_writes: bool,
    #[serde(skip)]
    window: WindowStart,
    passing: Passing,
    counters: PerJob<CacheCounters>,
}

register_component!(Cache, "A sectored cache for any level below the L1, or one slice of such a cache.");

impl Cache {
    /// Lets the host's cache misses for a window's messages overlap.
    #[inline(never)]
    fn warm(&self, context: &Context) {
        self.routes.warm();
        self.core.warm_mshrs();
        for input in self.above.inputs() {
            input.upcoming(context).take(WARMED).for_each(|request| self.core.warm(request.address));
        }
        for input in self.below.inputs() {
            input.upcoming(context).take(WARMED).for_each(|reply| self.core.warm_fill(reply));
        }
    }

    /// The side and the peer that a request for `address` goes to.
    #[inline(always)]
    fn route(&self, address: u64) -> (Side, Peer) {
        let peer = self.routes.peer(address);
        let twin = (Side::Twin, peer.wrapping_sub(self.downstream_peers));
        std::hint::select_unpredictable(peer < self.downstream_peers, (Side::Own, peer), twin)
    }

    /// Sends a request to the next level or to a twin.
    #[inline(always)]
    fn send(&mut self, context: &mut Context, request: Request, cycle: Cycle) {
        let (side, peer) = self.route(request.address);
        let (counters, sectors) = (self.counters.of(request.origin.job()), u64::from(request.sectors.count()));
        counters.sectors_fetched += sectors * u64::from(request.operation == Operation::Read);
        counters.sectors_written_out += sectors * u64::from(request.operation == Operation::Write);
        self.owed += u32::from((side == Side::Own) & request.operation.is_answered());
        let request = Request { requester: self.routes.requester(), ..request };
        self.below.outlet(side).send_at(context, peer, request, cycle);
    }

    /// Sends a request on as it is, and its reply back.
    #[inline(never)]
    fn pass_on(&mut self, context: &mut Context, request: Request, waiter: Waiter, cycle: Cycle) {
        let id = if request.operation.is_answered() { self.passing.insert(waiter) } else { request.id };
        self.send(context, Request { id, ..request }, cycle);
    }

    #[inline(always)]
    fn evict(&mut self, context: &mut Context, evicted: Option<Eviction>, cause: &Request, cycle: Cycle) {
        let Some(evicted) = evicted else { return };
        self.counters.of(cause.origin.job()).evictions += 1;
        if let Some(write) = evicted.write_back(cause) {
            self.send(context, write, cycle);
        }
    }

    /// Takes the replies of one side, which never have to wait.
    #[inline(always)]
    fn take_replies(&mut self, context: &mut Context, side: Side) {
        let input = self.below.input(side);
        while let Some((_, reply)) = input.recv(context) {
            if let Some(later) = input.upcoming_at(context, WARMED - 1) {
                self.core.warm_fill(later);
            }
            self.owed -= u32::from(side == Side::Own);
            self.blocked = [false; 2];
            let due = context.now() + self.latency;
            let (counters, above) = (&mut self.counters, &mut self.above);
            if reply.id & PASSING == 0 {
                self.core.fill(
                    reply.id,
                    reply.sectors,
                    #[inline(always)]
                    |waiter| waiter.release(counters, above, due, context),
                );
            } else {
                self.passing.remove(reply.id).release(counters, above, due, context);
            }
        }
    }

    /// Whether all that a request from `side` could make the cache send has room to wait.
    #[inline(always)]
    fn has_room(&self, side: Side) -> bool {
        let twin = self.below.backlog(Side::Twin) * usize::from(side == Side::Own);
        self.above.backlog(side).max(self.below.backlog(Side::Own)).max(twin) < self.queue
    }

    /// Serves the first request of `side` if it can, and says whether it did.
    #[inline(always)]
    fn take_request(&mut self, context: &mut Context, side: Side) -> bool {
        let input = self.above.input(side);
        let Some((peer, request)) = input.peek(context) else { return false };
        if self.blocked[side as usize] || !self.has_room(side) {
            return false;
        }
        if let Some(cycle) = self.pipeline.full_until(context.now()) {
            context.wake_at(cycle);
            return false;
        }
        let waiter = Waiter { reply: request.reply(), since: context.now() as u32, peer: peer as u16, side };
        let served = match request.operation {
            Operation::Read => self.read(context, &request, waiter),
            Operation::Write => self.write(context, &request, waiter),
            _ => self.update(context, request, waiter),
        };
        if served {
            input.recv(context);
            if let Some(later) = input.upcoming_at(context, WARMED - 1) {
                self.core.warm(later.address);
            }
            self.keep_coherent(context, &request, side);
            self.turn = if side == Side::Own { Side::Twin } else { Side::Own };
        } else {
            self.blocked[side as usize] = true;
            self.counters.of(request.origin.job()).stalls += 1;
        }
        served
    }

    /// Remembers the lines that a twin has copied, and takes a copy back when this side writes to its line.
    #[inline(always)]
    fn keep_coherent(&mut self, context: &mut Context, request: &Request, side: Side) {
        match (side, request.operation) {
            (Side::Twin, Operation::Read | Operation::Write) => _ = self.core.share(request.address, true),
            (Side::Own, Operation::Write | Operation::Atomic | Operation::Reduce)
                if self.twin_peers > 0 && self.core.share(request.address, false) =>
            {
                let invalidate = Request { operation: Operation::Invalidate, ..request.fetch(Sectors::NONE, 0) };
                self.counters.of(request.origin.job()).invalidations += 1;
                for twin in 0..self.twin_peers {
                    self.below.outlet(Side::Twin).send_at(context, twin, invalidate, context.now() + self.latency);
                }
            }
            _ => {}
        }
    }

    /// Counts a request and gives it its time in the pipeline. Returns when what it causes can leave.
    #[inline(always)]
    fn occupy(&mut self, request: &Request, side: Side, performs_atomic: bool, now: Cycle) -> Cycle {
        let (cycle, busy) = self.pipeline.pass(request, performs_atomic, now);
        let (counters, sectors) = (self.counters.of(request.origin.job()), u64::from(request.sectors.count()));
        counters.requests += 1;
        counters.busy += busy;
        counters.sectors_from_twin += if side == Side::Twin { sectors } else { 0 };
        match request.operation {
            Operation::Read => counters.sectors_read += sectors,
            Operation::Write => counters.sectors_written += sectors,
            _ => counters.sectors_atomic += u64::from(request.sector_turns()),
        }
        cycle + self.latency
    }

    /// Serves a read, or an atomic that is performed here. Returns false if it must wait for a fill.
    #[inline(always)]
    fn read(&mut self, context: &mut Context, request: &Request, mut waiter: Waiter) -> bool {
        let (atomic, now) = (request.operation != Operation::Read, context.now());
        let may_merge = !atomic && waiter.side == Side::Own;
        let rides = may_merge && self.merging.rides(request, now);
        if rides {
            waiter.reply.wire_bytes = 0;
        }
        let lookup = self.core.read(request, waiter);
        if lookup == Lookup::Blocked && (waiter.side == Side::Own || self.owed > 0) {
            return false;
        }
        if may_merge {
            self.merging.note(request, rides, now);
        }
        let cycle = if rides {
            self.counters.of(request.origin.job()).sectors_merged += u64::from(request.sectors.count());
            now + self.latency
        } else {
            self.occupy(request, waiter.side, atomic, now)
        };
        let hit = match lookup {
            Lookup::Hit => {
                if request.operation.is_answered() {
                    self.above.outlet(waiter.side).send_at(context, waiter.peer.into(), waiter.reply, cycle);
                }
                request.sectors
            }
            Lookup::Miss(miss) => {
                if !miss.fetch.is_empty() {
                    self.send(context, request.fetch(miss.fetch, miss.id), cycle);
                }
                self.evict(context, miss.evicted, request, cycle);
                miss.hit
            }
            Lookup::Blocked => {
                self.pass_on(context, *request, waiter, cycle);
                return true;
            }
        };
        if atomic {
            self.core.write_back(&request.with_partial(request.sectors, 0), false);
        } else if !rides {
            self.counters.of(request.origin.job()).read_hits += u64::from(hit.count());
            if self.core.has_prefetcher() {
                self.prefetch(context, *request, hit == request.sectors, waiter.side, cycle);
            }
        }
        true
    }

    #[inline(never)]
    fn prefetch(&mut self, context: &mut Context, cause: Request, hit: bool, side: Side, cycle: Cycle) {
        let (routes, own_peers, node) = (&self.routes, self.downstream_peers, NodeId(self.routes.requester().into()));
        let serves =
            |address| routes.atlas.serves(node, address) && (side == Side::Own || routes.peer(address) < own_peers);
        let mut fetches = Vec::new();
        self.core.prefetch(&cause, hit, serves, |fetch, evicted| fetches.push((fetch, evicted)));
        for (fetch, evicted) in fetches {
            self.counters.of(cause.origin.job()).sectors_prefetched += u64::from(fetch.sectors.count());
            self.send(context, fetch, cycle);
            self.evict(context, evicted, &cause, cycle);
        }
    }

    /// Whether a write or an atomic to `address` is performed here.
    #[inline(always)]
    fn is_home(&self, address: u64) -> bool {
        self.write == WritePolicy::Back && self.route(address).0 == Side::Own
    }

    /// Serves a write, which never waits.
    #[inline(always)]
    fn write(&mut self, context: &mut Context, request: &Request, waiter: Waiter) -> bool {
        let (home, cycle) = (self.is_home(request.address), self.occupy(request, waiter.side, false, context.now()));
        let written = match home {
            true => self.core.write_back(request, self.allocate_writes),
            false => self.core.write_through(request, self.allocate_writes),
        };
        if !(home && written.kept) {
            self.send(context, *request, cycle);
        }
        self.evict(context, written.evicted, request, cycle);
        true
    }

    /// Serves anything but a read or a write. Returns false if it must wait for a fill.
    #[inline(never)]
    fn update(&mut self, context: &mut Context, request: Request, waiter: Waiter) -> bool {
        let (request, home) = (&request, self.is_home(request.address));
        if home && matches!(request.operation, Operation::Atomic | Operation::Reduce) {
            return self.read(context, request, waiter);
        }
        let cycle = self.occupy(request, waiter.side, false, context.now());
        match request.operation {
            Operation::Invalidate => self.core.invalidate(request.address),
            Operation::Fence if home => {
                self.above.outlet(waiter.side).send_at(context, waiter.peer.into(), waiter.reply, cycle);
            }
            Operation::Fence => self.pass_on(context, *request, waiter, cycle),
            _ => {
                self.core.invalidate(request.address);
                self.pass_on(context, *request, waiter, cycle);
            }
        }
        true
    }
}

impl Component for Cache {
    type Parameters = CacheParameters;
    type Ports = CachePorts;

    fn build(parameters: &CacheParameters, ports: CachePorts, build: &Build) -> Result<Self> {
        ensure!(parameters.queue > 0, "`queue` must hold at least one message");
        let mut core = CacheCore::with_policies(parameters.geometry(), &parameters.policies())?;
        let routes = Routes::new(build)?;
        core.slice(routes.atlas.layout.chunk_bytes(), routes.atlas.slices(build.node.id()));
        Ok(Self {
            above: Faces::new(ports.upstream, ports.from_twin),
            below: Faces::new(ports.downstream, ports.twin),
            pipeline: Pipeline::new(parameters)?,
            merging: Merging::new(parameters.merge_window),
            core,
            routes,
            downstream_peers: build.peers("downstream"),
            twin_peers: build.peers("twin"),
            owed: 0,
            blocked: [false; 2],
            turn: Side::Twin,
            latency: parameters.latency.into(),
            queue: parameters.queue as usize,
            write: parameters.write,
            allocate_writes: parameters.allocate_writes,
            window: WindowStart::default(),
            passing: Passing::default(),
            counters: PerJob::default(),
        })
    }

    #[inline(always)]
    fn wake(&mut self, context: &mut Context) {
        if self.window.is_new(context) {
            self.warm(context);
        }
        self.above.flush(context);
        self.below.flush(context);
        let mut sides = self.below.due(context);
        while let Some(side) = sides.pick(Side::Own) {
            self.take_replies(context, side);
            sides.retain(side, false);
        }
        let mut sides = self.above.due(context);
        while let Some(side) = sides.pick(self.turn) {
            let served = self.take_request(context, side);
            sides.retain(side, served & (self.above.input(side).ready_at(context) <= context.now()));
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<CacheCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
        self.core.report(report);
    }

    fn waiting_for(&self) -> Option<String> {
        let both = |backlog: &dyn Fn(Side) -> usize| backlog(Side::Own) + backlog(Side::Twin);
        let needs = [
            (self.core.outstanding() as usize, "lines to be filled"),
            (self.passing.len(), "replies to requests that it passed on"),
            (both(&|side| self.below.backlog(side)), "requests to find room at the next level"),
            (both(&|side| self.above.backlog(side)), "replies to find room at their requesters"),
        ];
        let needs: Vec<_> =
            needs.iter().filter(|need| need.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
        (!needs.is_empty()).then(|| needs.join(", "))
    }
}
