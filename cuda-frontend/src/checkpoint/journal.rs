//! The entries of the journal: what the GPUs were asked, and what they answered.
//!
//! They name nothing that is internal to one version of heddle, so that a later one can replay them.

use std::fmt;

use heddle_components::gpu::KernelRecord;
use heddle_ptx::memory::Allocation;
use heddle_ptx::{Dimensions, KernelInfo};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::error::Error;
use crate::records::Direction;
use crate::time::Time;

/// One frame of JSON. The bytes of the ranges that it lists follow in frames of their own.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) struct Entry {
    pub request: Request,
    /// A hash of the bytes that the host gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
    /// What the GPUs allocated for themselves, such as the heap of `malloc`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocated: Vec<Allocation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freed: Vec<Allocation>,
    /// The address and length of memory whose contents the host gets to see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shown: Vec<(u64, u64)>,
}

/// A resumed program must ask the same, in the same order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    Start {
        launch: u64,
        kernel: String,
        grid: Dimensions,
        block: Dimensions,
    },
    Run,
    Transfer {
        direction: Direction,
        bytes: u64,
    },
    /// A stream's wait for a word of device memory came to its end.
    Release {
        address: u64,
    },
}

/// A launch is named by its place among all.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    Reached(Time),
    Refused(Error),
    Finished(u64, Box<KernelRecord>),
    Failed(u64, Error),
    Printed(Vec<u8>),
    Warning(String),
}

impl Entry {
    pub(super) fn new(request: Request, data: Option<u64>) -> Self {
        Self { request, data, answers: Vec::new(), allocated: Vec::new(), freed: Vec::new(), shown: Vec::new() }
    }

    pub(super) fn of_start(launch: u64, info: &KernelInfo) -> Self {
        let kernel = &info.kernel;
        let declared = &kernel.module().program().function(kernel.id()).signature.parameters;
        // Structures are left out: their padding is whatever lay on the host's stack.
        let scalars = (kernel.parameters().iter().zip(declared))
            .filter(|(_, declared)| declared.ty != heddle_ptx::syntax::Type::B8)
            .flat_map(|(parameter, _)| &info.arguments[parameter.offset..][..parameter.bytes]);
        let request = Request::Start { launch, kernel: kernel.name().to_owned(), grid: info.grid, block: info.block };
        Self::new(request, Some(XxHash64::oneshot(0, &scalars.copied().collect::<Vec<_>>())))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Start { launch, kernel, grid, block } => {
                write!(formatter, "launch {launch}, of {} with {grid:?} blocks of {block:?}", crate::demangled(kernel))
            }
            Self::Run => write!(formatter, "a wait for the running kernels"),
            Self::Transfer { direction, bytes } => write!(formatter, "a transfer of {bytes} bytes ({direction:?})"),
            Self::Release { address } => write!(formatter, "a wait for the value at {address:#x}"),
        }
    }
}
