//! The dispatcher as a component: launch latency, the rate of blocks, and the end of a launch.

use std::collections::VecDeque;

use heddle_engine::{
    Build, Catalog, Choice, Component, Context, Cycle, Duplex, JobId, NEVER, Peer, PerJob, Report, Result,
};
use heddle_engine::{Service, Slot, counters, parameters, ports, register_component};
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

use super::{BlockDispatch, GridShape, News, Order, Placement};
use crate::gpu::{Activity, BlockSpan, Shared};

parameters! {
    pub(crate) struct DispatcherParameters {
        /// From a launch by the host until its first block can leave.
        launch_latency: u32 [cycles] = 3800,
        /// The same for a launch by a kernel.
        device_launch_latency: u32 [cycles] = 8000,
        /// From one block to the next, whatever their size.
        block_interval: f64 [cycles] = 1.2,
        /// The policy that picks launch and SM.
        policy: Choice<dyn BlockDispatch> = Choice::named("RoundRobin"),
    }
}

ports! {
    pub(crate) struct DispatcherPorts {
        /// Every SM of the GPU.
        sms: Duplex<Order, News>,
    }
}

counters! {
    struct DispatcherCounters {
        /// Blocks placed.
        blocks: u64 [blocks] = "launch__grid_size",
        /// From the launch until its first block was placed.
        launch_cycles: u64 [cycles],
    }
}

/// A launch that the GPU hands over.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    pub grid: GridShape,
    pub by_device: bool,
}

/// A launch from its arrival until the GPU takes it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Completion {
    pub launch: LaunchId,
    pub cycles: Cycle,
    pub activity: Activity,
    pub blocks: Vec<BlockSpan>,
    arrived_at: Cycle,
    /// The SMs that have had a block, and have not drained.
    sms: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Dispatcher {
    arrivals: Vec<Start>,
    /// Launches in their latency, and when it ends.
    starting: Vec<(Cycle, GridShape)>,
    placement: Placement,
    running: Vec<Completion>,
    completed: Vec<Completion>,
    orders: VecDeque<(Peer, Order)>,
    next_block_at: f64,
    policy: Slot<dyn BlockDispatch>,
    port: Duplex<Order, News>,
    peer_of_sm: Vec<Peer>,
    sm_of_peer: Vec<usize>,
    records_blocks: bool,
    parameters: DispatcherParameters,
    counters: PerJob<DispatcherCounters>,
}

register_component!(Dispatcher, "Places blocks on SMs as their resources allow, and charges a launch's latency.");

impl Component for Dispatcher {
    type Parameters = DispatcherParameters;
    type Ports = DispatcherPorts;

    fn build(parameters: &DispatcherParameters, ports: DispatcherPorts, build: &Build) -> Result<Self> {
        let shared: Service<Shared> = build.services.get()?;
        let sm_of_peer: Vec<_> = build.node.peers("sms").iter().map(|peer| shared.sm_index(peer.node)).collect();
        let mut peer_of_sm: Vec<_> = (0..sm_of_peer.len()).collect();
        peer_of_sm.sort_by_key(|&peer| sm_of_peer[peer]);
        if !peer_of_sm.iter().map(|&peer| sm_of_peer[peer]).eq(0..shared.sm_nodes.len()) {
            return Err("the port `sms` must be wired once to every SM".into());
        }
        if parameters.block_interval < 0.0 {
            return Err("`block_interval` must not be negative".into());
        }
        Ok(Self {
            arrivals: Vec::new(),
            starting: Vec::new(),
            placement: Placement::new(shared.properties.sm.clone(), sm_of_peer.len()),
            running: Vec::new(),
            completed: Vec::new(),
            orders: VecDeque::new(),
            next_block_at: 0.0,
            policy: parameters.policy.build(&())?,
            port: ports.sms,
            peer_of_sm,
            sm_of_peer,
            records_blocks: shared.observe.blocks,
            parameters: parameters.clone(),
            counters: PerJob::default(),
        })
    }

