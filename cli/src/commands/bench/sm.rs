//! The rate at which one SM issues a mix of instructions, against its resident warps.

use std::num::NonZeroU8;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use heddle_components::gpu::{Gpu, GpuEvent, KernelRecord, LaunchOptions, Properties};
use heddle_engine::{Graph, Time};
use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadOptions, LoadedModule, syntax};
use rayon::prelude::*;

use super::Results;
use super::mix::{BYTES_PER_CHAIN, Mix};
use crate::plot::{Axis, Mark, Plot, Series};

const COLUMNS: &[&str] = &["mix", "warps", "instructions_per_cycle", "cycles_per_instruction_of_a_warp"];
const MOST_WARPS_IN_A_BLOCK: u32 = 32;
/// The difference between a shorter and a longer run leaves out the launch and the cold start.
const PASSES: [u32; 2] = [2, 6];

/// The load on an SM.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Instructions, for an SM or a warp scheduler")]
pub(super) struct MixOptions {
    /// Any of alu, imad, fp32, fp64, special, shuffle, shared, global and tensor; `+` joins several in one mix
    #[arg(long, value_delimiter = ',', default_value = "fp32,alu,fp64,special,shared,fp32+alu")]
    mix: Vec<Mix>,
    /// Resident warps [default: 1, 2, 4 and so on, up to what the SM holds]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    warps: Vec<NonZeroU8>,
    /// Independent chains of dependent instructions in a warp, for each instruction of the mix
    #[arg(long, value_name = "N", default_value = "1")]
    chains: NonZeroU8,
}

/// Runs a launch on an idle GPU to its end.
fn run(gpu: &mut Gpu, info: KernelInfo) -> Result<KernelRecord> {
    gpu.launch(Arc::new(info), LaunchOptions::default())?;
    loop {
        for event in gpu.advance(Time::NEVER)? {
            match event {
                GpuEvent::Finished { record, .. } => return Ok(*record),
                GpuEvent::Faulted { fault, .. } => bail!("{fault}"),
                _ => {}
            }
        }
    }
}

/// Warp instructions a cycle.
fn rate(graph: &Arc<Graph>, mix: &Mix, chains: usize, warps: u32) -> Result<f64> {
    let blocks =
        (warps.div_ceil(MOST_WARPS_IN_A_BLOCK)..=warps).find(|&blocks| warps.is_multiple_of(blocks)).unwrap_or(warps);
    let memory = Arc::new(Memory::new(1 << 30));
    let program = Program::link(vec![syntax::parse("the mix", mix.kernel(chains))?])?;
    let module = LoadedModule::load(program, memory.clone(), LoadOptions::default())?;
    let out = memory.allocate(BYTES_PER_CHAIN * mix.chains(chains) as u64)?;
    let mut records = Vec::new();
    for (kernel, passes) in module.kernels().flat_map(|kernel| PASSES.map(|passes| (kernel.clone(), passes))) {
        let arguments = [&out.to_le_bytes()[..], &passes.to_le_bytes()].concat();
        let info = KernelInfo::new(kernel, [blocks, 1, 1], [32 * warps / blocks, 1, 1], arguments);
        let record = run(&mut Gpu::new(graph.clone(), memory.clone(), Default::default())?, info)?;
        ensure!(
            record.occupancy.blocks_per_sm >= blocks,
            "{warps} warps of `{}` don't fit in the SM at once",
            mix.name
        );
        records.push(record);
    }
    let difference = |figure: fn(&KernelRecord) -> u64| figure(&records[1]) as f64 - figure(&records[0]) as f64;
    Ok(difference(|record| record.warp_instructions) / difference(|record| record.cycles))
}

pub(super) fn measure(title: String, graph: Graph, options: &MixOptions) -> Result<Results> {
    let (most, graph) = (Properties::of(&graph)?.sm.warps, Arc::new(graph));
    let mut counts: Vec<u32> = options.warps.iter().map(|warps| warps.get().into()).collect();
    if counts.is_empty() {
        counts = [1, 2, 4, 8, 12, 16, 24, 32, 48, 64].into_iter().filter(|&warps| warps <= most).collect();
    }
    let (mut rows, mut series) = (Vec::new(), Vec::new());
    for mix in &options.mix {
        let point = |&warps: &u32| Ok((f64::from(warps), rate(&graph, mix, options.chains.get().into(), warps)?));
        let points = counts.par_iter().map(point).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        rows.extend(points.iter().map(|&(warps, rate)| (mix.name.clone(), vec![warps, rate, warps / rate])));
        series.push(Series::new(&mix.name, Mark::Line, points));
    }
    let (x, y) = (Axis::Linear("Resident warps".into()), Axis::Linear("Warp instructions a cycle".into()));
    Ok(Results { columns: COLUMNS, rows, plot: Plot { title, x, y, series } })
}
