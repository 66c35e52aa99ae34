//! Short digests that show whether something has changed. They are no defence against forgery.

use std::fmt;
use std::fs::File;
use std::hash::Hasher;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

/// The same on every machine and in every version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u64);

pub(crate) fn of(value: &impl Serialize) -> Fingerprint {
    Fingerprint(XxHash64::oneshot(0, &serde_json::to_vec(value).unwrap_or_default()))
}

/// Of the files' contents, wherever they are.
pub(crate) fn of_files(paths: &[PathBuf]) -> Result<Fingerprint> {
    let digest = |path: &PathBuf| -> std::io::Result<u64> {
        let (mut file, mut hasher) = (BufReader::with_capacity(1 << 18, File::open(path)?), XxHash64::default());
        while let block @ [_, ..] = file.fill_buf()? {
            hasher.write(block);
            let length = block.len();
            file.consume(length);
        }
        Ok(hasher.finish())
    };
    let digests = paths.iter().map(|path| digest(path).with_context(|| format!("can't read {}", path.display())));
    Ok(of(&digests.collect::<Result<Vec<_>>>()?))
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}
