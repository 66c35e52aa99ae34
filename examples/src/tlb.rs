//! A TLB with page walks, between an SM's L1 and the network, as GPUs have it. Misses to one page share a walk, whose
//! reads go through the caches one after another. `topologies/tlb.ron` gives each SM one.

use heddle_components::memory::cache::{CacheCore, Geometry, Lookup};
use heddle_components::memory::{Downstream, Kind, LINE_BYTES, MemoryPort, Operation, Origin, Outlet, PHYSICAL_BITS};
use heddle_components::memory::{Reply, Request, Sectors, Upstream};
use heddle_engine::{Build, Catalog, Component, Context, PerJob, Report, Result};
use heddle_engine::{counters, ensure, parameters, ports, register_component};
use serde::{Deserialize, Serialize};

/// The page tables lie in the top quarter of the physical addresses, level after level.
const TABLES: u64 = 3 << (PHYSICAL_BITS - 2);
const LEVEL_BYTES: u64 = 1 << 30;
const BITS_PER_LEVEL: u32 = 9;
const MAX_LEVELS: u32 = 6;

parameters! {
    struct TlbParameters {
        /// Pages that it holds, fully associative: at most 64.
        entries: u32 = 32,
        /// The size of a page.
        page: u64 [bytes] = 64 << 10,
        /// Reads in a walk, at most 6.
        levels: u32 = 4,
        /// Walks that can be under way.
        walkers: u32 = 8,
    }
}

ports! {
    struct TlbPorts {
        /// One SM.
        upstream: Upstream,
        /// The memory system.
        downstream: Downstream,
    }
}

counters! {
    struct TlbCounters {
        /// Requests that found their page.
        hits: u64 [requests],
        /// Page walks.
        walks: u64 [walks],
    }
}

#[derive(Serialize, Deserialize)]
struct Tlb {
    parameters: TlbParameters,
    upstream: Upstream,
    replies: Outlet<Reply>,
    memory: MemoryPort,
    /// A cache with one "line" for each page, whose MSHRs hold the requests that wait for a walk.
    pages: CacheCore<Request>,
    /// For each MSHR, its page and the reads that its walk has left.
    walks: Vec<(u64, u32)>,
    counters: PerJob<TlbCounters>,
}

register_component!(Tlb, "Holds a request back until its page has been translated.");

impl Tlb {
    /// Reads a walk's next entry, or at its end lets its requests go.
    fn walk(&mut self, context: &mut Context, id: u32, origin: Origin) {
        let ((page, left), now) = (self.walks[id as usize], context.now());
        let Some(level) = left.checked_sub(1) else {
            return self.pages.fill(id, Sectors::ALL, |request| self.memory.send_at(context, request, now));
        };
        self.walks[id as usize].1 = level;
        let entry = TABLES + u64::from(level) * LEVEL_BYTES + (page >> (level * BITS_PER_LEVEL)) * 8;
        let mut read = Request::read(entry, Sectors::containing(entry), origin);
        (read.kind, read.id) = (Kind::PageWalk, id);
        self.memory.send_at(context, read, now);
    }

    /// Takes a request, unless it must wait for a walk to end.
    fn translate(&mut self, context: &mut Context, request: Request) -> bool {
        // A fence may not overtake the writes that wait here.
        if request.operation == Operation::Fence && self.pages.outstanding() > 0 {
            return false;
        }
        let page = request.address / self.parameters.page;
        let counters = self.counters.of(request.origin.job());
        match self.pages.read(&Request::read(page * LINE_BYTES, Sectors::ALL, request.origin), request) {
            Lookup::Blocked => return false,
            Lookup::Hit => {
                counters.hits += 1;
                self.memory.send_at(context, request, context.now());
            }
            Lookup::Miss(miss) if miss.fetch.is_empty() => {}
            Lookup::Miss(miss) => {
                counters.walks += 1;
                self.walks[miss.id as usize] = (page, self.parameters.levels);
                self.walk(context, miss.id, request.origin);
            }
        }
        true
    }
}

impl Component for Tlb {
    type Parameters = TlbParameters;
    type Ports = TlbPorts;

    fn build(parameters: &TlbParameters, TlbPorts { upstream, downstream }: TlbPorts, build: &Build) -> Result<Self> {
        let &TlbParameters { entries, page, levels, walkers } = parameters;
        ensure!(
            page >= 4096 && levels <= MAX_LEVELS,
            "`page` must be at least 4 KiB, and `levels` at most {MAX_LEVELS}"
        );
        ensure!(build.peers("upstream") == 1, "`upstream` needs just one peer");
        Ok(Self {
            parameters: parameters.clone(),
            upstream,
            replies: Outlet::new(upstream.output),
            memory: MemoryPort::new(downstream, build)?,
            pages: CacheCore::new(Geometry::new(u64::from(entries) * LINE_BYTES, entries, walkers))?,
            walks: vec![(0, 0); walkers as usize],
            counters: PerJob::default(),
        })
    }

    fn wake(&mut self, context: &mut Context) {
        self.replies.flush(context);
        while let Some(reply) = self.memory.recv(context) {
            match reply.kind {
                Kind::PageWalk => self.walk(context, reply.id, reply.origin),
                _ => self.replies.send_at(context, 0, reply, context.now()),
            }
        }
        while self.memory.is_clear(context)
            && let Some((_, request)) = self.upstream.input.peek(context)
            && self.translate(context, request)
        {
            self.upstream.input.recv(context);
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<TlbCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }

    fn waiting_for(&self) -> Option<String> {
        (self.pages.outstanding() > 0).then(|| format!("{} page walks", self.pages.outstanding()))
    }
}
