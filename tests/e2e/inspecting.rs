//! `heddle inspect`.

use heddle_tests::Program;

use crate::launch_files::with_scale;
use crate::session::Session;

fn cells<'a>(table: &'a str, kernel: &str) -> Vec<&'a str> {
    table
        .lines()
        .find(|line| line.starts_with(kernel))
        .unwrap_or_else(|| panic!("{table}"))
        .split_whitespace()
        .collect()
}

#[test]
fn a_ptx_file_gets_estimates_and_a_listing() {
    let listing = with_scale().heddle("inspect scale.ptx --block 1024 --lowered").succeeds().stdout;
    let row = cells(&listing, "scale ");
    assert!(row[1].starts_with('~') && listing.contains("FFMA"), "{listing}");
    assert_eq!(row[2..], ["0", "0", "4", "1024", "2", "100%", "Warps"]);
}

#[test]
fn what_is_not_device_code_is_named() {
    let session = with_scale();
    session.write("cut.fatbin", [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0, 99, 0, 0, 0, 0, 0, 0, 0]);
    for (file, cause) in [
        ("absent", "No such file"),
        ("scale.ron", "is not a program"),
        ("/bin/sh", "no device code"),
        ("cut.fatbin", "damaged"),
    ] {
        session.heddle(&format!("inspect {file}")).fails_saying(&[file, cause]);
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_program_shows_the_figures_that_nsight_compute_measured() {
    let listing =
        Session::new().heddle_on("inspect", Program::new("workloads", "sgemm_tiled").build(), &[]).succeeds().stdout;
    let measured = std::fs::read_to_string(heddle_tests::programs().join("workloads/h100.csv")).unwrap();
    let measured: Vec<_> = measured.lines().find(|line| line.starts_with("sgemm_tiled,")).unwrap().split(',').collect();
    assert_eq!(cells(&listing, measured[3])[1..3], measured[6..8]);
    assert!(listing.contains("sm_90") && listing.contains("modules 1, kernels 1"), "{listing}");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn edited_ptx_runs_in_place_of_the_embedded() {
    let (session, program) = (Session::new(), Program::new("entering", "count").build());
    session.heddle_on("inspect --write-ptx edited", &program, &[]).succeeds();
    let file = session.path("edited").read_dir().unwrap().next().unwrap().unwrap().path();
    let file = file.to_str().unwrap();
    session.write(file, session.read(file).replace("%tid.x", "%ntid.x"));
    assert_eq!(session.heddle_on("run --ptx edited", &program, &[]).succeeds().stdout, "4096 cudaSuccess\n");
    session.heddle_on("inspect --write-ptx edited", &program, &[]).fails_saying(&["has been edited"]);
}
