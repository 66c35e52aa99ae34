//! Components wired into topologies, through the public interface alone.

mod memory;
