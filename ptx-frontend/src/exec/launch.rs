//! A launch that is under way: its code, and the values that all its warps share.

use std::sync::Arc;

use super::code::{Executable, Pc};
use super::executor::Device;
use super::outbox::Origin;
use super::window::RESERVED_SHARED_BYTES;
use super::{MAX_STACK_BYTES, Place, window};
use crate::ir::Uniform;
use crate::isa::{Pool, Row};
use crate::machine::{LaunchId, MachineCode, OpIndex, WARP_SIZE};
use crate::syntax::{Source, Type};
use crate::{Error, KernelInfo, Result};

const MAX_BLOCK_THREADS: u32 = 1024;
const MAX_CLUSTER_BLOCKS: u32 = 64;
/// What a call takes of the hardware's stack at the least: its return address.
pub(super) const CALL_BYTES: u32 = 8;
/// Frames here differ from the real compiler's, and what fits on the hardware must fit here.
const STACK_HEADROOM: u32 = 4;

/// A launch that the executor knows.
pub struct Launch {
    id: LaunchId,
    info: Arc<KernelInfo>,
    pub(super) executable: Arc<Executable>,
    pub(super) pool: Pool,
    /// `%tid` for each warp of a block.
    pub(super) thread_ids: Vec<[Row; 3]>,
    /// The end of a block's shared memory, in whole rows.
    pub(super) shared_rows: usize,
    /// The end of a thread's local memory.
    pub(super) stack_limit: u32,
    /// The distance between the local memories of two warps, as timing sees them.
    pub(super) local_stride: u64,
}

/// Where an operation comes from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Location<'a> {
    /// The PTX file.
    pub ptx: &'a Arc<Source>,
    /// The line in it.
    pub line: u32,
    /// The file and line of the program's own source, if the PTX has line information.
    pub source: Option<(&'a str, u32)>,
}

impl Launch {
    pub(super) fn new(id: LaunchId, info: Arc<KernelInfo>, device: &Device) -> Result<Self> {
        check_shape(&info)?;
        let executable = info.kernel.executable()?.clone();
        let resources = executable.resources;
        let dynamic_start = (RESERVED_SHARED_BYTES + resources.shared_bytes)
            .checked_next_multiple_of(executable.dynamic_shared_alignment);
        let shared_end = dynamic_start.and_then(|start| start.checked_add(info.dynamic_shared_bytes));
        let shared_end = shared_end.filter(|&end| end <= 1 << window::RANK_SHIFT);
        let shared_end = shared_end.ok_or_else(|| Error::limit("a block may have at most 16 MiB of shared memory"))?;

        let mut pool = executable.pool.clone();
        let workspace = if info.cooperative { info.kernel.module().variables().grid_workspace(id) } else { 0 };
        for &(uniform, slot) in &executable.uniforms {
            let value = match uniform {
                Uniform::Argument { offset, ty } => argument(&info.arguments, offset as usize, ty),
                Uniform::BlockSize(axis) => info.block[usize::from(axis)].into(),
                Uniform::GridSize(axis) => info.grid[usize::from(axis)].into(),
                Uniform::ClusterSize(axis) => info.cluster_size()[usize::from(axis)].into(),
                Uniform::Clusters(axis) => {
                    (info.grid[usize::from(axis)] / info.cluster_size()[usize::from(axis)]).into()
                }
                Uniform::ClusterBlocks => info.blocks_per_cluster().into(),
                Uniform::IsExplicitCluster => info.cluster.is_some().into(),
                Uniform::DynamicSharedBytes => info.dynamic_shared_bytes.into(),
                Uniform::TotalSharedBytes => (shared_end - RESERVED_SHARED_BYTES).next_multiple_of(128).into(),
                Uniform::DynamicSharedStart => (shared_end - info.dynamic_shared_bytes).into(),
                Uniform::Sms => device.sms as u64,
                Uniform::WarpSlots => device.warp_slots as u64,
                Uniform::GridId => u64::from(id.0) + 1,
                Uniform::Environment(1) => workspace >> 32,
                Uniform::Environment(2) => workspace & u64::from(u32::MAX),
                Uniform::Environment(_) => 0,
            };
            pool.set(slot, Type::B64, value);
        }

        let mut thread_ids = vec![[Row::default(); 3]; info.warps_per_block() as usize];
        for thread in 0..info.threads_per_block() {
            let rows = thread_ids[thread as usize / WARP_SIZE].iter_mut();
            rows.zip(info.thread_coordinates(thread)).for_each(|(row, id)| row.0[thread as usize % WARP_SIZE] = id);
        }
        let stack_bytes = info.stack_bytes.min(MAX_STACK_BYTES);
        let calls = (executable.routines.len() as u32).saturating_mul(CALL_BYTES + executable.frame_alignment);
        Ok(Self {
            shared_rows: (shared_end as usize).div_ceil(size_of::<Row>()),
            stack_limit: resources.local_bytes.saturating_add(calls).min(MAX_STACK_BYTES * STACK_HEADROOM)
                + stack_bytes * STACK_HEADROOM,
            local_stride: u64::from(resources.local_bytes.max(stack_bytes)).next_multiple_of(32) * WARP_SIZE as u64,
            id,
            info,
            executable,
            pool,
            thread_ids,
        })
    }

