//! The README and the docs name only commands, flags and files that exist.

use std::fs;
use std::path::{Path, PathBuf};

use crate::session::Session;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, text) in pages() {
        for target in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let is_elsewhere = target.is_empty() || target.starts_with("https://");
            assert!(is_elsewhere || page.with_file_name(target).exists(), "{}: {target}", page.display());
        }
    }
}

/// Flags are read in order, so a wrong one is refused before a last `--help` is reached.
#[test]
fn every_command_is_understood() {
    let (session, mut commands) = (Session::new(), 0);
    for (page, text) in pages() {
        for line in
            text.lines().filter_map(|line| line.trim().strip_prefix("heddle ").filter(|_| line.starts_with("    ")))
        {
            let words = line.split_whitespace().take_while(|word| !["--", "#", "\\", "|", ">"].contains(word));
            let command =
                words.filter(|word| !word.starts_with('[')).collect::<Vec<_>>().join(" ").replace(['"', '\''], "");
            let outcome = session.heddle(&format!("{command} --help"));
            assert!(outcome.status.success(), "{}: heddle {line}\n{}", page.display(), outcome.stderr);
            commands += 1;
        }
    }
    assert!(commands > 15, "{commands}");
}
