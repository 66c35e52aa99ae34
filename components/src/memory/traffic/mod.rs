//! Synthetic traffic, to measure a memory system with no SM and no program.

mod trace;

use heddle_engine::{Build, Catalog, Component, Context, Cycle, Histogram, Peak, PerJob, Report, Result};
use heddle_engine::{choices, counters, ensure, parameters, ports, register_component};
use serde::{Deserialize, Serialize};

use self::trace::Entry;
use super::random::Generator;
use super::{Downstream, LINE_BYTES, MemoryPort, Operation, Origin, Request, SECTOR_BYTES, Sectors, Translator};

choices! {
    enum Pattern {
        /// Consecutive addresses. Each generator starts at its own share of the footprint.
        Streaming,
        /// The same, `stride` apart.
        Strided,
        /// Any address.
        Random,
        /// Random, but a share `hot` of the requests goes to one line.
        HotSpot,
        /// Random, each after the reply to the one before.
        PointerChase,
        /// The accesses of the file `trace`, shared out among the generators.
        Trace,
    }
}

parameters! {
    struct TrafficParameters {
        /// Which addresses it asks for.
        pattern: Pattern = Pattern::Streaming,
        /// The offered load.
        rate: f64 [requests_per_cycle] = 1.0,
        /// How many it sends. A trace has its own length.
        requests: u64 = 10_000,
        /// How many can await their replies.
        outstanding: u32 [requests] = 256,
        /// The size of an access: 32, 64 or 128 bytes.
        size: u32 [bytes] = 128,
        /// The addresses that all generators use between them.
        footprint: u64 [bytes] = 1 << 30,
        /// The first of them.
        start: u64 = 0,
        /// The step of the strided pattern.
        stride: u64 [bytes] = 4096,
        /// The share of writes, from 0 to 1.
        writes: f64 = 0.0,
        /// The share of atomics, from 0 to 1.
        atomics: f64 = 0.0,
        /// The share of the hot spot, from 0 to 1.
        hot: f64 = 0.25,
        /// Where the random sequence starts. Each generator of an array has its own.
        seed: u64 = 1,
        /// A CSV file with the column `address`, and optionally `operation`, `sectors`, `cycle` and `sm`.
        trace: String = String::new(),
    }
}

impl TrafficParameters {
    fn check(&self) -> Result<()> {
        let Self { rate, outstanding, size, footprint, writes, atomics, hot, .. } = *self;
        ensure!(rate >= 1e-6, "`rate` must be at least 0.000001, not {rate}");
        ensure!(outstanding > 0, "`outstanding` must be at least 1");
        ensure!([32, 64, 128].contains(&size), "`size` must be 32, 64 or 128 bytes, not {size}");
        ensure!(footprint >= LINE_BYTES, "`footprint` must be at least one line, not {footprint} bytes");
        let shares = [("writes", writes), ("atomics", atomics), ("writes + atomics", writes + atomics), ("hot", hot)];
        for (name, share) in shares {
            ensure!((0.0..=1.0).contains(&share), "`{name}` must be from 0 to 1, not {share}");
        }
        ensure!(self.pattern != Pattern::Trace || !self.trace.is_empty(), "the pattern `Trace` needs a `trace` file");
        Ok(())
    }
}

ports! {
    struct TrafficPorts {
        /// What it measures.
        memory: Downstream,
    }
}

counters! {
    struct TrafficCounters {
        /// Requests sent.
        requests: u64 [requests],
        /// Those that have no reply: writes and reductions.
        posted: u64 [requests],
        /// Replies received.
        replies: u64 [requests],
        /// Data that the requests read or wrote.
        bytes: u64 [bytes],
        /// When the last reply came, and every write had been performed.
        finished: Peak [cycles],
        /// From a request to its reply.
        latency: Histogram [cycles],
    }
}

#[derive(Serialize, Deserialize)]
struct Traffic {
    parameters: TrafficParameters,
    port: MemoryPort,
    translator: Translator,
    origin: Origin,
    random: Generator,
    trace: Vec<Entry>,
    /// The next address of a stream.
    cursor: u64,
    sent: u64,
    /// When the offered load lets the next request go, in cycles.
    due: f64,
    /// Replies to come, those of the closing fences too.
    awaited: u32,
    counters: PerJob<TrafficCounters>,
}

register_component!(Traffic, "Sends a synthetic pattern of requests, or a trace, and times the replies.");

