//! What goes wrong in a running kernel.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::machine::LaunchId;
use crate::module::Dimensions;

/// The kind of a fault, which decides the error that CUDA reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access to memory that is not mapped, or that the thread may not use in that way.
    IllegalAddress,
    /// An access that is not aligned to its size.
    MisalignedAddress,
    /// An operation on a space that does not allow it.
    InvalidAddressSpace,
    /// A call or an indexed branch to nowhere.
    InvalidTarget,
    /// Operands that the instruction does not allow.
    IllegalInstruction,
    /// More calls or local memory than the stack holds.
    StackOverflow,
    /// A failed `assert`.
    Assertion,
    /// `trap` or `brkpt`.
    Trap,
    /// An instruction that heddle cannot run.
    Unsupported,
}

/// A fault as an instruction raises it. The executor adds the kernel, the block and the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trap(pub(super) Box<(FaultKind, usize, String)>);

impl Trap {
    /// A fault in `lane`, whose cause reads as a clause: "the barrier's number is 16".
    #[cold]
    pub fn new(kind: FaultKind, lane: usize, cause: impl Into<String>) -> Self {
        Self(Box::new((kind, lane, cause.into())))
    }
}

/// A thread, and where it is in the code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The kernel's name, as mangled.
    pub kernel: String,
    /// `%ctaid`
    pub block: Dimensions,
    /// `%tid`
    pub thread: Dimensions,
    /// The name of the PTX file or module.
    pub file: String,
    /// The line in it.
    pub line: u32,
    /// The text of that line.
    pub excerpt: String,
    /// The file and line of the program's own source, if the PTX has line information.
    pub source: Option<(String, u32)>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, block: [bx, by, bz], thread: [tx, ty, tz], file, line, excerpt, source } = self;
        write!(f, "kernel {kernel}, block ({bx},{by},{bz}), thread ({tx},{ty},{tz}), at line {line} of {file}")?;
        if let Some((file, line)) = source {
            write!(f, " (from {file}:{line})")?;
        }
        write!(f, "\n{line:>6} | {excerpt}")
    }
}

/// What ended a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// The launch.
    pub launch: LaunchId,
    /// The kind.
    pub kind: FaultKind,
    /// What happened, with the address if there is one.
    pub cause: String,
    /// Who did it, and where.
    pub place: Place,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, in {}", self.cause, self.place)
    }
}

impl std::error::Error for Fault {}
