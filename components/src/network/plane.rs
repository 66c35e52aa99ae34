//! The buffers and wires of a switch in one direction: those for requests, or those for replies.

use std::collections::VecDeque;

use heddle_engine::{Context, Cycle, Input, Message, NEVER, Output, Peer};
use serde::{Deserialize, Serialize};

/// What all exits of a switch have in common.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Shape {
    pub latency: Cycle,
    /// What an exit sends in a cycle, if that is limited.
    pub flit_bytes: Option<u32>,
    /// The messages that can wait at an exit.
    pub buffer: usize,
}

/// A line of routers that may close into a ring, as one of them sees it.
pub(super) type Direction = u8;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Exit<M: Message> {
    output: Output<M>,
    peer: Peer,
    /// Whether no other exit uses `output`, which sends in order.
    alone: bool,
    direction: Option<Direction>,
    /// When its wire is free.
    free: Cycle,
    /// Each with the cycle at which it has crossed the switch.
    waiting: VecDeque<(Cycle, M)>,
}

/// A message that has been given to an exit.
pub(super) struct Crossing<M> {
    pub message: M,
    pub flits: u64,
    /// Cycles for which it waited for its exit.
    pub waited: Cycle,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Plane<M: Message> {
    shape: Shape,
    inputs: Vec<(Input<M>, Option<Direction>)>,
    /// The input that was served last.
    last: usize,
    exits: Vec<Exit<M>>,
    /// The exits at which something waits.
    active: Vec<usize>,
}

impl<M: Message> Exit<M> {
    /// Sends what can go, and returns when to try again; for want of a credit, the engine sees to that.
    fn drain(&mut self, context: &mut Context, shape: Shape, crossed: &mut impl FnMut(Crossing<M>)) -> Cycle {
        while let Some(&(ready, message)) = self.waiting.front() {
            let start = ready.max(self.free).max(context.now());
            if !self.alone && start > context.now() {
                return start;
            }
            if !self.output.can_send(context, self.peer) {
                break;
            }
            let flits = shape.flit_bytes.map_or(0, |flit| message.wire_bytes().div_ceil(flit).max(1)).into();
            self.free = start + flits;
            self.output.send_at(context, self.peer, message, start);
            self.waiting.pop_front();
            crossed(Crossing { message, flits, waited: start - ready });
        }
        NEVER
    }
}

impl<M: Message> Plane<M> {
    pub fn new(shape: Shape) -> Self {
        Self { shape, inputs: Vec::new(), last: 0, exits: Vec::new(), active: Vec::new() }
    }

    /// Adds an input, whose messages are travelling in `direction`.
    pub fn add_input(&mut self, input: Input<M>, direction: Option<Direction>) {
        self.inputs.push((input, direction));
    }

    /// Adds an exit for each peer of `output`.
    pub fn add_exits(&mut self, output: Output<M>, peers: usize, direction: Option<Direction>) {
        let exit = |peer| Exit { output, peer, alone: peers == 1, direction, free: 0, waiting: VecDeque::new() };
        self.exits.extend((0..peers).map(exit));
    }

    /// How many messages wait at the exits.
    pub fn waiting(&self) -> usize {
        self.active.iter().map(|&exit| self.exits[exit].waiting.len()).sum()
    }

    /// Moves what can move. `route` gives a message's exit, or ends the run.
    pub fn advance(
        &mut self,
        context: &mut Context,
        route: impl Fn(&M, &mut Context) -> Option<usize>,
        mut crossed: impl FnMut(Crossing<M>),
    ) {
        let Self { shape, exits, active, .. } = self;
        let mut next = NEVER;
        active.retain(|&exit| {
            next = next.min(exits[exit].drain(context, *shape, &mut crossed));
            !exits[exit].waiting.is_empty()
        });
        while let Some((exit, message)) = self.arbitrate(context, &route) {
            let (index, exit) = (exit, &mut self.exits[exit]);
            exit.waiting.push_back((context.now() + self.shape.latency, message));
            if exit.waiting.len() == 1 {
                next = next.min(exit.drain(context, self.shape, &mut crossed));
                self.active.extend((!exit.waiting.is_empty()).then_some(index));
            }
        }
        context.wake_at(next);
    }

    /// Takes a message whose exit has room, from the inputs in turn.
    fn arbitrate(
        &mut self,
        context: &mut Context,
        route: impl Fn(&M, &mut Context) -> Option<usize>,
    ) -> Option<(usize, M)> {
        for index in (self.last + 1..self.inputs.len()).chain(0..self.inputs.len().min(self.last + 1)) {
            let (input, direction) = self.inputs[index];
            let Some((_, message)) = input.peek(context) else { continue };
            let exit = route(&message, context)?;
            // Bubble flow control: what joins a ring leaves a place free, so that the ring can always turn.
            let joins = self.exits[exit].direction.is_some_and(|onward| direction != Some(onward));
            if self.exits[exit].waiting.len() + usize::from(joins) < self.shape.buffer {
                input.recv(context);
                self.last = index;
                return Some((exit, message));
            }
        }
        None
    }
}
