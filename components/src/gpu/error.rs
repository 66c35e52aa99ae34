//! Why a GPU can't be built, or can't go on.

/// Why a GPU can't be built, or can't go on.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The topology is not that of a GPU, or one of its components refused or failed.
    #[error(transparent)]
    Topology(#[from] heddle_engine::Error),
    /// A kernel can't be lowered.
    #[error(transparent)]
    Ptx(#[from] heddle_ptx::Error),
    /// A launch needs more of something than the GPU has.
    #[error("{0}")]
    DoesNotFit(String),
    /// A kernel needs a unit that the GPU lacks.
    #[error("{0}")]
    MissingUnit(String),
    /// Kernels are unfinished, and nothing can ever happen again.
    #[error("deadlock: {0}")]
    Deadlock(String),
    /// A trace can't be written.
    #[error("{0}")]
    Trace(String),
    /// A saved state can't be written, or is not of this GPU.
    #[error("the GPU's state can't be saved or restored: {0}")]
    Checkpoint(String),
}

impl From<postcard::Error> for GpuError {
    fn from(error: postcard::Error) -> Self {
        Self::Checkpoint(error.to_string())
    }
}
