//! The `heddle` command, run as a user would.
//!
//! Tests that need a tool run when `build.rs` finds it, and show as ignored when it doesn't.

mod accuracy;
mod bench;
mod checkpoints;
mod clients;
mod entering;
mod fuzz_seeds;
mod host_api;
mod inspecting;
mod knobs;
mod launch_files;
mod limits;
mod manual;
mod observing;
mod plugins;
mod recorded_outputs;
mod regions;
mod report;
mod session;
mod study;
mod sweeps;
mod textures;
mod topology_commands;
