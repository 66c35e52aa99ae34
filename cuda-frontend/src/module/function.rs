//! A kernel in a context, and its attributes.

use std::ffi::CString;
use std::sync::Arc;

use heddle_components::gpu::{BlockNeeds, Properties, SmCapacity};
use heddle_ptx::machine::WARP_SIZE;
use heddle_ptx::{Dimensions, Kernel, Resources};

use super::launch::{MAX_BLOCK_THREADS, volume};
use super::{ModuleId, Shape, image};
use crate::driver::State;
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};

pub(crate) type FunctionId = Handle<Function>;

/// The shared memory that a block may have without asking for more.
pub(crate) const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

pub(crate) struct Function {
    pub module: ModuleId,
    pub kernel: Arc<Kernel>,
    pub name: CString,
    /// What `cuFuncSetBlockShape`, `cuParamSetv` and their kin have set up for `cuLaunchGrid`.
    pub prepared: (Shape, Vec<u8>),
    pub cache_preference: CachePreference,
    /// The compiler's figure for the module.
    constant_bytes: Option<u64>,
    max_dynamic_shared_bytes: Option<u32>,
    /// The part of the L1 wanted as shared memory, in percent.
    carve_out: Option<u32>,
    pub(super) cluster: Dimensions,
    pub(super) allows_large_clusters: bool,
    cluster_policy: i32,
}

impl Resource for Function {
    const KIND: Kind = Kind::Function;
}

/// A `CUfunc_cache`: an older and coarser way to ask for a carve-out.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(crate) struct CachePreference(u32);

impl CachePreference {
    /// For no preference, shared memory, the L1, and equal parts.
    const CARVE_OUTS: [Option<u32>; 4] = [None, Some(100), Some(0), Some(50)];

    pub(crate) fn checked(self) -> Result<Self> {
        require((self.0 as usize) < Self::CARVE_OUTS.len()).map(|()| self)
    }

    fn carve_out(self) -> Option<u32> {
        *Self::CARVE_OUTS.get(self.0 as usize)?
    }
}

/// A `CUfunction_attribute`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Attribute(pub u32);

impl Attribute {
    pub(crate) const MAX_THREADS: Self = Self(0);
    pub(crate) const SHARED_BYTES: Self = Self(1);
    pub(crate) const CONSTANT_BYTES: Self = Self(2);
    pub(crate) const LOCAL_BYTES: Self = Self(3);
    pub(crate) const REGISTERS: Self = Self(4);
    pub(crate) const PTX_VERSION: Self = Self(5);
    pub(crate) const BINARY_VERSION: Self = Self(6);
    pub(crate) const CACHES_GLOBALS: Self = Self(7);
    pub(crate) const MAX_DYNAMIC_SHARED_BYTES: Self = Self(8);
    pub(crate) const CARVE_OUT: Self = Self(9);
    pub(crate) const NEEDS_CLUSTER: Self = Self(10);
    pub(crate) const CLUSTER_WIDTH: Self = Self(11);
    pub(crate) const CLUSTER_HEIGHT: Self = Self(12);
    pub(crate) const CLUSTER_DEPTH: Self = Self(13);
    pub(crate) const ALLOWS_LARGE_CLUSTERS: Self = Self(14);
    pub(crate) const CLUSTER_POLICY: Self = Self(15);

    fn cluster_axis(self) -> usize {
        (self.0 - Self::CLUSTER_WIDTH.0) as usize
    }
}

impl Function {
    pub(super) fn new(module: ModuleId, kernel: Arc<Kernel>, constant_bytes: Option<u64>) -> Self {
        Self {
            module,
            name: CString::new(kernel.name()).unwrap_or_default(),
            prepared: (Shape::new([1; 3], [1; 3], 0), Vec::new()),
            constant_bytes,
            max_dynamic_shared_bytes: None,
            carve_out: None,
            cache_preference: CachePreference::default(),
            cluster: kernel.directives().required_cluster.unwrap_or_default(),
            allows_large_clusters: false,
            cluster_policy: 0,
            kernel,
        }
    }

    pub(super) fn resources(&self) -> Result<Resources> {
        self.kernel.resources().map_err(|error| image::refusal(&error, false))
    }

    pub(super) fn needs(&self, sm: &SmCapacity, threads: u32, dynamic_shared_bytes: u64) -> Result<BlockNeeds> {
        let Resources { registers, shared_bytes, estimated, .. } = self.resources()?;
        let shared_bytes = u32::try_from(dynamic_shared_bytes).unwrap_or(u32::MAX).saturating_add(shared_bytes);
        let mut needs = BlockNeeds::new(threads, registers, shared_bytes);
        if estimated {
            // No launch is refused on the strength of a guess.
            needs.registers = registers.min(sm.most_registers(needs.warps()));
        }
        Ok(needs)
    }

