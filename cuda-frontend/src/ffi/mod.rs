//! The C entry points of `libcudart` and `libcuda`: two thin faces of one `Driver`.
//!
//! An entry point turns C arguments into a call on the driver, and its result into a status. The program's pointers
//! arrive as the types of `arguments`, which carry its promise that they are valid, so the entry points themselves
//! are safe code.

#[macro_use]
mod declare;

mod arguments;
mod call;
mod calls;
mod entry;
mod nvtx;
mod process;
mod registry;
mod status;
mod table;
mod thread;
mod version;

pub use table::{EntryPoint, entry_points};
pub use version::set_runtime_version;
