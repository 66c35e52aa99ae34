//! The functional state of a whole device.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use serde::{Deserialize, Serialize};

use super::cluster::Clusters;
use super::core::{Core, CoreState};
use super::launch::Launch;
use super::outbox::Stage;
use super::services::Services;
use super::{MAX_WARP_SLOTS, ones};
use crate::isa::{FloatEnvironment, SimdLevel};
use crate::machine::LaunchId;
use crate::memory::Memory;
use crate::{Error, KernelInfo, Result};

/// What all cores read.
pub(super) struct Device {
    pub memory: Arc<Memory>,
    pub sms: usize,
    pub warp_slots: usize,
    pub strict: AtomicBool,
    pub simd: SimdLevel,
}

/// What only a commit changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Common {
    pub clusters: Clusters,
    pub services: Services,
    /// The kernels and lines that the user has been warned of.
    pub warned: BTreeSet<(String, u32)>,
}

/// Keeps cores that different threads drive out of each other's cache lines.
#[repr(align(128))]
pub(super) struct Padded<T>(pub T);

/// Runs the launches of one device.
pub struct Executor {
    pub(super) device: Arc<Device>,
    pub(super) cores: Box<[Padded<RwLock<Core>>]>,
    /// One bit for each core that has something to commit.
    pub(super) listed: Box<[AtomicU64]>,
    /// Where among those cores the next commit begins. It moves on each time, so that no SM always wins a race.
    pub(super) rotation: AtomicUsize,
    pub(super) launches: Mutex<BTreeMap<LaunchId, Arc<Launch>>>,
    pub(super) common: Mutex<Common>,
}

/// An executor between two commits, less its launches and its memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExecutorState {
    cores: Vec<CoreState>,
    rotation: usize,
    common: Common,
}

/// Sole use of a [`Core`]. Drop it before a commit.
pub struct CoreGuard<'a> {
    core: RwLockWriteGuard<'a, Core>,
    listed: &'a AtomicU64,
    bit: u64,
    /// Reading the host's modes costs as much as a few instructions, so it is done here and not for each run.
    _environment: FloatEnvironment,
}

impl Deref for CoreGuard<'_> {
    type Target = Core;

    #[inline]
    fn deref(&self) -> &Core {
        &self.core
    }
}

impl DerefMut for CoreGuard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Core {
        &mut self.core
    }
}

impl Drop for CoreGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.core.outbox.stage == Stage::Open && self.core.needs_commit() {
            self.core.outbox.stage = Stage::Listed;
            self.listed.fetch_or(self.bit, Ordering::AcqRel);
        }
    }
}

impl Executor {
    /// A device of `sms` SMs with `warp_slots` each, at most [`MAX_WARP_SLOTS`]. An SM has as many block slots.
    pub fn new(memory: Arc<Memory>, sms: usize, warp_slots: usize) -> Self {
        let device = Arc::new(Device {
            memory,
            sms,
            warp_slots: warp_slots.min(MAX_WARP_SLOTS),
            strict: false.into(),
            simd: SimdLevel::best(),
        });
        Self {
            cores: (0..sms).map(|sm| Padded(RwLock::new(Core::new(sm, device.clone())))).collect(),
            listed: (0..sms.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            rotation: 0.into(),
            launches: Mutex::default(),
            common: Mutex::default(),
            device,
        }
    }

    /// Makes an access outside every allocation a fault even within a mapped page, where it is otherwise a warning.
    pub fn set_strict(&mut self, strict: bool) {
        self.device.strict.store(strict, Ordering::Relaxed);
    }

    /// Readies a launch, and lowers its kernel if this is the first.
    pub fn begin_launch(&self, id: LaunchId, info: Arc<KernelInfo>) -> Result<Arc<Launch>> {
        let launch = Arc::new(Launch::new(id, info, &self.device)?);
        let mut launches = self.launches.lock();
        if launches.is_empty() {
            self.rotation.store(0, Ordering::Relaxed);
        }
        launches.insert(id, launch.clone());
        Ok(launch)
    }

    /// Forgets a launch whose blocks are all done and committed.
    pub fn end_launch(&self, id: LaunchId) {
        self.launches.lock().remove(&id);
    }

    /// One SM. Threads may drive different SMs at once.
    #[inline]
    pub fn core(&self, sm: usize) -> CoreGuard<'_> {
        let mut core = self.cores[sm].0.write();
        if core.outbox.stage == Stage::Committed {
            core.settle();
        }
        CoreGuard { core, listed: &self.listed[sm / 64], bit: 1 << (sm % 64), _environment: FloatEnvironment::enter() }
    }

    /// Asks the host for what [`core`](Self::core) will touch.
    #[inline]
    pub fn prefetch_core(&self, sm: usize) {
        super::rows::prefetch_all(&self.cores[sm]);
    }

    /// Whether a commit has anything to do.
    pub fn has_pending(&self) -> bool {
        self.listed.iter().any(|word| word.load(Ordering::Acquire) != 0)
    }

    /// The SMs that have something to commit, in order.
    pub(super) fn listed_sms(&self) -> impl Iterator<Item = usize> {
        let words = self.listed.iter().map(|word| word.load(Ordering::Acquire)).enumerate();
        words.flat_map(|(index, word)| ones(word).map(move |bit| index * 64 + bit))
    }

    /// Drops every launch and all that is not committed, as after a fault.
    pub fn abort(&self) {
        for (sm, core) in self.cores.iter().enumerate() {
            *core.0.write() = Core::new(sm, self.device.clone());
        }
        self.listed.iter().for_each(|word| word.store(0, Ordering::Release));
        self.launches.lock().clear();
        self.common.lock().clusters = Clusters::default();
    }

    /// The state of all warps and blocks. Nothing may be pending: see [`Self::has_pending`].
    pub fn save(&self) -> ExecutorState {
        debug_assert!(!self.has_pending(), "a checkpoint follows a commit");
        let cores = (0..self.cores.len()).map(|sm| self.core(sm).state.clone()).collect();
        ExecutorState { cores, rotation: self.rotation.load(Ordering::Relaxed), common: self.common.lock().clone() }
    }

    /// Goes back to a saved state, once each launch that was under way has been begun again.
    pub fn restore(&self, state: ExecutorState) -> Result<()> {
        if state.cores.len() != self.cores.len() {
            return Err(Error::invalid(format!(
                "the saved state has {} SMs, not {}",
                state.cores.len(),
                self.cores.len()
            )));
        }
        let launches = self.launches.lock();
        for (sm, saved) in state.cores.into_iter().enumerate() {
            let mut core = Core::new(sm, self.device.clone());
            for block in &saved.blocks {
                let launch = launches.get(&block.launch).filter(|_| block.live != 0);
                if block.live != 0 && launch.is_none() {
                    return Err(Error::invalid(format!("the saved state needs launch {}", block.launch.0)));
                }
                core.launches.push(launch.cloned());
            }
            core.state = saved;
            *self.core(sm) = core;
        }
        self.rotation.store(state.rotation, Ordering::Relaxed);
        *self.common.lock() = state.common;
        Ok(())
    }
}
