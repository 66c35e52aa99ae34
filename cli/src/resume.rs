//! Makes sure that a checkpoint folder belongs to the run that is about to use it.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use heddle_cuda::{Selection, Settings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fingerprint::{self, Fingerprint};
use crate::target::Target;
use crate::{options, text};

const FORMAT: u32 = 1;
const IDENTITY: &str = "run.json";
const MOST_VALUES_SHOWN: usize = 5;

/// Everything that must be the same on resuming. The field names appear in messages.
#[derive(Debug, Serialize, Deserialize)]
struct Identity {
    command: Vec<String>,
    /// Of the program, or of the launch file and all that it names.
    file_contents: Fingerprint,
    /// A built-in GPU's name, or the fingerprint of a topology file.
    gpu: String,
    overrides: Vec<String>,
    gpus: usize,
    functional: bool,
    cold_caches: bool,
    max_sm: Option<u32>,
    edited_ptx: Option<Fingerprint>,
    selection: Selection,
}

#[derive(Debug, Serialize, Deserialize)]
struct IdentityFile {
    format: u32,
    identity: Value,
    build: String,
    /// Every value of the topology, which only the same build can be expected to repeat.
    topology: BTreeMap<String, String>,
    checksum: Fingerprint,
}

/// Checks or creates the checkpoint folder of `settings`, if they have one, and gives a lock on it.
pub(crate) fn prepare(target: &Target, settings: &mut Settings) -> Result<Option<File>> {
    let Some(mut checkpoints) = settings.checkpoints.clone() else { return Ok(None) };
    let folder = &checkpoints.folder;
    checkpoints.build = format!("{}-{}", env!("CARGO_PKG_VERSION"), fingerprint::of_files(&["/proc/self/exe".into()])?);
    let now =
        IdentityFile::new(Identity::of(target, settings)?, &checkpoints.build, options::expanded_topology(settings)?)?;
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let lock = lock.with_context(|| format!("can't keep checkpoints in {}", folder.display()))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        bail!("another run is using the checkpoints in {}", folder.display());
    }

    let path = folder.join(IDENTITY);
    if path.exists() {
        ensure!(
            checkpoints.resume,
            "{} holds a checkpoint; add --resume to go on from it, or delete it",
            folder.display()
        );
        let differences = IdentityFile::open(&path)?.differences(&now);
        ensure!(
            differences.is_empty(),
            "the checkpoint in {} is of another run:\n  {}",
            folder.display(),
            differences.join("\n  ")
        );
        checkpoints.verify()?;
    } else {
        ensure!(!folder.join("process-0").exists(), "{} is missing from the checkpoint", path.display());
        if checkpoints.resume {
            text::tell(format_args!("there is no checkpoint in {} yet, so the run starts afresh", folder.display()));
        }
        let unfinished = path.with_extension("unfinished");
        let write = || {
            fs::write(&unfinished, serde_json::to_vec_pretty(&now)?)?;
            File::open(&unfinished)?.sync_all()?;
            fs::rename(&unfinished, &path)
        };
        write().with_context(|| format!("can't write {}", path.display()))?;
    }
    settings.checkpoints = Some(checkpoints);
    Ok(Some(lock))
}

impl Identity {
    fn of(target: &Target, settings: &Settings) -> Result<Self> {
        let of_folder = |folder: &Path| {
            let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            files.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
            files.sort();
            fingerprint::of_files(&files)
        };
        let mut gpu = settings.gpu.clone();
        if options::names_a_file(&gpu) {
            gpu = format!("a file with the hash {}", fingerprint::of_files(&[gpu.into()])?);
        }
        Ok(Self {
            command: target.words(),
            file_contents: fingerprint::of_files(&target.files()?)?,
            gpu,
            overrides: settings.overrides.clone(),
            gpus: settings.gpus,
            functional: settings.functional,
            cold_caches: settings.cold_caches,
            max_sm: settings.max_sm,
            edited_ptx: settings.ptx.as_deref().map(of_folder).transpose()?,
            selection: settings.selection.clone(),
        })
    }
}

impl IdentityFile {
    fn new(identity: Identity, build: &str, topology: BTreeMap<String, String>) -> Result<Self> {
        let identity = serde_json::to_value(identity)?;
        let checksum = fingerprint::of(&(&identity, build, &topology));
        Ok(Self { format: FORMAT, identity, build: build.to_owned(), topology, checksum })
    }

    fn open(path: &Path) -> Result<Self> {
        let damaged = || format!("{} is damaged: it was cut short or altered", path.display());
        let value: Value = serde_json::from_slice(&fs::read(path)?).ok().with_context(damaged)?;
        let format = value["format"].as_u64().with_context(damaged)?;
        ensure!(
            format <= FORMAT.into(),
            "{} has format {format}, and this heddle reads up to {FORMAT}",
            path.display()
        );
        let is_whole = |file: &Self| file.checksum == fingerprint::of(&(&file.identity, &file.build, &file.topology));
        serde_json::from_value(value).ok().filter(is_whole).with_context(damaged)
    }

    fn differences(&self, now: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        describe_changes("", &self.identity, &now.identity, &mut differences);
        if self.build == now.build && self.topology != now.topology {
            let changed = self.topology.iter().filter_map(|(path, then)| {
                let now = now.topology.get(path).filter(|&now| now != then)?;
                Some(format!("; {path}: {then} then, {now} now"))
            });
            differences.push(format!("the topology{}", changed.take(MOST_VALUES_SHOWN).collect::<String>()));
        }
        differences
    }
}

/// Keys that only `now` has were added by a later version, and are no difference.
fn describe_changes(key: &str, then: &Value, now: &Value, differences: &mut Vec<String>) {
    match then.as_object() {
        Some(fields) => fields.iter().for_each(|(key, then)| describe_changes(key, then, &now[key], differences)),
        None if then != now => differences.push(format!("{}: {then} then, {now} now", key.replace('_', " "))),
        None => {}
    }
}
