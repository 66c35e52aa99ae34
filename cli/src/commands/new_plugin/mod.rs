//! `heddle new-plugin`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::text::tell;

const EXAMPLES: &str = "\
Examples:
  heddle new-plugin my-idea
  cd my-idea && cargo test
  cargo run --release -- run --gpu gpu.ron -- ./program";

const FILES: [(&str, &str); 7] = [
    ("Cargo.toml", include_str!("template/manifest.toml")),
    (".gitignore", "/target\n"),
    ("README.md", include_str!("template/README.md")),
    ("gpu.ron", include_str!("template/gpu.ron")),
    ("src/lib.rs", include_str!("template/lib.rs")),
    ("src/main.rs", include_str!("template/main.rs")),
    ("src/delay.rs", include_str!("template/delay.rs")),
];

/// The crates that a plug-in builds on, and their folders in heddle's source.
const CRATES: [(&str, &str); 4] = [
    ("heddle", "cli"),
    ("heddle-components", "components"),
    ("heddle-engine", "engine"),
    ("heddle-ptx", "ptx-frontend"),
];

/// Make a crate that adds your own components and policies to heddle
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A new or empty folder, after which the crate is named
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A checkout of heddle to build on [default: the one that this was built from, or else the released crates]
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
}

fn is_checkout(folder: &Path) -> bool {
    CRATES.iter().all(|(_, member)| folder.join(member).join("Cargo.toml").is_file())
}

/// A name that Cargo accepts and that no keyword or dependency has.
fn package_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty() && *word != "plugin");
    let words: Vec<&str> = words.chain(["plugin"]).collect();
    let starts_well = words.len() > 1 && words[0].starts_with(char::is_alphabetic);
    format!("{}{}", if starts_well { "" } else { "my-" }, words.join("-"))
}

fn dependencies(source: Option<&Path>) -> Result<String> {
    let line = |(name, member): (&str, &str)| match source {
        // A JSON string is a TOML string.
        Some(source) => Ok(format!("{name} = {{ path = {} }}\n", serde_json::to_string(&source.join(member))?)),
        None => Ok(format!("{name} = \"{}\"\n", env!("CARGO_PKG_VERSION"))),
    };
    CRATES.into_iter().map(line).collect()
}

impl Arguments {
    fn source(&self) -> Result<Option<PathBuf>> {
        let Some(source) = &self.source else {
            return Ok(Path::new(env!("CARGO_MANIFEST_DIR"))
                .parent()
                .filter(|root| is_checkout(root))
                .map(Path::to_owned));
        };
        ensure!(is_checkout(source), "{} is not a checkout of heddle", source.display());
        Ok(Some(source.canonicalize()?))
    }

    pub(super) fn execute(self) -> Result<ExitCode> {
        let folder = &self.folder;
        let is_empty = fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
        ensure!(is_empty, "{} exists and is not an empty folder", folder.display());
        let (source, name) = (self.source()?, package_name(&std::path::absolute(folder)?));
        let dependencies = dependencies(source.as_deref())?;
        let write = || {
            fs::create_dir_all(folder.join("src"))?;
            for (path, template) in FILES {
                let text = template.replace("my-plugin", &name).replace("my_plugin", &name.replace('-', "_"));
                fs::write(folder.join(path), text.replace("# heddle's crates\n", &dependencies))?;
            }
            // The versions that heddle was tested with.
            let lock = source.and_then(|source| fs::read(source.join("Cargo.lock")).ok());
            lock.map_or(Ok(()), |lock| fs::write(folder.join("Cargo.lock"), lock))
        };
        write().with_context(|| format!("can't write to {}", folder.display()))?;
        tell(format_args!("made the crate {name} in {}: its README.md says what to try", folder.display()));
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_valid_name() {
        let names = ["a/My Idea", "fn", "3d", "é", "tlb_plugin"].map(|folder| package_name(Path::new(folder)));
        assert_eq!(names, ["my-idea-plugin", "fn-plugin", "my-3d-plugin", "my-plugin", "tlb-plugin"]);
    }
}
