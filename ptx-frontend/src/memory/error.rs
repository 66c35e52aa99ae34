//! What can go wrong with memory.

use super::MAX_DEVICES;

/// Why a memory operation was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    /// The simulated memory is full.
    #[error("out of simulated memory: {0} bytes were requested")]
    OutOfMemory(u64),
    /// The operating system refused to back the simulated memory.
    #[error("the host refused memory for the simulated GPU: {0}")]
    Host(String),
    /// The address is not the start of an allocation of the expected kind.
    #[error("{0:#x} is not the start of an allocation")]
    NotAllocated(u64),
    /// A transfer leaves its allocation.
    #[error("{bytes} bytes at {address:#x} are not inside an allocation")]
    OutOfRange {
        /// The transfer's first address.
        address: u64,
        /// The transfer's size.
        bytes: u64,
    },
    /// The range overlaps memory that is already allocated, mapped or registered.
    #[error("the range at {0:#x} is not free")]
    InUse(u64),
    /// A size, alignment or handle makes no sense.
    #[error("{0}")]
    Invalid(&'static str),
    /// There are [`MAX_DEVICES`] already.
    #[error("a simulation has at most {MAX_DEVICES} devices")]
    TooManyDevices,
}

impl MemoryError {
    pub(super) fn last_os_error() -> Self {
        MemoryError::Host(std::io::Error::last_os_error().to_string())
    }
}
