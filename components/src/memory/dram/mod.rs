//! A DRAM channel with its controller: banks, row buffers, refresh, bus turnaround and write draining.

mod controller;
mod device;
mod scheduler;
mod standard;

use heddle_engine::{Build, Catalog, Choice, Component, Context, Histogram, JobId, Node, PerJob, Report, Result};
use heddle_engine::{Service, Slot, counters, ensure, parameters, ports, register_component};
use serde::{Deserialize, Serialize};

use self::controller::{Controller, MAX_QUEUE, Payload, Served, Step};
use self::device::{Device, RowBuffer};
pub use self::scheduler::{DramScheduler, Queue};
pub use self::standard::{Specification, Standard};
use super::layout::Extent;
use super::routes::Atlas;
use super::{MEMORY_TAG, Operation, Origin, Outlet, Reply, Request, Upstream};
use crate::warm::{WindowStart, warm};

parameters! {
    struct DramParameters {
        /// The kind of DRAM. Its data rate follows the component's clock.
        standard: Choice<dyn Standard> = Choice::named("Hbm3"),
        /// How much the channel holds.
        capacity: u64 [bytes] = 1 << 30,
        /// The first physical address of its array. By default the arrays share the addresses evenly.
        start: Option<u64> [bytes] = None,
        /// Which waiting access goes next.
        scheduler: Choice<dyn DramScheduler> = Choice::named("FrFcfs"),
        /// The reads among which the scheduler chooses, at most 64.
        read_queue: u32 [requests] = 64,
        /// The writes that gather before the bus turns round, at most 64.
        write_queue: u32 [requests] = 64,
    }
}

ports! {
    struct DramPorts {
        /// Whoever sends requests.
        upstream: Upstream,
    }
}

counters! {
    struct DramCounters {
        /// Data read, including sectors that a partial write makes the channel read first.
        bytes_read: u64 [bytes] = "dram__bytes_read.sum",
        /// Data written.
        bytes_written: u64 [bytes] = "dram__bytes_write.sum",
        /// Accesses that found their row open.
        row_hits: u64 [requests],
        /// Accesses that found their bank idle.
        row_misses: u64 [requests],
        /// Accesses that had to close another row.
        row_conflicts: u64 [requests],
        /// Time in which the data bus was in use.
        busy: u64 [cycles] = "dram__cycles_active.sum",
        /// From a read's entering the queue to its last byte.
        read_latency: Histogram [cycles],
    }
}

/// A read's reply, and who gets it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Answer {
    reply: Reply,
    peer: u16,
}

impl Payload for Answer {
    fn origin(&self) -> Origin {
        self.reply.origin
    }
}

#[derive(Serialize, Deserialize)]
struct Dram {
    upstream: Upstream,
    replies: Outlet<Reply>,
    controller: Controller<Answer>,
    scheduler: Slot<dyn DramScheduler>,
    atlas: Service<Atlas>,
    /// The launch of the latest request. A write may stay queued after its own launch has ended, so its row and its
    /// time on the bus count for this one.
    latest: JobId,
    #[serde(skip)]
    window: WindowStart,
    counters: PerJob<DramCounters>,
}

register_component!(Dram, "One DRAM channel and its controller.");

pub(super) fn extent(node: &Node) -> Option<Extent> {
    node.parameters().map(|&DramParameters { start, capacity, .. }| Extent { start, capacity })
}

/// The figures of `node`, if it is a DRAM channel.
pub(super) fn specification(node: &Node) -> Option<Result<Specification>> {
    node.parameters().map(DramParameters::specification)
}

impl DramParameters {
    fn specification(&self) -> Result<Specification> {
        Ok(self.standard.build(&())?.specification())
    }
}

impl Dram {
    /// Queues the requests that have arrived, as far as there is room.
    #[inline(always)]
    fn accept(&mut self, context: &mut Context) {
        while self.replies.backlog() == 0
            && let Some((peer, request)) = self.upstream.input.peek(context)
        {
            // With no cache in front to perform it, an atomic is a read and a write.
            let reads = matches!(request.operation, Operation::Read | Operation::Atomic | Operation::Reduce);
            let writes = matches!(request.operation, Operation::Write | Operation::Atomic | Operation::Reduce);
            if (reads && !self.controller.can_read()) || (writes && !self.controller.can_write()) {
                break;
            }
            self.upstream.input.recv(context);
            let Request { address, origin, sectors, partial, .. } = request;
            let (offset, now) = (self.atlas.layout.offset(address), context.now());
            self.latest = origin.job();
            let counters = self.counters.of(origin.job());
            if reads {
                counters.bytes_read += u64::from(sectors.bytes());
                self.controller.read(offset, sectors, Answer { reply: request.reply(), peer: peer as u16 }, now);
            }
            if writes {
                counters.bytes_read += u64::from(partial.bytes());
                counters.bytes_written += u64::from(sectors.bytes());
                self.controller.write(offset, sectors, partial, origin, now);
            }
            if !reads && !writes {
                self.replies.send_at(context, peer, request.reply(), now);
            }
        }
    }

    #[inline(always)]
    fn finish(&mut self, context: &mut Context, served: Served<Answer>) {
        let counters = self.counters.of(served.read.map_or(self.latest, |answer| answer.reply.origin.job()));
        counters.busy += served.bus_cycles;
        match served.found {
            RowBuffer::Hit => counters.row_hits += 1,
            RowBuffer::Empty => counters.row_misses += 1,
            RowBuffer::Conflict => counters.row_conflicts += 1,
        }
        if let Some(Answer { reply, peer }) = served.read.filter(|answer| answer.reply.operation.is_answered()) {
            counters.read_latency.record(served.done - served.arrival);
            self.replies.send_at(context, peer.into(), reply, served.done);
        }
    }
}

impl Component for Dram {
    type Parameters = DramParameters;
    type Ports = DramPorts;
    const TAGS: &[&str] = &[MEMORY_TAG];

    fn build(parameters: &DramParameters, DramPorts { upstream }: DramPorts, build: &Build) -> Result<Self> {
        let specification = parameters.specification()?;
        specification.check()?;
        for (name, entries) in [("read_queue", parameters.read_queue), ("write_queue", parameters.write_queue)] {
            ensure!((1..=MAX_QUEUE).contains(&entries), "`{name}` must be from 1 to {MAX_QUEUE}, not {entries}");
        }
        let device = Device::new(&specification, build.clock().hertz());
        Ok(Self {
            upstream,
            replies: Outlet::new(upstream.output),
            controller: Controller::new(device, parameters.read_queue, parameters.write_queue),
            scheduler: parameters.scheduler.build(&())?,
            atlas: Atlas::shared(build)?,
            latest: JobId::default(),
            window: WindowStart::default(),
            counters: PerJob::default(),
        })
    }

    #[inline(always)]
    fn wake(&mut self, context: &mut Context) {
        if self.window.is_new(context) {
            warm(&*self.scheduler);
            self.controller.warm(self.upstream.input.upcoming(context).take(8).count());
        }
        self.replies.flush(context);
        loop {
            self.accept(context);
            match self.controller.step(&mut *self.scheduler, context.now()) {
                Step::Served(served) => self.finish(context, served),
                Step::Wait(cycle) => return context.wake_at(cycle),
                Step::Idle => return,
            }
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<DramCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
        self.scheduler.report(report);
    }

    fn waiting_for(&self) -> Option<String> {
        (self.replies.backlog() > 0).then(|| format!("room for {} replies", self.replies.backlog()))
    }
}
