//! What a sweep is asked to try, and the file that can say so.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, ensure};
use heddle_cuda::ron_file;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::options;
use crate::target::Target;

const FORMAT: u32 = 1;

/// Workloads, and the machines to run each on.
#[derive(Debug, Default)]
pub(crate) struct Study {
    pub workloads: Vec<Workload>,
    pub gpus: Vec<Gpu>,
    pub axes: Vec<Axis>,
    /// Changes to every GPU.
    pub overrides: Vec<String>,
    /// Whether each part of a launch file is a job of its own.
    pub split: bool,
}

/// A program or a launch file, and the folder that it runs in.
#[derive(Debug)]
pub(crate) struct Workload {
    pub name: String,
    pub target: Target,
    pub directory: PathBuf,
}

/// A built-in GPU or a topology file.
#[derive(Debug)]
pub(crate) struct Gpu {
    /// As the user wrote it.
    pub name: String,
    /// As it is found from any folder.
    pub location: String,
}

/// A parameter, and the values to try.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Axis {
    pub path: String,
    #[serde(deserialize_with = "texts_or_numbers")]
    pub values: Vec<String>,
}

fn texts_or_numbers<'de, D: Deserializer<'de>>(values: D) -> Result<Vec<String>, D::Error> {
    let text = |value| match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(D::Error::custom("a value is a number, or text in quotes such as \"Srrip\"")),
    };
    Vec::deserialize(values)?.into_iter().map(text).collect()
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename = "Study", default, deny_unknown_fields)]
struct StudyFile {
    #[serde(rename = "format")]
    _format: u32,
    programs: Vec<ProgramEntry>,
    launch_files: Vec<PathBuf>,
    gpus: Vec<String>,
    vary: Vec<Axis>,
    set: Vec<String>,
    split: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProgramEntry {
    #[serde(default)]
    name: Option<String>,
    command: Vec<String>,
}

impl Study {
    /// Reads a study file. Its paths count from its own folder, and its programs run there.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file: StudyFile = ron_file::read(path, FORMAT)?;
        let absolute = std::path::absolute(path)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        let programs = file.programs.into_iter().map(|entry| {
            Workload::new(entry.name, Target::Program(entry.command.into_iter().map(Into::into).collect()), folder)
        });
        let launch_files =
            file.launch_files.into_iter().map(|path| Workload::new(None, Target::LaunchFile(path), folder));
        Ok(Self {
            workloads: programs.chain(launch_files).collect(),
            gpus: file.gpus.iter().map(|gpu| Gpu::new(gpu, folder)).collect(),
            axes: file.vary,
            overrides: file.set,
            split: file.split,
        })
    }
}

impl Workload {
    pub(crate) fn new(name: Option<String>, mut target: Target, directory: &Path) -> Self {
        let name = name.unwrap_or_else(|| {
            let mut words = target.words();
            if let (Target::Program(_), Some(program)) = (&target, words.first_mut()) {
                *program = program.rsplit('/').next().unwrap_or_default().to_owned();
            }
            words.join(" ")
        });
        match &mut target {
            Target::LaunchFile(path) | Target::Demo(path) => *path = directory.join(&*path),
            Target::Program(words) => {
                if let Some(program) = words.first_mut().filter(|program| program.as_encoded_bytes().contains(&b'/')) {
                    *program = directory.join(&*program).into();
                }
            }
        }
        Self { name, target, directory: directory.to_owned() }
    }
}

impl Gpu {
    pub(crate) fn new(name: &str, directory: &Path) -> Self {
        let location =
            if options::names_a_file(name) { directory.join(name).display().to_string() } else { name.into() };
        Self { name: name.to_owned(), location }
    }
}

impl FromStr for Axis {
    type Err = anyhow::Error;

    /// Reads `PATH=V1,V2`. A comma within brackets or quotes belongs to its value.
    fn from_str(text: &str) -> Result<Self> {
        let (path, list) = text.split_once('=').unwrap_or((text, ""));
        let (mut depth, mut quoted) = (0, false);
        let values: Vec<String> = list
            .split(|character| {
                match character {
                    '"' => quoted = !quoted,
                    '(' | '[' | '{' if !quoted => depth += 1,
                    ')' | ']' | '}' if !quoted => depth -= 1,
                    _ => {}
                }
                character == ',' && depth == 0 && !quoted
            })
            .map(|value| value.trim().to_owned())
            .collect();
        ensure!(
            !path.is_empty() && !values.contains(&String::new()),
            "expected a path and its values, as in sms=66,132"
        );
        Ok(Self { path: path.trim().to_owned(), values })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_split_at_the_outer_commas() {
        let axis: Axis = r#"sm.scheduler=Gto, TwoLevel(a: 1, b: 2),"x,y""#.parse().unwrap();
        assert_eq!(axis.path, "sm.scheduler");
        assert_eq!(axis.values, ["Gto", "TwoLevel(a: 1, b: 2)", "\"x,y\""]);
        assert!(["sms", "sms=", "sms=1,,2", "=1"].iter().all(|text| text.parse::<Axis>().is_err()));
    }
}
