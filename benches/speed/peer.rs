//! GPGPU-Sim's CPU time on the `small` workloads: measured now, or as recorded on another machine.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use heddle_tests::{Program, programs};
use serde::Deserialize;

use crate::measure;

/// A run may take this many seconds of CPU time, and KiB of address space.
const CAPS: &str = "ulimit -t 3600 -v 16000000";

#[derive(clap::Args)]
pub struct Peer {
    /// The folder of a GPGPU-Sim that you have built, to time in this run. CUDA_INSTALL_PATH names its toolkit, and
    /// NVCC12 a compiler that can build for sm_70
    #[arg(long, value_name = "DIR", requires = "gpgpu_sim_config")]
    gpgpu_sim: Option<PathBuf>,
    /// The folder of its gpgpusim.config
    #[arg(long, value_name = "DIR", requires = "gpgpu_sim")]
    gpgpu_sim_config: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Recorded {
    workload: String,
    mode: String,
    cpu_seconds: f64,
}

impl Peer {
    pub fn provenance(&self) -> &'static str {
        if self.gpgpu_sim.is_some() { "measured in this run" } else { "recorded on another machine" }
    }

    /// `None` for a workload that GPGPU-Sim is not known to run.
    pub fn cpu_seconds(&self, workload: &str, functional: bool) -> Result<Option<f64>> {
        let mode = if functional { "functional" } else { "timing" };
        let mut table = csv::Reader::from_path(programs().join("workloads/gpgpu-sim.csv"))?;
        let rows = table.deserialize().collect::<Result<Vec<Recorded>, _>>()?;
        let Some(row) = rows.iter().find(|row| row.workload == workload && row.mode == mode) else { return Ok(None) };
        match self.gpgpu_sim.as_deref().zip(self.gpgpu_sim_config.as_deref()) {
            Some((root, configuration)) => measure_now(root, configuration, workload, functional).map(Some),
            None => Ok(Some(row.cpu_seconds)),
        }
    }
}

fn measure_now(root: &Path, configuration: &Path, workload: &str, functional: bool) -> Result<f64> {
    let program = Program::new("workloads", workload).with_cuda_12().with_flags(&["-arch=sm_70"]).build();
    let script = format!(
        r#"cp "$2"/* . && root=$1 program=$3 && set -- && . "$root/setup_environment" && {CAPS} && exec "$program" small"#
    );
    let mut command = Command::new("bash");
    command.args(["-c", &script, "gpgpu-sim"]).args([path::absolute(root)?, path::absolute(configuration)?, program]);
    command.env("PTX_SIM_MODE_FUNC", u8::from(functional).to_string());
    let cost = measure::cost_of(&mut command, tempfile::tempdir()?.path())?;
    anyhow::ensure!(cost.stdout.contains("GPGPU-Sim PTX"), "{workload} did not run under GPGPU-Sim");
    Ok(cost.cpu_seconds)
}
