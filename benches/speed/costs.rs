//! What starting, large grids, large machines and many calls cost.

use anyhow::Result;
use heddle_tests::Program;

use crate::measure::{Simulated, command, cost_of, heddle};

/// `churn BLOCKS STEPS LAUNCHES MIB`: see its source.
pub fn churn() -> std::path::PathBuf {
    Program::new("long", "churn").build()
}

pub fn start_up() -> Result<()> {
    let cost = heddle(20, "", &churn(), &["1", "0", "1", "0"])?.cost;
    println!(
        "\nstart-up, one empty kernel and exit: {:.1} ms, {:.0} MiB (best of 20)",
        cost.wall_seconds * 1e3,
        cost.peak_mib
    );
    Ok(())
}

pub fn grid() -> Result<()> {
    println!("\nblocks of 256 threads, timed, --threads 1");
    for blocks in ["2000", "20000", "200000"] {
        let cost = heddle(3, "--threads 1", &churn(), &[blocks, "4", "1", "0"])?.cost;
        println!("{blocks:>7}{:9.3} s{:6.0} MiB", cost.wall_seconds, cost.peak_mib);
    }
    Ok(())
}

pub fn scale() -> Result<()> {
    const LARGE: &str =
        "--set sms=1024 --set slices=512 --set channels=512 --set l2_size=320MiB --set memory_size=128GiB";
    let folder = tempfile::tempdir()?;
    let load = |flags: &str| cost_of(&mut command(&format!("topology check h100 {flags}")), folder.path());
    println!("\n{:<38}{:>9}{:>11}{:>7}", "CPU time, --threads 1", "132 SMs", "1,024 SMs", "ratio");
    let row =
        |name: &str, [small, large]: [f64; 2]| println!("{name:<38}{small:>9.1}{large:>11.1}{:>7.2}", large / small);
    row("loading, ms", [load("")?, load(LARGE)?].map(|cost| cost.cpu_seconds * 1e3));
    // Each has blocks enough to fill the larger machine.
    for name in ["saxpy", "black_scholes", "stencil3d"] {
        let program = Program::new("workloads", name).build();
        let [small, large] = ["", LARGE].map(|flags| heddle(1, &format!("--threads 1 {flags}"), &program, &["full"]));
        let each = |run: Simulated| run.cost.cpu_seconds * 1e9 / run.total("warp_instructions");
        row(&format!("{name}, ns a warp instruction"), [small?, large?].map(each));
    }
    Ok(())
}

/// The statistics file is left out, since it would hold a million records.
pub fn calls() -> Result<()> {
    println!("\na million calls, functional");
    let (program, folder) = (Program::new("host", "repeat").build(), tempfile::tempdir()?);
    for call in ["launch", "allocate", "pool", "copy"] {
        let cost = cost_of(command("run --functional --").arg(&program).args([call, "1000000"]), folder.path())?;
        print!("{call:<10}{:5.1} s in all; {}", cost.wall_seconds, cost.stdout);
    }
    Ok(())
}
