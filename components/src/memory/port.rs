//! The end of the memory system that an SM, or any other source of requests, holds.

use heddle_engine::{Build, Context, Cycle, Result};
use serde::{Deserialize, Serialize};

use super::{Downstream, Origin, Outlet, Reply, Request, Routes};

/// Routes requests by address, and knows where posted ones have gone, so that a fence can follow them.
#[derive(Serialize, Deserialize)]
pub struct MemoryPort {
    port: Downstream,
    routes: Routes,
    outlet: Outlet<Request>,
    /// A bit for each home that has been sent a posted request since the last fence.
    written: Vec<u64>,
    /// An address of each such home.
    addresses: Vec<u64>,
}

impl MemoryPort {
    /// Wraps the one port by which the component that is being built sends requests.
    pub fn new(port: Downstream, build: &Build) -> Result<Self> {
        let routes = Routes::new(build)?;
        let written = vec![0; routes.homes().div_ceil(64)];
        Ok(Self { port, routes, outlet: Outlet::new(port.output), written, addresses: Vec::new() })
    }

    /// Whether all that was sent has found room. If not, the component is woken when there is more, and should ask again.
    #[inline(always)]
    pub fn is_clear(&mut self, context: &mut Context) -> bool {
        self.outlet.flush(context);
        self.outlet.backlog() == 0
    }

    /// Sends `request` if the port [is clear](Self::is_clear), and says whether it did.
    #[inline(always)]
    #[must_use]
    pub fn try_send(&mut self, context: &mut Context, request: Request) -> bool {
        let clear = self.is_clear(context);
        if clear {
            self.send_at(context, request, context.now());
        }
        clear
    }

    /// Sends `request` no sooner than `cycle`. It waits here if there is no room ahead.
    #[inline(always)]
    pub fn send_at(&mut self, context: &mut Context, request: Request, cycle: Cycle) {
        let home = self.routes.home(request.address);
        if !request.operation.is_answered() && self.written[home / 64] >> (home % 64) & 1 == 0 {
            self.written[home / 64] |= 1 << (home % 64);
            self.addresses.push(request.address);
        }
        let request = Request { requester: self.routes.requester(), ..request };
        self.outlet.send_at(context, self.routes.peer_of_home(home), request, cycle);
    }

    /// Sends a fence behind every posted request since the last call, and returns how many replies will come, each
    /// with this `id`. Those of earlier fences must have come too before all earlier requests are performed.
    pub fn fence(&mut self, context: &mut Context, origin: Origin, id: u32) -> u32 {
        let fences = self.addresses.len() as u32;
        for address in self.addresses.drain(..) {
            let fence = Request { id, requester: self.routes.requester(), ..Request::fence(address, origin) };
            self.outlet.send_at(context, self.routes.peer(address), fence, context.now());
        }
        self.written.fill(0);
        fences
    }

    /// Takes the next reply that has arrived. It also sends on what waited for room, so call it at every wake-up.
    #[inline(always)]
    pub fn recv(&mut self, context: &mut Context) -> Option<Reply> {
        self.outlet.flush(context);
        self.port.input.recv(context).map(|(_, reply)| reply)
    }

    /// The replies that are on their way, only to tell the host what it will need.
    #[inline(always)]
    pub(crate) fn upcoming<'a>(&self, context: &'a Context) -> impl Iterator<Item = &'a Reply> + use<'a> {
        self.port.input.upcoming(context)
    }

    /// The first cycle at which the next reply can be taken, or [`NEVER`](heddle_engine::NEVER).
    #[inline(always)]
    pub fn ready_at(&self, context: &Context) -> Cycle {
        self.port.input.ready_at(context)
    }

    /// When a request that waits for room can next go on, as far as is known.
    #[inline(always)]
    pub(crate) fn room_at(&self, context: &Context) -> Cycle {
        self.outlet.room_at(context)
    }

    /// The cycle by which what has found room will have left.
    #[inline(always)]
    pub fn free_at(&self, context: &Context) -> Cycle {
        self.port.output.free_at(context)
    }

    /// How many requests wait for room.
    #[inline(always)]
    pub fn backlog(&self) -> usize {
        self.outlet.backlog()
    }
}
