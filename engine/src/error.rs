//! Errors, and where in a file they point.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The result of anything that the engine may refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A named text: a file, or an option of the command line.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// How many `extends` lie between it and the file that the user named. A shallower source overrides a deeper.
    pub depth: usize,
}

/// A place in a source.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Origin {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self)
    }
}

/// What went wrong, with the file and line where there is one.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    message: String,
    origin: Option<Origin>,
    names_component: bool,
}

impl Error {
    /// An error that says `message`. The engine adds the component and its place in the topology.
    pub fn new(message: impl Into<String>) -> Error {
        Error(Box::new(Details { message: message.into(), origin: None, names_component: false }))
    }

    /// The message, without the excerpt of the file.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Points the error at `origin`, unless it already has a more exact place.
    pub(crate) fn at(mut self, origin: &Origin) -> Error {
        self.0.origin.get_or_insert_with(|| origin.clone());
        self
    }

    /// Says what the error is about.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Error {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Says which component the error is about, unless it already does.
    pub(crate) fn about_component(mut self, component: impl fmt::Display) -> Error {
        if std::mem::replace(&mut self.0.names_component, true) { self } else { self.about(component) }
    }

    /// An error for a name that is not among `valid`, with the nearest one that is, and all of a few if none is near.
    #[doc(hidden)]
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> Error {
        const NEAR: usize = 3;
        const MOST_LISTED: usize = 16;
        let lower = name.to_lowercase();
        let distance = |candidate: &S| {
            let candidate = candidate.as_ref().to_lowercase();
            let related =
                candidate.len().min(lower.len()) > 2 && (candidate.contains(&lower) || lower.contains(&candidate));
            (strsim::damerau_levenshtein(&lower, &candidate).min(if related { NEAR } else { usize::MAX }), candidate)
        };
        let valid: Vec<S> = valid.into_iter().collect();
        let Some(nearest) = valid.iter().min_by_key(|candidate| distance(candidate)) else {
            return Error::new(format!("unknown {what} `{name}`; there are none here"));
        };
        let mut message = format!("unknown {what} `{name}`; did you mean `{}`?", nearest.as_ref());
        if distance(nearest).0 > NEAR && (2..=MOST_LISTED).contains(&valid.len()) {
            message += &format!(" The choices are {}", valid.iter().map(S::as_ref).collect::<Vec<_>>().join(", "));
        }
        Error::new(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(Origin { source, span }) = &self.0.origin else { return f.write_str(&self.0.message) };
        let first_line = source.text[span.clone()].lines().next().unwrap_or_default();
        let mark = AnnotationKind::Primary.span(span.start..span.start + first_line.len());
        let excerpt = Snippet::source(&source.text).path(&source.name).annotation(mark);
        let report = [Level::ERROR.no_name().primary_title(&self.0.message).element(excerpt)];
        f.write_str(&Renderer::plain().render(&report))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Error {
        Error::new(message)
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Error {
        Error::new(format!("the state can't be saved or restored: {error}"))
    }
}

/// Returns an [`Error`] with a formatted message unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::new(format!($($message)+)));
        }
    };
}
