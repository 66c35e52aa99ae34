//! Looks for the tools that some tests need, and writes a test for each program with a recorded output.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Each tool's `cfg`, the variable that may name it, and its name on the `PATH`.
const TOOLS: [(&str, &str, Option<&str>); 6] = [
    ("chromium", "HEDDLE_TEST_CHROMIUM", Some("chromium")),
    ("nvcc", "NVCC", Some("nvcc")),
    ("nvcc12", "NVCC12", None),
    ("mesa", "HEDDLE_TEST_MESA", Some("/usr/lib/x86_64-linux-gnu/libEGL_mesa.so.0")),
    ("python", "HEDDLE_TEST_PYTHON", None),
    ("slurm", "HEDDLE_TEST_SBATCH", None),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=PATH");
    for (cfg, variable, name) in TOOLS {
        println!("cargo::rerun-if-env-changed={variable}\ncargo::rustc-check-cfg=cfg({cfg})");
        if let Some(path) = env::var_os(variable).or(name.map(Into::into)).and_then(|name| find(name.as_ref())) {
            println!("cargo::rustc-cfg={cfg}\ncargo::rustc-env=FOUND_{variable}={}", path.display());
        }
    }
    for suite in ["api", "mirrored", "simt", "workloads"] {
        println!("cargo::rerun-if-changed=programs/{suite}");
        let mut calls = String::new();
        for entry in fs::read_dir(Path::new("programs").join(suite))? {
            if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".cu") {
                writeln!(calls, "program!({name});")?;
            }
        }
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{suite}.rs")), calls)?;
    }
    Ok(())
}

fn find(tool: &Path) -> Option<PathBuf> {
    // Joining an absolute path gives that path.
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(tool)).find(|path| path.is_file())
}
