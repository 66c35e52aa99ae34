//! The `heddle` command, run as a user would.
//!
//! Tests that need a tool run when `build.rs` finds it, and show as ignored when it doesn't.

mod entering;
mod recorded_outputs;
mod session;
