//! Reads the RON files that carry a `format` version: launch files and studies.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ron::extensions::Extensions;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Result};

/// The largest RON or PTX file that is read.
const MAX_TEXT_BYTES: u64 = heddle_ptx::syntax::limits::TEXT_BYTES as u64;

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

pub(crate) fn dialect() -> ron::Options {
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME)
}

/// A text file, without a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || -> io::Result<String> {
        let check = |bytes| match bytes {
            ..=MAX_TEXT_BYTES => Ok(()),
            _ => Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_TEXT_BYTES >> 20))),
        };
        let file = File::open(path)?;
        check(file.metadata()?.len())?;
        // A pipe has no length beforehand.
        let text = io::read_to_string(file.take(MAX_TEXT_BYTES + 1))?;
        check(text.len() as u64)?;
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    };
    read().map_err(|error| Code::FileNotFound.because(format!("can't read {}: {error}", path.display())))
}

/// Reads a file whose `format` is `newest` or older.
pub fn read<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let text = read_text(path)?;
    let refusal = |cause: String| Code::InvalidValue.because(format!("{}:{cause}", path.display()));
    let mistake = |error: ron::error::SpannedError| refusal(format!("{}: {}", error.span.end, error.code));
    // The version comes first, since a newer file may have fields that this one has never heard of.
    match dialect().from_str(&text) {
        Ok(Versioned { format }) if (1..=newest).contains(&format) => dialect().from_str(&text).map_err(mistake),
        Ok(Versioned { format }) => {
            Err(refusal(format!(" it has format {format}, and this heddle reads up to {newest}")))
        }
        Err(error) => Err(mistake(dialect().from_str::<T>(&text).err().unwrap_or(error))),
    }
}
