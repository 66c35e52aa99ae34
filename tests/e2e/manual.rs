//! The commands of the README and the docs run, and the files, parameters and statistics that they name exist.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use heddle_tests::Program;

use crate::session::{HEDDLE, Session};

/// A command with one of these is only parsed here.
const NOT_RUN_HERE: [(&str, &str); 4] = [
    ("[FLAGS]", "a synopsis"),
    ("--slurm", "names the user's partition; `sweeps` submits to a real cluster"),
    ("tests/clients/", "`clients` builds and runs these"),
    ("study/", "`study` runs these"),
];
/// Stands for what the docs have Nsight Compute measure.
const PROFILE: &str = r#""ID","Kernel Name","Block Size","Grid Size","Metric Name","Metric Unit","Metric Value"
"0","fft(float *)","(64, 1, 1)","(1, 1, 1)","gpc__cycles_elapsed.max","cycle","5,000"
"1","gemm(float *)","(64, 1, 1)","(1, 1, 1)","gpc__cycles_elapsed.max","cycle","5,000"
"#;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain([root.join("README.md")]).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The lines of a page's code blocks that call heddle.
fn commands(page: &str) -> Vec<&str> {
    let mut is_fenced = false;
    let code = page.lines().filter(|line| {
        is_fenced ^= line.starts_with("```");
        is_fenced || line.starts_with("    ")
    });
    code.map(|line| line.trim().trim_start_matches("$ ")).filter(|line| line.starts_with("heddle ")).collect()
}

/// Flags are read in order, so a wrong one is refused before a last `--help` is reached.
fn assert_parses(session: &Session, command: &str) {
    let words = command.split_whitespace().skip(1).take_while(|word| !["--", "#", "&&", ">"].contains(word));
    let words: Vec<_> = words.filter(|word| !word.starts_with('[')).collect();
    let outcome = session.heddle(&format!("{} --help", words.join(" ").replace(['"', '\''], "").replace("--help", "")));
    assert!(outcome.status.success(), "{command}\n{}", outcome.stderr);
}

/// Gives a page's commands to a shell, in order and in one folder. Returns how many ran.
fn follow(page: &Path, text: &str, program: Option<&Path>) -> usize {
    let session = Session::new();
    fs::create_dir(session.path("bin")).unwrap();
    symlink(HEDDLE, session.path("bin/heddle")).unwrap();
    session.write("gpu.csv", PROFILE);
    for (program, name) in program.iter().flat_map(|program| ["program", "train"].map(|name| (program, name))) {
        symlink(program, session.path(name)).unwrap();
    }
    let path = format!("{}:{}", session.path("bin").display(), env::var("PATH").unwrap());
    let (parsed, run): (Vec<_>, Vec<_>) =
        commands(text).into_iter().partition(|command| NOT_RUN_HERE.iter().any(|(part, _)| command.contains(part)));
    parsed.iter().for_each(|command| assert_parses(&session, command));
    for command in &run {
        let outcome = session.start(Command::new("sh").args(["-c", command]).env("PATH", &path)).wait();
        assert!(outcome.status.success(), "{}: {command}\n{}", page.display(), outcome.stderr);
    }
    run.len()
}

fn needs_a_program(page: &str) -> bool {
    commands(page).iter().any(|command| command.contains("./program"))
}

#[test]
fn the_commands_that_need_no_program_run() {
    let pages = pages().into_iter().filter(|(_, text)| !needs_a_program(text));
    assert!(pages.map(|(page, text)| follow(&page, &text, None)).sum::<usize>() >= 3);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn the_commands_on_a_program_run() {
    let program = Program::new("manual", "program").with_flags(&["-cudart=static", "-lineinfo"]).build();
    let pages = pages().into_iter().filter(|(_, text)| needs_a_program(text));
    assert!(pages.map(|(page, text)| follow(&page, &text, Some(&program))).sum::<usize>() >= 15);
}

#[test]
fn every_command_has_examples_in_its_help_and_they_parse() {
    let session = Session::new();
    let overview = session.heddle("--help").succeeds().stdout;
    let listed = overview.lines().skip_while(|&line| line != "Commands:").skip(1);
    for name in listed.map_while(|line| line.split_whitespace().next()).filter(|&name| name != "help") {
        let help = session.heddle(&format!("{name} --help")).succeeds().stdout;
        let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  heddle ")).collect();
        assert!(!examples.is_empty(), "{name} has no example");
        // A remark may follow, after a gap.
        examples.iter().for_each(|example| assert_parses(&session, example.trim().split("  ").next().unwrap()));
    }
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

/// The dotted names in the right-hand column of a section of the page for users of GPGPU-Sim.
fn counterparts(section: &str) -> Vec<&'static str> {
    let page = include_str!("../../docs/gpgpu-sim.md");
    let rows = page.split("\n## ").find(|text| text.starts_with(section)).unwrap().lines();
    let quoted = rows.filter_map(|row| row.split('|').nth(2)).flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let names: Vec<_> = quoted.filter(|name| name.contains('.') && !name.contains(' ')).collect();
    assert!(names.len() > 5, "{names:?}");
    names
}

#[test]
fn what_stands_for_gpgpu_sims_options_and_statistics_exists() {
    let session = Session::with_small_demo();
    let values = session.heddle("topology show h100 --all").succeeds().stdout;
    for path in counterparts("Options") {
        assert!(values.contains(&format!("  {}", path.replace("NAME", "fp32"))), "{path}");
    }
    session.heddle("launch demo.ron --gpu tiny --cold-caches --stats s.json").succeeds();
    let kernel = &session.statistics("s.json")["kernels"][0];
    for key in counterparts("Statistics") {
        assert!(key.split('.').fold(kernel, |value, part| &value[part]).is_number(), "{key}");
    }
}
