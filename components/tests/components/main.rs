//! Components wired into topologies, through the public interface alone.

mod gpu;
mod kernels;
mod memory;