    fn wake(&mut self, context: &mut Context) {
        let now = context.now();
        self.admit(now);
        while let Some((peer, news)) = self.port.input.recv(context) {
            self.hear(self.sm_of_peer[peer], news, context);
        }
        self.send_orders(context);
        if self.orders.is_empty() {
            self.place(context);
            self.send_orders(context);
        }
        context.wake_at(self.starting.iter().map(|&(cycle, _)| cycle).min().unwrap_or(NEVER));
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<DispatcherCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
        self.policy.report(report);
    }

    fn waiting_for(&self) -> Option<String> {
        let grid = self.placement.first_waiting()?;
        Some(format!("an SM for {} blocks of launch {}", grid.blocks_waiting(), grid.id().0))
    }
}

impl Dispatcher {
    pub fn start(&mut self, start: Start) {
        self.arrivals.push(start);
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    pub fn has_completed(&self) -> bool {
        !self.completed.is_empty()
    }

    pub fn take_completed(&mut self) -> Vec<Completion> {
        std::mem::take(&mut self.completed)
    }

    fn admit(&mut self, now: Cycle) {
        for Start { grid, by_device } in self.arrivals.drain(..) {
            let latency =
                if by_device { self.parameters.device_launch_latency } else { self.parameters.launch_latency };
            self.starting.push((now + u64::from(latency), grid));
            self.running.push(Completion {
                launch: grid.id,
                cycles: 0,
                activity: Activity::default(),
                blocks: Vec::new(),
                arrived_at: now,
                sms: vec![false; self.peer_of_sm.len()],
            });
        }
        for (_, grid) in self.starting.extract_if(.., |&mut (cycle, _)| cycle <= now) {
            self.placement.add(grid);
        }
    }

    fn hear(&mut self, sm: usize, news: News, context: &mut Context) {
        let (News::Issued { launch, .. } | News::Finished { launch, .. } | News::Drained { launch }) = news;
        let Some(at) = self.running.iter().position(|running| running.launch == launch) else { return };
        let running = &mut self.running[at];
        running.cycles = context.now() - running.arrived_at;
        if let News::Issued { warp_instructions, .. } | News::Finished { warp_instructions, .. } = news {
            self.placement.count(launch, sm, warp_instructions);
            running.activity.add(running.cycles, warp_instructions);
        }
        match news {
            News::Issued { .. } => {}
            News::Finished { block, .. } => {
                // Blocks are placed in order, so a block's span is at its index.
                if let Some(span) = running.blocks.get_mut(block as usize) {
                    span.end = running.cycles;
                }
                if self.placement.finish(launch, sm) {
                    let used = self.peer_of_sm.iter().zip(&running.sms).filter(|(_, used)| **used);
                    self.orders.extend(used.map(|(&peer, _)| (peer, Order::Drain { launch })));
                }
            }
            News::Drained { .. } => {
                running.sms[sm] = false;
                if !running.sms.contains(&true) {
                    self.completed.push(self.running.remove(at));
                    context.stop();
                }
            }
        }
    }

    fn place(&mut self, context: &mut Context) {
        let (now, mut placed) = (context.now(), Vec::new());
        while self.placement.first_waiting().is_some() {
            if self.next_block_at >= (now + 1) as f64 {
                return context.wake_at(self.next_block_at as Cycle);
            }
            let Some((launch, sm)) = self.policy.choose(now, &self.placement) else { return };
            let Some(running) = self.running.iter_mut().find(|running| running.launch == launch) else { return };
            if !self.placement.place(launch, sm, &mut placed) {
                return;
            }
            let (counters, start) = (self.counters.of(JobId(launch.0)), now - running.arrived_at);
            if counters.blocks == 0 {
                counters.launch_cycles = start;
            }
            counters.blocks += placed.len() as u64;
            self.next_block_at =
                self.next_block_at.max(now as f64) + self.parameters.block_interval * placed.len() as f64;
            for &(sm, block) in &placed {
                running.sms[sm] = true;
                self.orders.push_back((self.peer_of_sm[sm], Order::Run { launch, block }));
                if self.records_blocks {
                    running.blocks.push(BlockSpan { sm: sm as u32, start, end: start });
                }
            }
        }
    }

    fn send_orders(&mut self, context: &mut Context) {
        while let Some(&(peer, order)) = self.orders.front()
            && self.port.output.try_send(context, peer, order)
        {
            self.orders.pop_front();
        }
    }
}
