//! What every network component is made of: a plane for requests, one for replies, and their routes.

use heddle_engine::{Build, Context, Histogram, PerJob, Result, counters, ensure};
use serde::{Deserialize, Serialize};

use super::plane::{Crossing, Direction, Plane, Shape};
use super::return_routes::ReturnRoutes;
use crate::memory::{Downstream, Reply, Request, Routes, Upstream};

counters! {
    pub(super) struct SwitchCounters {
        /// Requests sent on.
        requests: u64 [messages],
        /// Replies sent on.
        replies: u64 [messages],
        /// Their flits, each of which takes an exit for a cycle.
        flits: u64 [flits],
        /// How long a message waited for its exit.
        queueing: Histogram [cycles],
    }
}

impl SwitchCounters {
    fn crossed<M>(&mut self, crossing: &Crossing<M>) -> &mut Self {
        self.flits += crossing.flits;
        self.queueing.record(crossing.waited);
        self
    }
}

/// The two ports by which requests pass through in one direction, and their replies in the other.
pub(super) struct Passage {
    pub from: (&'static str, Option<Upstream>),
    pub to: (&'static str, Option<Downstream>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Switch {
    requests: Plane<Request>,
    replies: Plane<Reply>,
    routes: Routes,
    return_routes: ReturnRoutes,
    pub counters: PerJob<SwitchCounters>,
}

impl Switch {
    /// The first passage is that of the components at this switch; the others lead to other routers. They must be in
    /// the order in which the component declares their ports, as routes number the exits so.
    pub fn new(shape: Shape, passages: &[Passage], build: &Build) -> Result<Self> {
        let least = if passages.len() > 1 { 2 } else { 1 };
        ensure!(shape.buffer >= least, "`buffer` must hold at least {least}, not {}", shape.buffer);
        ensure!(shape.flit_bytes != Some(0), "`flit` must be at least one byte");
        let (mut requests, mut replies) = (Plane::new(shape), Plane::new(shape));
        for (index, passage) in passages.iter().enumerate() {
            let direction = (index > 0).then_some(index as Direction);
            if let (name, Some(port)) = passage.from {
                requests.add_input(port.input, direction);
                replies.add_exits(port.output, build.peers(name), direction);
            }
            if let (name, Some(port)) = passage.to {
                replies.add_input(port.input, direction);
                requests.add_exits(port.output, build.peers(name), direction);
            }
        }
        let (routes, return_routes) = (Routes::new(build)?, ReturnRoutes::new(build));
        Ok(Self { requests, replies, routes, return_routes, counters: PerJob::default() })
    }

    pub fn wake(&mut self, context: &mut Context) {
        let Self { requests, replies, routes, return_routes, counters } = self;
        requests.advance(
            context,
            |request, _| Some(routes.peer(request.address)),
            |crossing| counters.of(crossing.message.origin.job()).crossed(&crossing).requests += 1,
        );
        let way_back = |reply: &Reply, context: &mut Context| {
            return_routes.exit(reply.requester).or_else(|| {
                context.fail(format!("no path leads back to component {}, which a reply is for", reply.requester));
                None
            })
        };
        replies.advance(context, way_back, |crossing| {
            counters.of(crossing.message.origin.job()).crossed(&crossing).replies += 1;
        });
    }

    pub fn waiting_for(&self) -> Option<String> {
        let (requests, replies) = (self.requests.waiting(), self.replies.waiting());
        (requests + replies > 0).then(|| format!("room for {requests} requests and {replies} replies"))
    }
}

/// Makes a component of a [`Switch`], from a function of its parameters and ports that gives its shape and passages.
macro_rules! switch_component {
    ($name:ident, $parameters:ty, $ports:ty, $describe:expr, $summary:literal) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        struct $name(super::switch::Switch);

        heddle_engine::register_component!($name, $summary);

        impl heddle_engine::Component for $name {
            type Parameters = $parameters;
            type Ports = $ports;

            fn build(
                parameters: &$parameters,
                ports: $ports,
                build: &heddle_engine::Build,
            ) -> heddle_engine::Result<Self> {
                let (shape, passages) = $describe(parameters, ports);
                super::switch::Switch::new(shape, &passages, build).map(Self)
            }

            fn wake(&mut self, context: &mut heddle_engine::Context) {
                self.0.wake(context);
            }

            fn counters(catalog: &mut heddle_engine::Catalog) {
                catalog.add::<super::switch::SwitchCounters>("");
            }

            fn statistics(&mut self, report: &mut heddle_engine::Report) {
                report.add("", &mut self.0.counters);
            }

            fn waiting_for(&self) -> Option<String> {
                self.0.waiting_for()
            }
        }
    };
}
pub(super) use switch_component;
