//! Builds the programs under `programs/`, and compares what they print with what an H100 printed.

pub mod accuracy;

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The relative error that a line `approx NAME VALUE` allows.
const APPROX_TOLERANCE: f64 = 1e-3;
const SUITES_WITH_HEADERS: [&str; 4] = ["api", "mirrored", "simt", "workloads"];

/// The folder of all suites.
pub fn programs() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/programs"))
}

/// A headless Chromium with its background traffic off, if `build.rs` found one. Its profile goes in the current folder.
pub fn chromium() -> Option<Command> {
    let mut chromium = Command::new(option_env!("FOUND_HEDDLE_TEST_CHROMIUM")?);
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--user-data-dir=profile"]);
    // Chromium has no sandbox for root.
    chromium.args(fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0).then_some("--no-sandbox"));
    Some(chromium)
}

/// A CUDA source, and how to build it.
#[derive(Clone, Debug)]
pub struct Program {
    source: PathBuf,
    nvcc: Option<&'static str>,
    flags: Vec<String>,
}

impl Program {
    /// `programs/SUITE/NAME.cu`, with the flags of its first line if that starts with `// nvcc:`.
    pub fn new(suite: &str, name: &str) -> Self {
        let source = programs().join(suite).join(name).with_extension("cu");
        let text = fs::read_to_string(&source).unwrap_or_else(|error| panic!("{}: {error}", source.display()));
        let flags = text.lines().next().and_then(|line| line.strip_prefix("// nvcc:")).unwrap_or_default();
        Self { source, nvcc: option_env!("FOUND_NVCC"), flags: flags.split_whitespace().map(String::from).collect() }
    }

    /// Adds flags. An architecture or a way to link the runtime replaces the default one.
    pub fn with_flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    /// Drops the `-gencode` for a virtual architecture, such as `compute_100`.
    pub fn without_flag_for(mut self, architecture: &str) -> Self {
        let value = self.flags.iter().position(|flag| flag.contains(architecture)).expect("it names the architecture");
        self.flags.drain(value - 1..=value);
        self
    }

    /// Builds with the CUDA 12 compiler that `NVCC12` names.
    pub fn with_cuda_12(self) -> Self {
        Self { nvcc: option_env!("FOUND_NVCC12"), ..self }
    }

    /// Compiles it, unless the user's cache folder has the result of the same compiler, flags and sources.
    pub fn build(&self) -> PathBuf {
        let nvcc = Path::new(self.nvcc.expect("nvcc was not found: put it on the PATH, or set NVCC"));
        let flags = self.all_flags();
        let mut key = crc32fast::Hasher::new();
        key.update(format!("{} {}", nvcc.display(), flags.join(" ")).as_bytes());
        for file in [self.source.clone()].into_iter().chain(headers()) {
            key.update(&fs::read(file).unwrap());
        }
        let folder = cache_folder().join(format!("{:08x}", key.finalize()));
        let binary = folder.join(self.source.file_stem().unwrap());
        if binary.exists() {
            return binary;
        }
        fs::create_dir_all(&folder).unwrap();
        // Tests that want the same program wait for the first of them.
        let lock = fs::File::open(&folder).unwrap();
        lock.lock().unwrap();
        if !binary.exists() {
            let unfinished = binary.with_extension("unfinished");
            let mut command = Command::new(nvcc);
            command.arg(&self.source).args(&flags).args(search_flags(nvcc)).arg("-o").arg(&unfinished);
            let built = command.output().unwrap();
            assert!(built.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&built.stderr));
            fs::rename(unfinished, &binary).unwrap();
        }
        binary
    }

    /// Says at which line `printed` differs from what the H100 printed when given `size`.
    pub fn compare(&self, size: Option<&str>, printed: &str) -> Result<(), String> {
        let name = self.source.file_stem().unwrap().to_string_lossy();
        let file = size.map_or(format!("{name}.txt"), |size| format!("{name}.{size}.txt"));
        let recorded = fs::read(self.source.with_file_name("expected").join(file)).unwrap();
        let recorded = String::from_utf8_lossy(&recorded);
        let lines = recorded.lines().chain(["<the end>"]).zip(printed.lines().chain(["<the end>"]));
        match (1..).zip(lines).find(|(_, (expected, got))| !lines_agree(expected, got)) {
            Some((number, (expected, got))) => {
                Err(format!("{name}, line {number}: expected {expected:?}, got {got:?}"))
            }
            None => Ok(()),
        }
    }

    fn all_flags(&self) -> Vec<&str> {
        let lacks =
            |starts: &[&str]| !self.flags.iter().any(|flag| starts.iter().any(|&start| flag.starts_with(start)));
        let defaults = [
            (true, "-std=c++17"),
            (lacks(&["-G"]), "-O3"),
            (lacks(&["-arch", "-gencode"]), "-arch=sm_90"),
            (lacks(&["-cudart"]), "-cudart=shared"),
        ];
        let defaults = defaults.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag));
        defaults.chain(self.flags.iter().map(String::as_str)).collect()
    }
}

fn lines_agree(expected: &str, got: &str) -> bool {
    fn approximate(line: &str) -> Option<(&str, f64)> {
        let (label, value) = line.strip_prefix("approx ")?.rsplit_once(' ')?;
        Some((label, value.parse().ok()?))
    }
    expected == got
        || approximate(expected).zip(approximate(got)).is_some_and(|((label, wanted), (got_label, value))| {
            label == got_label
                && value.is_finite()
                && (wanted - value).abs() <= APPROX_TOLERANCE * wanted.abs().max(value.abs())
        })
}

fn headers() -> Vec<PathBuf> {
    let files = SUITES_WITH_HEADERS.iter().flat_map(|suite| fs::read_dir(programs().join(suite)).unwrap());
    let mut headers: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some(OsStr::new("h"))).collect();
    headers.sort();
    headers
}

/// The suites' headers, and the toolkit's stub of `libcuda`, which a machine with no driver needs for linking.
fn search_flags(nvcc: &Path) -> Vec<String> {
    let stubs = nvcc.ancestors().nth(2).unwrap_or(nvcc).join(format!("targets/{}-linux/lib/stubs", env::consts::ARCH));
    let includes = SUITES_WITH_HEADERS.map(|suite| format!("-I{}", programs().join(suite).display()));
    includes.into_iter().chain([format!("-L{}", stubs.display())]).collect()
}

fn cache_folder() -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    base.unwrap_or_else(env::temp_dir).join("heddle/test-programs")
}
