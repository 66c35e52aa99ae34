//! The `device` section of a topology: what belongs to the GPU as a whole.

use heddle_engine::{Graph, Time, parameters, register_section};
use heddle_ptx::memory::MAX_CAPACITY;
use serde::{Deserialize, Serialize};

use super::{GpuError, Properties};
use crate::dispatch::Dispatcher;
use crate::memory::Summary;
use crate::sm::{Sm, SmParameters};

parameters! {
    pub(super) struct DeviceParameters {
        /// The name that CUDA reports.
        name: String = "heddle".into(),
        /// The compute capability's first number.
        major: u32 = 9,
        /// Its second number.
        minor: u32 = 0,
        /// The most blocks in a cluster; 1 if there are no clusters.
        cluster_blocks: u32 = 16,
        /// Kernels that can run at once.
        concurrent_kernels: u32 = 128,
        /// What the driver and the ECC keep of the memory.
        reserved_memory: u64 [bytes] = 0,
        /// Copies that can be under way at once.
        copy_engines: u32 = 3,
        /// The time that a copy of nothing takes.
        copy_latency: f64 [seconds] = 1.5e-6,
        /// The bandwidth to and from the host, each way.
        host_bandwidth: f64 [bytes_per_second] = 55e9,
        /// The same for host memory that is not pinned, which the driver copies through a buffer of its own.
        pageable_bandwidth: f64 [bytes_per_second] = 8e9,
        /// The bandwidth to another GPU.
        peer_bandwidth: f64 [bytes_per_second] = 370e9,
        /// The share of the memory's peak bandwidth that a copy or fill on the device reaches.
        copy_efficiency: f64 = 0.9,
    }
}

register_section!(device: DeviceParameters, "What CUDA reports of the GPU, and its copy engines.");

/// Where a copy reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CopyKind {
    /// From the host's memory to the device's.
    HostToDevice,
    /// The other way.
    DeviceToHost,
    /// To or from host memory that is not pinned.
    Pageable,
    /// Within the device's memory.
    OnDevice,
    /// To or from another GPU.
    Peer,
    /// A `memset` of the device's memory.
    Fill,
}

impl DeviceParameters {
    pub fn of(graph: &Graph) -> Self {
        graph.section::<Self>().cloned().unwrap_or_default()
    }

    pub fn copy_time(&self, properties: &Properties, bytes: u64, kind: CopyKind) -> Time {
        let on_device = properties.memory_bytes_per_second * self.copy_efficiency;
        let bandwidth = match kind {
            CopyKind::HostToDevice | CopyKind::DeviceToHost => self.host_bandwidth,
            CopyKind::Pageable => self.pageable_bandwidth,
            CopyKind::Peer => self.peer_bandwidth,
            CopyKind::OnDevice => on_device / 2.0,
            CopyKind::Fill => on_device,
        };
        // An ideal memory has no peak.
        Time::from_seconds(self.copy_latency + if bandwidth > 0.0 { bytes as f64 / bandwidth } else { 0.0 })
    }
}

impl Properties {
    /// The data sheet of the GPU that `graph` describes, or why it is not one.
    #[doc(hidden)]
    pub fn of(graph: &Graph) -> Result<Self, GpuError> {
        let refuse = |cause: &str| heddle_engine::Error::new(format!("the topology `{}` {cause}", graph.name()));
        let mut sms = graph.nodes_of::<Sm>().filter_map(|node| Some((node, node.parameters::<SmParameters>()?)));
        let (first, sm) = sms.next().ok_or_else(|| refuse("has no `Sm`"))?;
        sm.check().map_err(|error| first.blame(error))?;
        let capacity = sm.capacity();
        if let Some((other, _)) = sms.find(|(_, other)| other.capacity() != capacity) {
            return Err(other
                .blame(format!(
                    "it must hold as much as `{}`: warps, blocks, registers and shared memory",
                    first.path()
                ))
                .into());
        }
        if graph.nodes_of::<Dispatcher>().count() != 1 {
            return Err(refuse("must have exactly one `Dispatcher`").into());
        }
        let (device, memory) = (DeviceParameters::of(graph), Summary::of(graph)?);
        if device.concurrent_kernels == 0 || device.copy_engines == 0 {
            return Err(refuse(
                "must allow a kernel and a copy: see `device.concurrent_kernels` and `device.copy_engines`",
            )
            .into());
        }
        if memory.memory_bytes.saturating_sub(device.reserved_memory) > MAX_CAPACITY {
            return Err(refuse(&format!("has more memory than the limit of {} GiB", MAX_CAPACITY >> 30)).into());
        }
        let sms = graph.nodes_of::<Sm>().count() as u32;
        let core_hertz = ((first.clock().hertz() / 1e4).round() * 1e4) as u64;
        // A multiply-add is two operations.
        let peak =
            |per_sub_core: u32| 2.0 * f64::from(per_sub_core) * f64::from(sm.sub_cores * sms) * core_hertz as f64;
        Ok(Self {
            name: device.name,
            compute_capability: (device.major, device.minor),
            sms,
            sm: capacity,
            max_cluster_blocks: device.cluster_blocks.max(1),
            core_hertz,
            memory_hertz: memory.memory_hertz,
            memory_bus_bits: memory.bus_bits,
            memory_bytes: memory.memory_bytes.saturating_sub(device.reserved_memory),
            memory_bytes_per_second: memory.bytes_per_second,
            l2_bytes: memory.l2_bytes,
            copy_engines: device.copy_engines,
            fp32_flops: peak(sm.pipes.fp32.lanes),
            fp64_flops: peak(sm.pipes.fp64.lanes),
            tensor_f16_flops: peak(sm.pipes.tensor.f16),
        })
    }
}