impl Traffic {
    fn next_address(&mut self) -> u64 {
        let TrafficParameters { pattern, size, footprint, stride, hot, .. } = self.parameters;
        match pattern {
            Pattern::Streaming | Pattern::Strided => {
                let step = if pattern == Pattern::Strided { stride % footprint } else { size.into() };
                let next = self.cursor.wrapping_add(step) % footprint;
                std::mem::replace(&mut self.cursor, next)
            }
            Pattern::HotSpot if self.random.fraction() < hot => 0,
            _ => self.random.below(footprint),
        }
    }

    fn next_operation(&mut self) -> Operation {
        match self.random.fraction() {
            draw if draw < self.parameters.writes => Operation::Write,
            draw if draw < self.parameters.writes + self.parameters.atomics => Operation::Atomic,
            _ => Operation::Read,
        }
    }

    fn send(&mut self, context: &mut Context) {
        let (address, operation, sectors) = match self.trace.get(self.sent as usize) {
            Some(entry) => (entry.address, entry.operation, entry.sectors),
            None => (self.parameters.start.wrapping_add(self.next_address()), self.next_operation(), None),
        };
        let sectors = sectors.unwrap_or(Sectors::containing(address).widened_to(self.parameters.size));
        let (address, ready) = self.translator.translate(address, &self.origin, context);
        let lanes = (sectors.count() * SECTOR_BYTES / 4) as u8;
        let request = match operation {
            Operation::Write => Request::write(address, sectors, self.origin),
            Operation::Atomic => Request::atomic(address, sectors, lanes, 1, self.origin),
            Operation::Reduce => Request::reduce(address, sectors, lanes, 1, self.origin),
            _ => Request::read(address, sectors, self.origin),
        };
        self.port.send_at(context, Request { id: context.now() as u32, ..request }, ready);
        self.sent += 1;
        self.awaited += u32::from(operation.is_answered());
        let counters = self.counters.of(self.origin.job());
        counters.requests += 1;
        counters.posted += u64::from(!operation.is_answered());
        counters.bytes += u64::from(sectors.bytes());
        if self.sent == self.parameters.requests {
            self.awaited += self.port.fence(context, self.origin, 0);
        }
    }

    /// The first cycle at which the next request may go.
    fn next_cycle(&self, context: &Context) -> Cycle {
        let recorded = self.trace.get(self.sent as usize).map_or(0, |entry| entry.cycle);
        (self.due as Cycle).max(recorded).max(self.port.free_at(context))
    }
}

impl Component for Traffic {
    type Parameters = TrafficParameters;
    type Ports = TrafficPorts;

    fn build(parameters: &TrafficParameters, ports: TrafficPorts, build: &Build) -> Result<Self> {
        parameters.check()?;
        let mut parameters = parameters.clone();
        let generators = build.graph.nodes_of::<Self>().count();
        let index = build.graph.nodes_of::<Self>().take_while(|node| node.id() != build.node.id()).count();
        let mut trace = Vec::new();
        match parameters.pattern {
            Pattern::PointerChase => parameters.outstanding = 1,
            Pattern::Trace => {
                trace = trace::share(&parameters.trace, index, generators, build)?;
                parameters.requests = trace.len() as u64;
            }
            _ => {}
        }
        Ok(Self {
            port: MemoryPort::new(ports.memory, build)?,
            translator: Translator::new(build)?,
            origin: Origin { sm: index as u16, ..Origin::default() },
            random: Generator::new(parameters.seed ^ (index as u64) << 32),
            trace,
            cursor: parameters.footprint / LINE_BYTES / generators as u64 * index as u64 * LINE_BYTES,
            sent: 0,
            due: 0.0,
            awaited: 0,
            counters: PerJob::default(),
            parameters,
        })
    }

    fn wake(&mut self, context: &mut Context) {
        let now = context.now();
        while let Some(reply) = self.port.recv(context) {
            if self.awaited == 0 || reply.origin != self.origin {
                return context.fail(format!("it never asked for {reply:?}"));
            }
            self.awaited -= 1;
            let counters = self.counters.of(self.origin.job());
            counters.finished.record(now);
            if reply.operation != Operation::Fence {
                counters.replies += 1;
                counters.latency.record((now as u32).wrapping_sub(reply.id).into());
            }
        }
        while self.sent < self.parameters.requests
            && self.awaited < self.parameters.outstanding
            && self.port.is_clear(context)
        {
            if self.next_cycle(context) > now {
                return context.wake_at(self.next_cycle(context));
            }
            self.due = self.due.max(now as f64) + 1.0 / self.parameters.rate;
            self.send(context);
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<TrafficCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
        self.translator.report(report);
    }

    fn waiting_for(&self) -> Option<String> {
        let unsent = self.parameters.requests - self.sent;
        (self.awaited > 0 || unsent > 0)
            .then(|| format!("{} replies, with {unsent} requests still to send", self.awaited))
    }
}
