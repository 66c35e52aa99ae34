//! Errors: CUDA's code, and what heddle can add to it.

mod names;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use names::Names;

/// The outcome of anything that CUDA can refuse.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call was refused, or a kernel failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub(crate) code: Code,
    /// What the code cannot say. A program's ordinary mistakes have none.
    pub(crate) explanation: Option<Box<str>>,
    /// Whether heddle is to blame: the hardware would have gone on.
    pub(crate) is_fatal: bool,
}

/// The codes that heddle gives. The runtime and the driver number them alike.
/// Checkpoints store their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    InvalidConfiguration = 9,
    InvalidPitch = 12,
    InvalidSymbol = 13,
    InvalidTexture = 18,
    InvalidTextureBinding = 19,
    InvalidChannelDescriptor = 20,
    InvalidCopyDirection = 21,
    InvalidFilterSetting = 26,
    InvalidNormSetting = 27,
    InvalidSurface = 37,
    MissingConfiguration = 52,
    InvalidDeviceFunction = 98,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    MapFailed = 205,
    AlreadyMapped = 208,
    NoImageForDevice = 209,
    NotMapped = 211,
    UnsupportedLimit = 215,
    PeerAccessUnsupported = 217,
    InvalidPtx = 218,
    InvalidGraphicsContext = 219,
    UnsupportedPtxVersion = 222,
    InvalidSource = 300,
    FileNotFound = 301,
    OperatingSystem = 304,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    PeerAccessAlreadyEnabled = 704,
    PeerAccessNotEnabled = 705,
    ContextIsDestroyed = 709,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    StackOverflow = 714,
    IllegalInstruction = 715,
    MisalignedAddress = 716,
    InvalidAddressSpace = 717,
    InvalidProgramCounter = 718,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
    CaptureMerge = 902,
    CaptureUnmatched = 903,
    CaptureUnjoined = 904,
    CaptureIsolation = 905,
    CaptureImplicit = 906,
    CapturedEvent = 907,
    CaptureWrongThread = 908,
    GraphUpdateFailure = 910,
    InvalidClusterSize = 912,
    Unknown = 999,
}

impl Code {
    /// This code, with an explanation for the user.
    pub(crate) fn because(self, explanation: impl fmt::Display) -> Error {
        Error { code: self, explanation: Some(explanation.to_string().into()), is_fatal: false }
    }

    /// Fails with this code unless `holds`.
    pub(crate) fn unless(self, holds: bool) -> Result {
        if holds { Ok(()) } else { Err(self.into()) }
    }
}

/// Fails with [`Code::InvalidValue`] unless an argument is `valid`.
pub(crate) fn require(valid: bool) -> Result {
    Code::InvalidValue.unless(valid)
}

impl Error {
    /// The number of this error as a `cudaError_t`.
    pub fn code(&self) -> u32 {
        self.code as u32
    }

    /// Marks an error as heddle's own failing.
    pub(crate) fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    /// The same cause under another code, where the runtime and the driver disagree.
    pub(crate) fn renamed(self, from: Code, to: Code) -> Self {
        Self { code: if self.code == from { to } else { self.code }, ..self }
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, explanation: None, is_fatal: false }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.explanation, Names::of(self.code())) {
            (Some(explanation), _) => formatter.write_str(explanation),
            (None, Some(names)) => formatter.write_str(&names.description.to_string_lossy()),
            (None, None) => write!(formatter, "CUDA error {}", self.code()),
        }
    }
}

impl std::error::Error for Error {}
