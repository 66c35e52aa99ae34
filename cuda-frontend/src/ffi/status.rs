//! The number that a call returns.

use std::ffi::CStr;
use std::fmt;

use super::version::runtime_version;
use crate::error::{Code, Names, Result};

/// A `cudaError_t` or a `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(u32);

/// Which library a symbol belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Face {
    Runtime,
    Driver,
}

/// The runtime took on the driver's numbers in this version.
const RENUMBERED_IN: u32 = 10010;
/// Today's number and the one before that, where they differ.
#[rustfmt::skip]
const OLD_NUMBERS: [(u32, u32); 27] = [
    (1, 11), (52, 1), (98, 8), (101, 10), (200, 47), (201, 49), (209, 48), (215, 42), (218, 78), (304, 63), (400, 33),
    (600, 34), (700, 77), (701, 7), (704, 50), (705, 51), (710, 59), (712, 61), (713, 62), (714, 72), (715, 73),
    (716, 74), (717, 75), (719, 4), (720, 82), (801, 71), (999, 30),
];

impl Face {
    pub(crate) fn of(symbol: &str) -> Self {
        if symbol.starts_with("cuda") || symbol.starts_with("__cuda") { Self::Runtime } else { Self::Driver }
    }

    fn has_old_numbers(self) -> bool {
        self == Self::Runtime && runtime_version() < RENUMBERED_IN
    }
}

impl Status {
    pub(crate) const SUCCESS: Self = Self(0);

    pub(crate) fn new(face: Face, outcome: &Result) -> Self {
        let Err(error) = outcome else { return Self::SUCCESS };
        let code = match (face, error.code) {
            (Face::Runtime, Code::InvalidConfiguration) if runtime_version() < 13000 => error.code,
            (_, Code::InvalidConfiguration) | (Face::Driver, Code::InvalidPitch) => Code::InvalidValue,
            (Face::Driver, Code::InvalidDeviceFunction) => Code::InvalidHandle,
            (_, code) => code,
        } as u32;
        let old = OLD_NUMBERS.iter().find(|(new, _)| *new == code && face.has_old_numbers());
        Self(old.map_or(code, |&(_, old)| old))
    }

    /// Its name and its description, if that face has it.
    pub(crate) fn text(self, face: Face) -> Option<(&'static CStr, &'static CStr)> {
        let new = OLD_NUMBERS.iter().find(|(_, old)| *old == self.0 && face.has_old_numbers());
        let names = Names::of(new.map_or(self.0, |&(new, _)| new))?;
        let name = if face == Face::Runtime { &names.runtime } else { &names.driver };
        (!name.is_empty()).then_some((name, &names.description))
    }
}

/// What a call that panicked returns.
impl Default for Status {
    fn default() -> Self {
        Self(Code::Unknown as u32)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.text(Face::Runtime) {
            Some((name, _)) => formatter.write_str(&name.to_string_lossy()),
            None => write!(formatter, "{}", self.0),
        }
    }
}
