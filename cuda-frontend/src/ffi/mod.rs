//! The C entry points of `libcudart` and `libcuda`.

mod table;
mod version;

pub use table::{EntryPoint, entry_points};
pub use version::set_runtime_version;