    /// The most threads that its launch bounds allow.
    pub(super) fn bounded_threads(&self) -> u32 {
        self.kernel.directives().max_threads.map_or(u64::MAX, volume).min(MAX_BLOCK_THREADS.into()) as u32
    }

    /// The most threads that the register file allows.
    fn threads_by_registers(&self, device: &Properties) -> Result<u32> {
        Ok(device.sm.warps_by_registers(&self.needs(&device.sm, self.bounded_threads(), 0)?) * WARP_SIZE as u32)
    }

    pub(super) fn default_dynamic_shared_bytes(&self) -> Result<u32> {
        Ok(DEFAULT_SHARED_BYTES.saturating_sub(self.resources()?.shared_bytes))
    }

    pub(super) fn max_dynamic_shared_bytes(&self) -> Result<u32> {
        self.max_dynamic_shared_bytes.map_or_else(|| self.default_dynamic_shared_bytes(), Ok)
    }
}

impl State {
    /// A function, and the device that it is loaded on.
    pub(super) fn function_on_device(&self, function: FunctionId) -> Result<(&Function, &Properties)> {
        Ok((self.modules.functions.get(function)?, &self.device_of(self.context_of_function(function)?)?.properties))
    }

    /// The part of the L1 that a function prefers as shared memory, in percent.
    pub(super) fn preferred_carve_out(&self, id: FunctionId) -> Result<Option<u32>> {
        let (function, context) = (self.modules.functions.get(id)?, self.contexts.get(self.context_of_function(id)?)?);
        Ok(function.carve_out.or(function.cache_preference.carve_out()).or(context.cache_preference.carve_out()))
    }

    pub(crate) fn function_attribute(&self, function: FunctionId, attribute: Attribute) -> Result<i32> {
        let (function, device) = self.function_on_device(function)?;
        let resources = function.resources()?;
        let value = match attribute {
            Attribute::MAX_THREADS => function.bounded_threads().min(function.threads_by_registers(device)?),
            Attribute::SHARED_BYTES => resources.shared_bytes,
            Attribute::CONSTANT_BYTES => function.constant_bytes.map_or(resources.constant_bytes, |bytes| bytes as u32),
            Attribute::LOCAL_BYTES => resources.local_bytes,
            Attribute::REGISTERS => resources.registers,
            Attribute::PTX_VERSION => function.kernel.ptx().target,
            Attribute::BINARY_VERSION => self.architecture(),
            Attribute::CACHES_GLOBALS => 0,
            Attribute::MAX_DYNAMIC_SHARED_BYTES => function.max_dynamic_shared_bytes()?,
            Attribute::CARVE_OUT => return Ok(function.carve_out.map_or(-1, u32::cast_signed)),
            Attribute::NEEDS_CLUSTER => function.kernel.directives().explicit_cluster.into(),
            Attribute::CLUSTER_WIDTH | Attribute::CLUSTER_HEIGHT | Attribute::CLUSTER_DEPTH => {
                function.cluster[attribute.cluster_axis()]
            }
            Attribute::ALLOWS_LARGE_CLUSTERS => function.allows_large_clusters.into(),
            Attribute::CLUSTER_POLICY => return Ok(function.cluster_policy),
            _ => return Err(Code::InvalidValue.into()),
        };
        Ok(value.cast_signed())
    }

    pub(crate) fn set_function_attribute(&mut self, id: FunctionId, attribute: Attribute, value: i32) -> Result {
        let max_shared_bytes = self.function_on_device(id)?.1.sm.max_block_shared_bytes();
        let function = self.modules.functions.get_mut(id)?;
        match (attribute, u32::try_from(value)) {
            (Attribute::MAX_DYNAMIC_SHARED_BYTES, Ok(bytes)) => {
                require(function.resources()?.shared_bytes.saturating_add(bytes) <= max_shared_bytes)?;
                function.max_dynamic_shared_bytes = Some(bytes);
            }
            (Attribute::CARVE_OUT, percent) if (-1..=100).contains(&value) => function.carve_out = percent.ok(),
            (Attribute::CLUSTER_WIDTH | Attribute::CLUSTER_HEIGHT | Attribute::CLUSTER_DEPTH, Ok(blocks)) => {
                require(function.kernel.directives().required_cluster.is_none())?;
                function.cluster[attribute.cluster_axis()] = blocks;
            }
            (Attribute::ALLOWS_LARGE_CLUSTERS, _) => function.allows_large_clusters = value != 0,
            (Attribute::CLUSTER_POLICY, Ok(0..=2)) => function.cluster_policy = value,
            _ => return Err(Code::InvalidValue.into()),
        }
        Ok(())
    }
}
