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

/// The ports of one side.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Face<In, Out: Message> {
    input: Input<In>,
    outlet: Outlet<Out>,
}

/// A face for each [`Side`].
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Faces<In, Out: Message> {
    own: Face<In, Out>,
    twin: Option<Face<In, Out>>,
}

impl<In: Message, Out: Message> Faces<In, Out> {
    pub fn new(own: Duplex<Out, In>, twin: Option<Duplex<Out, In>>) -> Self {
        let face = |port: Duplex<Out, In>| Face { input: port.input, outlet: Outlet::new(port.output) };
        Self { own: face(own), twin: twin.map(face) }
    }

    #[inline]
    pub fn input(&self, side: Side) -> Option<Input<In>> {
        match side {
            Side::Own => Some(self.own.input),
            Side::Twin => self.twin.as_ref().map(|twin| twin.input),
        }
    }

    #[inline]
    pub fn outlet(&mut self, side: Side) -> &mut Outlet<Out> {
        match (side, &mut self.twin) {
            (Side::Twin, Some(twin)) => &mut twin.outlet,
            _ => &mut self.own.outlet,
        }
    }

    #[inline]
    pub fn backlog(&self, side: Side) -> usize {
        match side {
            Side::Own => self.own.outlet.backlog(),
            Side::Twin => self.twin.as_ref().map_or(0, |twin| twin.outlet.backlog()),
        }
    }

    #[inline]
    pub fn flush(&mut self, context: &mut Context) {
        self.own.outlet.flush(context);
        self.twin.iter_mut().for_each(|twin| twin.outlet.flush(context));
    }
}