    /// Its number.
    #[inline]
    pub fn id(&self) -> LaunchId {
        self.id
    }

    /// What was launched.
    #[inline]
    pub fn info(&self) -> &Arc<KernelInfo> {
        &self.info
    }

    /// The operations that timing replays. All launches of a kernel share them.
    pub fn code(&self) -> &Arc<MachineCode> {
        &self.executable.machine
    }

    /// Where one of [`Self::code`]'s operations comes from.
    pub fn locate(&self, op: OpIndex) -> Location<'_> {
        self.locate_pc(self.executable.ops.partition_point(|other| other.machine <= op).saturating_sub(1) as Pc)
    }

    pub(super) fn locate_pc(&self, pc: Pc) -> Location<'_> {
        let (routine, line) = (self.executable.routine_at(pc), self.executable.notes[pc as usize].line);
        let program = self.info.kernel.module().program();
        let ptx = program.module(program.function_module(routine.function));
        let location = routine.locations[..routine.locations.partition_point(|entry| entry.0 <= line)].last();
        let source =
            location.and_then(|entry| entry.1).and_then(|at| Some((ptx.files.get(&at.file)?.as_str(), at.line)));
        Location { ptx: &ptx.source, line, source }
    }

    pub(super) fn place(&self, origin: Origin) -> Place {
        let Location { ptx, line, source } = self.locate_pc(origin.pc);
        Place {
            kernel: self.info.kernel.name().to_owned(),
            block: self.info.block_coordinates(origin.block),
            thread: self.info.thread_coordinates(origin.thread),
            file: ptx.name().to_owned(),
            line,
            excerpt: ptx.excerpt(line),
            source: source.map(|(file, line)| (file.to_owned(), line)),
        }
    }
}

impl std::fmt::Debug for Launch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "launch {} of {}", self.id.0, self.info.kernel.name())
    }
}

/// Refuses a launch that no GPU could run.
pub(super) fn check_shape(info: &KernelInfo) -> Result<()> {
    let cause = if !(1..=MAX_BLOCK_THREADS).contains(&info.threads_per_block()) {
        format!("a block has from 1 to {MAX_BLOCK_THREADS} threads")
    } else if info.blocks() == 0 {
        "the grid is empty".to_owned()
    } else if !(1..=MAX_CLUSTER_BLOCKS).contains(&info.blocks_per_cluster()) {
        format!("a cluster has from 1 to {MAX_CLUSTER_BLOCKS} blocks")
    } else if info.grid.iter().zip(info.cluster_size()).any(|(grid, cluster)| grid % cluster != 0) {
        "the cluster's size does not divide the grid's".to_owned()
    } else if info.arguments.len() < info.kernel.argument_bytes() {
        format!("it takes {} bytes of arguments, not {}", info.kernel.argument_bytes(), info.arguments.len())
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("cannot launch {}: {cause}", info.kernel.name())))
}

fn argument(arguments: &[u8], offset: usize, ty: Type) -> u64 {
    let mut bytes = [0; 8];
    bytes.iter_mut().zip(arguments.iter().skip(offset)).for_each(|(to, from)| *to = *from);
    ty.extend(u64::from_le_bytes(bytes))
}
