//! The streaming multiprocessor.
//!
//! A warp executes ahead of its timing, up to the next operation whose effect depends on when it happens, and leaves
//! a trace. The SM replays the traces cycle by cycle, through its schedulers, pipes and caches.

mod ages;
mod banks;
mod bits;
mod blocks;
mod coalescer;
mod counters;
mod extension;
mod footprint;
mod holds;
mod instructions;
mod issue;
mod l1;
mod load_store;
mod parameters;
mod patterns;
mod pending;
mod pipes;
mod program;
mod replay;
mod scheduler;
mod scoreboard;
mod slots;
mod table;
mod trace;
mod warm;
mod warp;
mod watch;
mod wheel;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use heddle_engine::{
    Build, Catalog, Clock, Component, Context, Cycle, Duplex, NEVER, PerJob, Report, Result, Service, Slot,
};
use heddle_engine::{ports, register_component};
use heddle_ptx::isa::FloatEnvironment;
use serde::{Deserialize, Serialize};

pub(crate) use self::bits::ones;
pub(crate) use self::counters::Stall;
pub use self::extension::{SmExtension, SmShape};
pub(crate) use self::footprint::Footprint;
pub(crate) use self::parameters::{Pipes, SmParameters};
#[doc(hidden)]
pub use self::pipes::PipeType;
pub(crate) use self::program::Program;
pub use self::scheduler::{WarpId, WarpScheduler, WarpSet, Warps};
use self::slots::MAX_SLOTS;
pub(crate) use self::slots::{Slots, set_of};
use self::table::Table;
use crate::dispatch::{News, Order};
use crate::gpu::Shared;
use crate::memory::{Downstream, Request};

ports! {
    pub(crate) struct SmPorts {
        /// Blocks to run, and news of them.
        dispatcher: Duplex<News, Order>,
        /// Requests that the L1 can't serve, and their replies.
        memory: Downstream,
    }
}

/// Each `u64` of warps has a bit for each slot. What every window touches comes first.
#[derive(Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Sm {
    /// The warps that have not retired.
    live: u64,
    /// Those whose next operation has its operands.
    ready: u64,
    /// Those that wait for a reply from the memory system.
    owed: u64,
    /// Those that wait for the executor to wake them, and those that it has woken.
    parked: u64,
    woken: u64,
    /// The parked warps whose wait a commit can end.
    parked_for_commit: u64,
    /// Those that a busy pipe or a full queue stops in this cycle.
    stopped: u64,
    /// Those whose pipe has just been taken, and the next cycle, in which it is still busy.
    behind: (u64, Cycle),
    /// Whether [`Sm::next_event`] may have changed, or there may be woken warps or news.
    is_disturbed: bool,
    wanting: holds::Wanting,
    holds: holds::Holds,
    /// What each pipe, and a wait for it, count as.
    #[serde(skip, default = "kinds")]
    kinds: holds::ByPipe<(pipes::Pipe, Stall)>,
    wheel: wheel::Wheel,
    timers: BinaryHeap<Reverse<(Cycle, replay::Timer)>>,
    first_sub_core: usize,
    ages: ages::Ages,
    /// For each slot, how many warps came before its present one.
    arrivals: Vec<u32>,
    warps_started: u32,
    queues: load_store::Queues,
    analyser: patterns::Analyser,
    l1: l1::L1,
    counters: PerJob<counters::SmCounters>,
    extension: Option<Slot<dyn SmExtension>>,
    /// Whether an extension, a profile or a trace wants to know of each issue.
    is_watched: bool,
    /// Whether there is an extension, or a scheduler that is not built in.
    has_policies: bool,

    residents: Vec<blocks::Resident>,
    /// The warps of each block slot.
    blocks: Vec<u64>,
    slots: Slots,
    next_warp_at: Cycle,
    /// The last kernel that ran here, and how much of it was fetched.
    last_code: Option<(u32, instructions::InstructionCache)>,
    dispatcher: Duplex<News, Order>,
    news: VecDeque<News>,
    report_at: Cycle,
    /// The end of the last window for which the host's cache was warmed.
    warmed_until: Cycle,
    /// Requests that only warm the simulated caches.
    warm_up: Vec<Request>,

    index: usize,
    clock: Clock,
    parameters: SmParameters,
    shared: Service<Shared>,

    /// The operations of each block slot.
    #[serde(skip)]
    programs: Table<Arc<[program::TimedOp]>, { MAX_SLOTS as usize }>,
    sub_cores: Table<issue::SubCore, { issue::MAX_SUB_CORES }>,
    warps: Table<warp::Warp, { MAX_SLOTS as usize }>,
}

fn kinds() -> holds::ByPipe<(pipes::Pipe, Stall)> {
    let kind = |index| pipes::Pipe::at(index as u8);
    Table::from_fn(|index| (kind(index), Stall::on(kind(index))))
}

register_component!(Sm, "A streaming multiprocessor: sub-cores, pipes, shared memory, an L1 and a texture unit.");

impl Component for Sm {
    type Parameters = SmParameters;
    type Ports = SmPorts;

