//! What the device runtime does for a thread at the commit: the heap, and launches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::commit::Commit;
use super::launch::check_shape;
use super::{FaultKind, window};
use crate::machine::LaunchId;
use crate::memory::FreeList;
use crate::{Dimensions, KernelInfo};

const HEAP_ALIGNMENT: u64 = 16;
const MAX_ARGUMENT_BYTES: u64 = 32 << 10;
/// The limits of a launch from the device, on every GPU since Volta.
pub const MAX_GRID: Dimensions = [i32::MAX as u32, 65_535, 65_535];
pub const MAX_BLOCK: Dimensions = [1024, 1024, 64];

/// The values of `cudaError_t` that a launch can give.
const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;
const INVALID_CONFIGURATION: u32 = 9;
pub(super) const INVALID_DEVICE_FUNCTION: u32 = 98;

/// A kernel that a kernel launched.
#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceLaunch {
    /// The launch that made it.
    pub parent: LaunchId,
    /// What to run.
    pub info: KernelInfo,
    /// When it may start.
    pub stream: DeviceStream,
}

/// When a [`DeviceLaunch`] may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DeviceStream {
    /// At once.
    FireAndForget,
    /// Once the parent, its other children and its earlier tails are done.
    Tail,
    /// Once the parent's earlier launches with the same number are done.
    Ordered(u64),
}

/// All of a launch but its arguments and its stream.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Configuration {
    pub function: u64,
    pub grid: Dimensions,
    pub block: Dimensions,
    pub shared_bytes: u32,
}

#[derive(Debug)]
pub enum Service {
    Allocate {
        bytes: u64,
        alignment: u64,
    },
    Free(u64),
    /// Memory for a launch's arguments: so many bytes, or as many as the configured kernel takes.
    ArgumentBuffer(u64, Option<Configuration>),
    Launch {
        buffer: u64,
        configuration: Option<Configuration>,
        stream: DeviceStream,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Services {
    /// The free part of the heap, from the first `malloc` on.
    heap: Option<FreeList>,
    /// The size of each block of the heap that is in use.
    heap_blocks: BTreeMap<u64, u64>,
    argument_buffers: BTreeMap<u64, Option<Configuration>>,
}

impl Commit<'_> {
    pub fn provide(&mut self, service: Service) {
        let (memory, services) = (&self.executor.device.memory, &mut self.common.services);
        let result = match service {
            Service::Allocate { bytes, alignment } => {
                let heap_bytes = self.launch.info().heap_bytes;
                let heap = services.heap.get_or_insert_with(|| {
                    memory
                        .allocate(heap_bytes)
                        .map_or_else(|_| FreeList::default(), |start| FreeList::of(start..start + heap_bytes))
                });
                let bytes = bytes.clamp(1, u32::MAX as u64 * 256).next_multiple_of(HEAP_ALIGNMENT);
                let start = heap.take(bytes, alignment.clamp(HEAP_ALIGNMENT, 1 << 32).next_power_of_two());
                start.inspect(|&start| _ = services.heap_blocks.insert(start, bytes)).unwrap_or(0)
            }
            Service::Free(start) => {
                match (services.heap_blocks.remove(&start), &mut services.heap) {
                    (Some(bytes), Some(heap)) => heap.give_back(start..start + bytes),
                    _ => self.fault(
                        FaultKind::IllegalAddress,
                        format!("`free` of {start:#x}, which is not a live result of `malloc`"),
                    ),
                }
                return;
            }
            Service::ArgumentBuffer(bytes, configuration) => {
                let info = configuration.and_then(|configuration| self.configure(configuration));
                let bytes = info.map_or(bytes, |info| info.kernel.argument_bytes() as u64);
                let buffer = memory.allocate(bytes.min(MAX_ARGUMENT_BYTES)).ok();
                buffer
                    .inspect(|&buffer| _ = self.common.services.argument_buffers.insert(buffer, configuration))
                    .unwrap_or(0)
            }
            Service::Launch { buffer, configuration, stream } => {
                let kept = services.argument_buffers.remove(&buffer);
                let error = self.launch_child(buffer, configuration.or(kept.flatten()), stream);
                if kept.is_some() {
                    memory.free(buffer).ok();
                }
                if error != SUCCESS {
                    let core = &mut self.executor.cores[self.sm].0.write();
                    core.state.warps[usize::from(self.origin.slot)].0.last_errors.get_or_insert_default().0
                        [self.origin.lane()] = error;
                }
                error.into()
            }
        };
        self.reply(0, &result.to_le_bytes());
    }

    /// A launch with no arguments yet, if `function` is a kernel.
    fn configure(&self, Configuration { function, grid, block, shared_bytes }: Configuration) -> Option<KernelInfo> {
        let parent = self.launch.info();
        kernel_at(parent.kernel.module(), function).map(|kernel| KernelInfo {
            dynamic_shared_bytes: shared_bytes,
            stream: parent.stream,
            textures: parent.textures.clone(),
            stack_bytes: parent.stack_bytes,
            heap_bytes: parent.heap_bytes,
            ..KernelInfo::new(kernel, grid, block, Vec::new())
        })
    }

    fn launch_child(&mut self, buffer: u64, configuration: Option<Configuration>, stream: DeviceStream) -> u32 {
        let Some(configuration) = configuration else { return INVALID_VALUE };
        let Some(mut info) = self.configure(configuration) else { return INVALID_DEVICE_FUNCTION };
        info.arguments = vec![0; info.kernel.argument_bytes()];
        if self.executor.device.memory.read(buffer, &mut info.arguments).is_err() {
            return INVALID_VALUE;
        }
        let exceeds =
            |size: Dimensions, limit: Dimensions| size.into_iter().zip(limit).any(|(size, limit)| size > limit);
        if exceeds(info.grid, MAX_GRID) || exceeds(info.block, MAX_BLOCK) || check_shape(&info).is_err() {
            return INVALID_CONFIGURATION;
        }
        // One queue keeps every order that events could ask for.
        let is_joined = self.launch.executable.joins_streams && matches!(stream, DeviceStream::Ordered(_));
        let stream = if is_joined { DeviceStream::Ordered(0) } else { stream };
        self.committed.launches.push(DeviceLaunch { parent: self.launch.id(), info, stream });
        SUCCESS
    }
}

/// The kernel that a pointer to a function names.
pub(super) fn kernel_at(module: &crate::LoadedModule, address: u64) -> Option<std::sync::Arc<crate::Kernel>> {
    let (program, id) = (module.program(), window::function_at(address)?);
    let function = ((id.0 as usize) < program.functions().len()).then(|| program.function(id))?;
    (function.is_kernel && function.is_defined()).then(|| module.kernel_by_id(id))
}
