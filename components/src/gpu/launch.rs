//! One launch, from its call until it is complete.

use std::sync::Arc;

use heddle_engine::{LinkStatistics, Time};
use heddle_ptx::KernelInfo;
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

use super::{BlockNeeds, GpuError, KernelRecord, Mode, OccupancyLimit, Properties};
use crate::dispatch::GridShape;

/// How to run a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// Timed or functional.
    pub mode: Mode,
    /// The blocks of a launch with a lower number are placed first.
    pub priority: i32,
}

/// What the GPU keeps of an incomplete launch, apart from its kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LaunchState {
    pub shape: GridShape,
    pub kernel_number: u32,
    pub started_at: Option<Time>,
    /// The links' traffic at that time.
    pub links: Vec<LinkStatistics>,
    pub is_running: bool,
    /// Filled in as the launch and its children end.
    pub record: KernelRecord,
}

pub(super) struct Launch {
    pub info: Arc<KernelInfo>,
    pub state: LaunchState,
}

impl Launch {
    /// Refuses a launch that the GPU can never run.
    pub fn new(
        id: LaunchId,
        info: Arc<KernelInfo>,
        options: LaunchOptions,
        gpu: &Properties,
    ) -> Result<Self, GpuError> {
        info.kernel.prepare()?;
        let resources = info.kernel.resources()?;
        let shared_bytes = resources.shared_bytes.saturating_add(info.dynamic_shared_bytes);
        let mut needs = BlockNeeds { threads: info.threads_per_block(), registers: resources.registers, shared_bytes };
        if resources.estimated {
            // A compiler that knew the block's size would make it fit.
            needs.registers = needs.registers.min(gpu.sm.most_registers(needs.warps()));
        }
        let shape = GridShape {
            id,
            priority: options.priority,
            needs,
            blocks: info.blocks(),
            cluster_blocks: info.blocks_per_cluster(),
        };
        if let Some(cause) = misfit(&shape, info.cooperative, gpu) {
            return Err(GpuError::DoesNotFit(format!(
                "kernel {} can't run on {}: {cause}",
                info.kernel.name(),
                gpu.name
            )));
        }
        let record = KernelRecord {
            name: info.kernel.name().to_owned(),
            launch: id.0,
            mode: options.mode,
            grid: info.grid,
            block: info.block,
            registers: needs.registers,
            registers_estimated: resources.estimated,
            shared_bytes,
            occupancy: gpu.sm.occupancy(&needs),
            ..KernelRecord::default()
        };
        let state =
            LaunchState { shape, kernel_number: 0, started_at: None, links: Vec::new(), is_running: false, record };
        Ok(Self { info, state })
    }
}

fn misfit(shape: &GridShape, cooperative: bool, gpu: &Properties) -> Option<String> {
    let GridShape { needs, blocks, cluster_blocks, .. } = *shape;
    let (BlockNeeds { threads, registers, shared_bytes }, sm) = (needs, &gpu.sm);
    let occupancy = sm.occupancy(&needs);
    let resident = u64::from(occupancy.blocks_per_sm) * u64::from(gpu.sms);
    Some(if blocks == 0 || threads == 0 {
        "its grid or its block is empty".into()
    } else if resident == 0 && occupancy.limit == OccupancyLimit::SharedMemory {
        format!("a block needs {shared_bytes} bytes of shared memory, and can have {}", sm.max_block_shared_bytes())
    } else if resident == 0 && occupancy.limit == OccupancyLimit::Registers {
        format!("{threads} threads of {registers} registers don't fit in an SM's {}", sm.registers)
    } else if resident == 0 {
        format!("a block has {} warps, and an SM holds {}", needs.warps(), sm.warps)
    } else if u64::from(cluster_blocks) > resident.min(gpu.max_cluster_blocks.into()) {
        format!("a cluster has {cluster_blocks} blocks, and can have {}", resident.min(gpu.max_cluster_blocks.into()))
    } else if cluster_blocks == 0 || !blocks.is_multiple_of(cluster_blocks.into()) {
        format!("its {blocks} blocks don't make whole clusters of {cluster_blocks}")
    } else if cooperative && blocks > resident {
        format!("a cooperative grid has {blocks} blocks, and {resident} can be resident at once")
    } else {
        return None;
    })
}