    fn build(parameters: &SmParameters, ports: SmPorts, build: &Build) -> Result<Self> {
        parameters.check()?;
        let &SmParameters { sub_cores, warps, blocks, .. } = parameters;
        let shared: Service<Shared> = build.services.get()?;
        let index = shared.sm_index(build.node.id());
        let mut table = Table::<issue::SubCore, _>::default();
        for (sub_core, number) in table.iter_mut().zip(0..sub_cores) {
            *sub_core = issue::SubCore::new(Slots::of_sub_core(number, sub_cores), &parameters.scheduler)?;
        }
        let has_scheduler = table[0].scheduler.is_some();
        let shape = SmShape { sm: index, sub_cores, warps };
        let extension = parameters.extension.as_ref().map(|extension| extension.build(&shape)).transpose()?;
        Ok(Self {
            live: 0,
            ready: 0,
            owed: 0,
            parked: 0,
            woken: 0,
            parked_for_commit: 0,
            stopped: 0,
            is_disturbed: false,
            behind: (0, 0),
            wanting: Table::default(),
            kinds: kinds(),
            holds: holds::Holds::default(),
            wheel: wheel::Wheel::new(),
            timers: BinaryHeap::new(),
            sub_cores: table,
            first_sub_core: 0,
            programs: Table::default(),
            warps: Table::from_fn(|slot| warp::Warp::new((slot % sub_cores as usize) as u8)),
            ages: ages::Ages::default(),
            arrivals: vec![0; warps as usize],
            warps_started: 0,
            queues: load_store::Queues::default(),
            analyser: patterns::Analyser {
                banks: banks::Banks { count: parameters.shared.banks },
                tags_per_cycle: parameters.l1.tags_per_cycle,
            },
            l1: l1::L1::new(parameters, ports.memory, build)?,
            counters: PerJob::default(),
            has_policies: extension.is_some() || has_scheduler,
            is_watched: extension.is_some() || shared.observe.watches_issues(),
            extension,
            residents: Vec::new(),
            blocks: vec![0; blocks as usize],
            slots: Slots::new(warps, blocks, sub_cores),
            next_warp_at: 0,
            last_code: None,
            dispatcher: ports.dispatcher,
            news: VecDeque::new(),
            report_at: 0,
            warmed_until: 0,
            warm_up: Vec::new(),
            index,
            clock: build.clock(),
            parameters: parameters.clone(),
            shared,
        })
    }

    fn wake(&mut self, context: &mut Context) {
        if context.now() >= self.warmed_until {
            self.warmed_until = context.limit().max(context.now() + warm::SHORTEST_WINDOW);
            self.warm(context);
        }
        if !self.warm_up.is_empty() {
            self.send_warm_up(context);
        }
        let _environment = FloatEnvironment::enter();
        if self.parked_for_commit & self.parked != 0 {
            self.woken |= self.shared.executor.core(self.index).take_woken();
        }
        let mut event_at = context.now();
        loop {
            let now = context.now();
            if now >= event_at {
                event_at = self.handle_events(context);
            }
            self.ready |= self.wheel.take(now);
            let retry_at = if self.ready == 0 { NEVER } else { self.issue_cycle(now, context) };
            if self.is_disturbed {
                event_at = self.settle(context);
            }
            let next = retry_at.min(self.wheel.next(now)).min(event_at).max(now + 1);
            if next >= context.limit() {
                return context.wake_at(next);
            }
            context.advance_to(next);
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<counters::SmCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
        self.l1.report(report);
        self.sub_cores.iter_mut().flat_map(|sub_core| &mut sub_core.scheduler).for_each(|policy| policy.report(report));
        self.extension.iter_mut().for_each(|extension| extension.report(report));
    }

    fn waiting_for(&self) -> Option<String> {
        let for_replies =
            (self.owed != 0).then(|| format!("replies for {} warps on port `memory`", self.owed.count_ones()));
        self.l1.waiting_for().or(for_replies)
    }

    fn restored(&mut self, built: Self) {
        self.is_watched = built.is_watched;
        for at in 0..self.residents.len() {
            // A free place has no launch. The GPU has checked that the others can run.
            self.attach(at).ok();
        }
        for warp in ones(self.live).map(|index| &self.warps[index]) {
            let resident = self.residents.get(usize::from(warp.resident));
            self.programs[warp.block.into()] =
                resident.map(|resident| resident.program.ops.clone()).unwrap_or_default();
        }
    }
}

impl Sm {
    /// Does all but issue: replies, orders, timers and reports. Returns when it next has something to do.
    #[inline(never)]
    fn handle_events(&mut self, context: &mut Context) -> Cycle {
        let now = context.now();
        if self.dispatcher.input.ready_at(context) <= now {
            self.take_orders(context);
        }
        self.serve_memory(now, context);
        while let Some(&Reverse((cycle, timer))) = self.timers.peek()
            && cycle <= now
        {
            self.timers.pop();
            self.fire(timer, context);
        }
        if now >= self.report_at {
            self.report_at = (now + 1).next_multiple_of(self.parameters.report_interval.into());
            self.report_progress();
        }
        if let Some(extension) =
            self.extension.as_mut().filter(|extension| self.live != 0 && extension.next_timer() <= now)
        {
            extension.timer(now);
        }
        self.settle(context)
    }

    /// Acts on what an event or an issue has left, and returns the cycle of the next event.
    #[inline(always)]
    fn settle(&mut self, context: &mut Context) -> Cycle {
        if self.woken & self.parked != 0 {
            self.resume_woken(context);
        }
        let mut room_at = NEVER;
        if !self.news.is_empty() {
            self.send_news(context);
            room_at = if self.news.is_empty() { NEVER } else { self.dispatcher.output.room_at(context, 0) };
        }
        self.is_disturbed = false;
        self.next_event(context).min(room_at)
    }

    #[inline(always)]
    fn next_event(&self, context: &Context) -> Cycle {
        let timer = self.timers.peek().map_or(NEVER, |timer| timer.0.0);
        let is_running = self.live & !self.parked & !self.owed != 0;
        let report = if is_running { self.report_at } else { NEVER };
        let extension = self
            .extension
            .as_ref()
            .filter(|_| is_running || self.owed != 0)
            .map_or(NEVER, |extension| extension.next_timer());
        timer.min(report).min(extension).min(self.l1.due_at(context)).min(self.dispatcher.input.ready_at(context))
    }
}
