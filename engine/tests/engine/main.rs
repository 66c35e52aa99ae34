//! The engine through its public interface, with a small model of clients and servers.

mod determinism;
mod failures;
mod language;
mod model;
mod ports;
mod running;
