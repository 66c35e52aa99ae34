//! The crate's error: what is wrong with some PTX, and where.

use std::fmt;

use crate::syntax::Source;

/// The result of parsing, linking or lowering.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why PTX was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Malformed or ill-typed PTX.
    Invalid,
    /// Valid PTX that heddle cannot run.
    Unsupported,
    /// Modules that do not fit together.
    Link,
    /// PTX past a stated limit of size or nesting.
    Limit,
}

/// A fault in PTX, shown with its file, line and an excerpt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    cause: String,
    place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    file: String,
    line: u32,
    excerpt: String,
}

impl Error {
    /// An error that has no place yet.
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, cause: cause.into(), place: None }))
    }

    /// Malformed or ill-typed PTX.
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    /// Valid PTX that heddle cannot run.
    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    /// PTX past a stated limit.
    pub fn limit(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    /// Places the error on a line of `source`, unless it already has a place.
    #[must_use]
    pub fn at(mut self, source: &Source, line: u32) -> Self {
        self.0.place.get_or_insert_with(|| Place {
            file: source.name().to_owned(),
            line,
            excerpt: source.excerpt(line),
        });
        self
    }

    /// The class of the fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// The name of the PTX file or module.
    pub fn file(&self) -> Option<&str> {
        self.0.place.as_ref().map(|place| place.file.as_str())
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.0.place.as_ref().map(|place| place.line)
    }

    /// The text of that line, shortened if it is long.
    pub fn excerpt(&self) -> Option<&str> {
        self.0.place.as_ref().map(|place| place.excerpt.as_str())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some(Place { file, line, excerpt }) => write!(f, "{file}:{line}: {}\n{line:>6} | {excerpt}", self.0.cause),
            None => f.write_str(&self.0.cause),
        }
    }
}

impl std::error::Error for Error {}
