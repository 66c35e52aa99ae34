//! Typed, bounded, many-to-many ports.
//!
//! A component holds only handles. The queues and credits behind them belong to the engine, and are reached through
//! the [`Context`](crate::Context) of a wake-up.

mod declare;
mod handles;
mod input;
mod mail;
mod output;
mod payload;
mod wiring;

pub use declare::{MessageType, Port, PortBinder, PortInfo, Ports};
pub use handles::{Duplex, Input, Output, Peer};
pub(crate) use input::InputState;
pub(crate) use mail::{Address, Credit, Envelope, Mail, Outbox, Place, Stride};
pub(crate) use output::{Flow, OutputState};
pub(crate) use payload::Payload;
pub use payload::{MAX_MESSAGE_SIZE, Message};
pub(crate) use wiring::{FRACTION_BITS, Run, Traffic, Wiring};
