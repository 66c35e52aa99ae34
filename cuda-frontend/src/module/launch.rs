//! A launch: its checks at the call, and the snapshot that goes to the device.

use std::sync::Arc;

use heddle_ptx::{Dimensions, KernelInfo};

use super::{Function, FunctionId, image};
use crate::driver::{Limit, Origin, State};
use crate::error::{Code, Result, require};

pub(crate) const MAX_BLOCK_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCK: Dimensions = [1024, 1024, 64];
pub(crate) const MAX_GRID: Dimensions = [i32::MAX as u32, 65535, 65535];

/// How a kernel is to be spread over the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub grid: Dimensions,
    pub block: Dimensions,
    /// Dynamic shared memory for each block.
    pub shared_bytes: u64,
    pub cluster: Option<Dimensions>,
    pub is_cooperative: bool,
    /// In place of its stream's.
    pub priority: Option<i32>,
}

/// A launch that has passed its checks.
#[derive(Clone)]
pub(crate) struct KernelCall {
    pub function: FunctionId,
    pub shape: Shape,
    pub arguments: Arc<[u8]>,
    /// The pointer or handle by which the program named the kernel, which a graph node gives back when asked.
    pub declared_as: u64,
}

impl Shape {
    pub(crate) fn new(grid: Dimensions, block: Dimensions, shared_bytes: u64) -> Self {
        Self { grid, block, shared_bytes, cluster: None, is_cooperative: false, priority: None }
    }
}

pub(super) fn volume(size: Dimensions) -> u64 {
    size.iter().fold(1, |product, &side| product.saturating_mul(side.into()))
}

fn is_within(size: Dimensions, max: Dimensions) -> bool {
    size.iter().zip(max).all(|(side, max)| (1..=max).contains(side))
}

impl State {
    /// Checks a launch as CUDA does at the call.
    pub(crate) fn kernel_call(&self, id: FunctionId, mut shape: Shape, arguments: Arc<[u8]>) -> Result<KernelCall> {
        let (function, device) = self.function_on_device(id)?;
        let required_block = function.kernel.directives().required_threads;
        if shape.block == [1; 3] {
            // One thread stands for whatever block the kernel requires.
            shape.block = required_block.unwrap_or(shape.block);
        }
        let threads = volume(shape.block);
        Code::InvalidConfiguration.unless(
            is_within(shape.grid, MAX_GRID) && is_within(shape.block, MAX_BLOCK) && threads <= MAX_BLOCK_THREADS.into(),
        )?;
        function.kernel.prepare().map_err(|error| image::refusal(&error, false))?;
        let threads = threads as u32;
        require(arguments.len() == function.kernel.argument_bytes())?;
        require(shape.shared_bytes <= function.max_dynamic_shared_bytes()?.into())?;
        require(threads <= function.bounded_threads())?;
        require(required_block.is_none_or(|required| required == shape.block))?;
        Code::LaunchOutOfResources
            .unless(device.sm.occupancy(&function.needs(&device.sm, threads, shape.shared_bytes)?).blocks_per_sm > 0)?;
        shape.cluster = self.cluster_of(id, function, &shape)?;
        if shape.is_cooperative {
            let resident = self.blocks_per_sm(id, threads, shape.shared_bytes)? * device.sms;
            Code::CooperativeLaunchTooLarge.unless(volume(shape.grid) <= resident.into())?;
        }
        Ok(KernelCall { function: id, shape, arguments, declared_as: id.bits() })
    }

    /// The cluster that a launch has, from its own attribute or the kernel's.
    pub(super) fn cluster_of(&self, id: FunctionId, function: &Function, shape: &Shape) -> Result<Option<Dimensions>> {
        let is_set = |cluster: &Dimensions| *cluster != [0; 3];
        let (wanted, required) = (shape.cluster.filter(is_set), Some(function.cluster).filter(is_set));
        let Some(cluster) = wanted.or(required) else {
            return Code::InvalidClusterSize.unless(!function.kernel.directives().explicit_cluster).map(|()| None);
        };
        Code::InvalidClusterSize.unless(
            required.is_none_or(|required| required == cluster)
                && (1..=self.max_cluster_blocks(id)?.into()).contains(&volume(cluster))
                && shape.grid.iter().zip(cluster).all(|(side, blocks)| side.is_multiple_of(blocks)),
        )?;
        Ok(Some(cluster))
    }

    /// Takes the snapshot of a launch: later changes to bindings and limits don't touch it.
    pub(crate) fn freeze(&self, call: &KernelCall, origin: Origin) -> Result<Arc<KernelInfo>> {
        let function = self.modules.functions.get(call.function)?;
        let context = self.contexts.get(origin.context)?;
        let Shape { grid, block, shared_bytes, cluster, is_cooperative, .. } = call.shape;
        let mut info = KernelInfo::new(Arc::clone(&function.kernel), grid, block, call.arguments.to_vec());
        info.cluster = cluster;
        info.cooperative = is_cooperative;
        info.dynamic_shared_bytes = shared_bytes as u32;
        info.stream = origin.stream;
        info.stack_bytes = context.limit(Limit::STACK_BYTES)? as u32;
        info.heap_bytes = context.limit(Limit::HEAP_BYTES)?;
        info.textures = context.textures.clone();
        for (handle, binding) in self.modules.loaded.get(function.module)?.references.iter() {
            info.textures.bind(handle, binding.clone());
        }
        Ok(Arc::new(info))
    }
}
