//! Real clients of the driver API run a kernel. Their sources are in `clients/`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::session::Session;

/// A Python with the packages of `.ci/requirements.txt`.
pub fn python() -> &'static str {
    option_env!("FOUND_HEDDLE_TEST_PYTHON").unwrap_or("python3")
}

fn client(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("clients").join(name)
}

#[test]
#[cfg_attr(not(python), ignore = "needs HEDDLE_TEST_PYTHON")]
fn cuda_bindings_runs_what_nvrtc_compiled() {
    let script = client("nvrtc_saxpy.py");
    let outcome = Session::new().heddle_on("run", python(), &[script.to_str().unwrap()]).succeeds();
    assert_eq!(outcome.stdout, "[10.5, 21.0, 31.5, 42.0]\n");
    outcome.says(&["saxpy"]);
}

#[test]
fn cudarc_runs_a_kernel() {
    let (session, target) = (Session::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("cudarc"));
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--locked", "--manifest-path"])
        .arg(client("cudarc/Cargo.toml"))
        .arg("--target-dir")
        .arg(&target);
    session.start(&mut build).wait().succeeds();
    let outcome = session.heddle_on("run", target.join("debug/cudarc-client"), &[]).succeeds();
    assert_eq!(outcome.stdout, "NVIDIA H100 80GB HBM3 [1, 4, 9, 16]\n");
}

#[test]
#[cfg_attr(not(python), ignore = "needs HEDDLE_TEST_PYTHON")]
fn a_matrix_product_from_triton_is_right() {
    let ptx = concat!(env!("CARGO_MANIFEST_DIR"), "/../components/tests/components/kernels/ptx/triton_matmul.ptx");
    let outcome = Session::new().heddle_on("run", python(), &[client("triton_matmul.py").to_str().unwrap(), ptx]);
    assert_eq!(outcome.succeeds().stdout, "right\n");
}
