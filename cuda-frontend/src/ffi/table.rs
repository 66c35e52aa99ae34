//! The table of every C symbol that this crate exports.

/// One exported C function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EntryPoint {
    /// Its symbol.
    pub name: &'static str,
    /// Its code.
    pub address: *const (),
    /// False if all it does is return `NotSupported`.
    pub implemented: bool,
}

// SAFETY: `address` points at code, which no thread changes.
unsafe impl Sync for EntryPoint {}

/// The entry points of one file: for each function, its names.
pub(crate) struct Group(pub &'static [&'static [EntryPoint]]);

inventory::collect!(Group);

/// Every entry point of the runtime and the driver, in no fixed order.
pub fn entry_points() -> impl Iterator<Item = &'static EntryPoint> {
    inventory::iter::<Group>.into_iter().flat_map(|group| group.0).copied().flatten()
}
