//! Runs lowered kernels, a warp at a time.
#![allow(unused, missing_docs)]

mod fault;
pub(crate) mod window;

use std::ops::DerefMut;
use std::sync::Arc;

pub use fault::{Fault, FaultKind, Place, Trap};
use serde::{Deserialize, Serialize};

use crate::ir::{AddressSpace, AtomicOp};
use crate::isa::Row;
use crate::machine::*;
use crate::memory::Memory;
use crate::syntax::Type;
use crate::{KernelInfo, Result};

pub struct Executor;
pub struct Core;
pub struct Launch {
    info: Arc<KernelInfo>,
    code: Arc<MachineCode>,
}
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExecutorState;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Committed {
    /// What `printf` wrote, for the program's stdout.
    pub printed: Vec<u8>,
    /// For stderr.
    pub warnings: Vec<String>,
    /// The first fault.
    pub fault: Option<Fault>,
    /// Kernels that kernels launched.
    pub launches: Vec<DeviceLaunch>,
    /// The SMs that have woken warps.
    pub woken: Vec<usize>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceLaunch {
    pub parent: LaunchId,
    pub info: KernelInfo,
    pub stream: DeviceStream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DeviceStream {
    /// Starts at once.
    FireAndForget,
    /// Starts once the parent and all its other children are done, in order.
    Tail,
    /// Starts after the parent's earlier launches with the same number.
    Ordered(u64),
}

impl Launch {
    pub fn id(&self) -> LaunchId {
        unimplemented!()
    }
    pub fn info(&self) -> &Arc<KernelInfo> {
        &self.info
    }
    pub fn code(&self) -> &Arc<MachineCode> {
        &self.code
    }
}

impl Executor {
    /// At most 64 warp slots; as many block slots.
    pub fn new(memory: Arc<Memory>, sms: usize, warp_slots: usize) -> Self {
        Self
    }
    pub fn set_strict(&mut self, strict: bool) {}
    pub fn begin_launch(&self, id: LaunchId, info: Arc<KernelInfo>) -> Result<Arc<Launch>> {
        unimplemented!()
    }
    pub fn end_launch(&self, id: LaunchId) {}
    pub fn core(&self, sm: usize) -> impl DerefMut<Target = Core> {
        Box::new(Core)
    }
    pub fn has_pending(&self) -> bool {
        false
    }
    pub fn commit_shard(&self, shard: usize, shards: usize) {}
    pub fn commit_finish(&self) -> Committed {
        Committed::default()
    }
    pub fn describe_waits(&self) -> Vec<String> {
        Vec::new()
    }
    pub fn abort(&self) {}
    pub fn save(&self) -> ExecutorState {
        ExecutorState
    }
    pub fn restore(&self, state: ExecutorState) -> Result<()> {
        Ok(())
    }
}

impl Core {
    pub fn start_block(&mut self, launch: &Arc<Launch>, index: u64, block_slot: usize, warp_slots: &[u8]) {}
    pub fn run(&mut self, warp: usize, clock: Clock, budget: u32, observer: Option<&mut (dyn Observer + '_)>) -> Stop {
        Stop::Exited
    }
    pub fn retire(&mut self, warp: usize) -> bool {
        true
    }
    pub fn take_woken(&mut self) -> u64 {
        0
    }
    pub fn complete(&mut self, token: Token) {}
    /// Warp instructions and thread instructions since the last call.
    pub fn take_executed(&mut self) -> (u64, u64) {
        (0, 0)
    }
}

pub struct WarpView<'a, 'b>(&'a mut &'b ());

impl<'b> WarpView<'_, 'b> {
    pub fn lanes(&self) -> LaneMask {
        0
    }
    pub fn warp_in_block(&self) -> u32 {
        0
    }
    pub fn info(&self) -> &'b KernelInfo {
        unimplemented!()
    }
    /// Device memory as of the last commit.
    pub fn memory(&self) -> &'b Memory {
        unimplemented!()
    }
    /// The low 32 bits of a source.
    pub fn source(&self, index: usize) -> &Row {
        unimplemented!()
    }
    /// Row `word` of a wide source.
    pub fn source_word(&self, index: usize, word: usize) -> &Row {
        unimplemented!()
    }
    pub fn source_u64(&self, index: usize, lane: usize) -> u64 {
        0
    }
    pub fn source_predicate(&self, index: usize) -> LaneMask {
        0
    }
    pub fn set(&mut self, index: usize, value: &Row) {}
    pub fn set_word(&mut self, index: usize, word: usize, value: &Row) {}
    pub fn set_predicate(&mut self, index: usize, value: LaneMask) {}
    /// The block's shared memory, indexed by shared address.
    pub fn shared(&mut self) -> &mut [u8] {
        unimplemented!()
    }
    /// Checked, not observed; any length or alignment; sees the SM's own stores.
    pub fn read(&mut self, lane: usize, space: AddressSpace, address: u64, into: &mut [u8]) -> Result<(), Trap> {
        Ok(())
    }
    pub fn write(&mut self, lane: usize, space: AddressSpace, address: u64, from: &[u8]) -> Result<(), Trap> {
        Ok(())
    }
    /// Updates consecutive elements atomically.
    pub fn reduce(
        &mut self,
        lane: usize,
        space: AddressSpace,
        address: u64,
        op: AtomicOp,
        ty: Type,
        values: &[u8],
    ) -> Result<(), Trap> {
        Ok(())
    }
    /// The space and address that timing sees.
    pub fn resolve(&self, space: AddressSpace, address: u64) -> (Space, u64) {
        (Space::Global, address)
    }
    /// The shared address that `address` has in the cluster's block `rank`.
    pub fn map_shared(&self, address: u32, rank: u32) -> u32 {
        0
    }
    pub fn is_observed(&self) -> bool {
        false
    }
    /// `access.op` counts from this instruction's first machine operation.
    pub fn report(&mut self, access: Access<'_>) {}
    /// Takes `bytes` off the transaction count of the `mbarrier` at a shared address once timing says so.
    pub fn complete_transaction(&mut self, lane: usize, mbarrier: u32, bytes: u32) -> Result<(), Trap> {
        Ok(())
    }
}
