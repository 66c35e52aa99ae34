//! A cache's ports in one direction: the ordinary one, and the one for its twins.

use heddle_engine::{Context, Duplex, Input, Message};
use serde::{Deserialize, Serialize};

use crate::memory::Outlet;

/// One of the two ports in each direction.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Side {
    Own,
    Twin,
}

/// Some of the two sides.
#[derive(Clone, Copy)]
pub(super) struct Sides(u8);

impl Sides {
    /// `preferred` if it is among them, and else the other if that is.
    #[inline(always)]
    pub fn pick(self, preferred: Side) -> Option<Side> {
        let is_twin = (self.0 >> preferred as u8 & 1 == 1) == (preferred == Side::Twin);
        (self.0 != 0).then_some(if is_twin { Side::Twin } else { Side::Own })
    }

    #[inline(always)]
    pub fn retain(&mut self, side: Side, keep: bool) {
        self.0 &= !(u8::from(!keep) << side as u8);
    }
}

/// The ports of each [`Side`]. With no twin, both are the ordinary one. Looking a side up takes no branch, which the
/// host could not predict.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Faces<In, Out: Message> {
    inputs: [Input<In>; 2],
    outlets: [Outlet<Out>; 2],
    has_twin: bool,
}

impl<In: Message, Out: Message> Faces<In, Out> {
    pub fn new(own: Duplex<Out, In>, twin: Option<Duplex<Out, In>>) -> Self {
        let ports = [own, twin.unwrap_or(own)];
        let outlets = ports.map(|port| Outlet::new(port.output));
        Self { inputs: ports.map(|port| port.input), outlets, has_twin: twin.is_some() }
    }

    #[inline(always)]
    pub fn inputs(&self) -> &[Input<In>] {
        &self.inputs[..=usize::from(self.has_twin)]
    }

    #[inline(always)]
    pub fn input(&self, side: Side) -> Input<In> {
        self.inputs[side as usize]
    }

    /// The sides on which a message can be received.
    #[inline(always)]
    pub fn due(&self, context: &Context) -> Sides {
        let is_due = |side| self.input(side).ready_at(context) <= context.now();
        Sides(u8::from(is_due(Side::Own)) | u8::from(is_due(Side::Twin) & self.has_twin) << 1)
    }

    #[inline(always)]
    pub fn outlet(&mut self, side: Side) -> &mut Outlet<Out> {
        &mut self.outlets[side as usize]
    }

    #[inline(always)]
    pub fn backlog(&self, side: Side) -> usize {
        self.outlets[side as usize].backlog()
    }

    #[inline(always)]
    pub fn flush(&mut self, context: &mut Context) {
        self.outlet(Side::Own).flush(context);
        self.outlet(Side::Twin).flush(context);
    }
}
