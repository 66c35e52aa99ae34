//! Saves and restores a GPU at any point between two calls of [`Gpu::advance`].

use std::sync::Arc;

use heddle_ptx::KernelInfo;
use heddle_ptx::exec::ExecutorState;
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

use super::launch::{Launch, LaunchState};
use super::observe::LineProfile;
use super::{Gpu, GpuError, Schedule};

/// How a launch that a kernel made differs from its parent.
#[derive(Serialize, Deserialize)]
struct Child {
    kernel: u32,
    cluster: Option<[u32; 3]>,
    arguments: Vec<u8>,
    dynamic_shared_bytes: u32,
    stream: u64,
}

/// Each part is encoded on its own, so that it can be written from a reference and read when its turn comes.
#[derive(Serialize, Deserialize)]
struct Saved {
    schedule: Vec<u8>,
    launches: Vec<(LaunchState, Option<Child>, Vec<u8>)>,
    executor: ExecutorState,
    functional: Vec<u8>,
    timed: Option<(bool, Vec<u8>)>,
}

impl Gpu {
    /// All the GPU's state but its memory and the [`KernelInfo`] of the host's launches. Only this version of heddle
    /// can restore it.
    pub fn save(&self) -> Result<Vec<u8>, GpuError> {
        let save_launch = |(&id, Launch { info, state }): (&LaunchId, &Launch)| {
            let child = self.schedule.families.parent(id).map(|_| Child {
                kernel: info.kernel.id().0,
                cluster: info.cluster,
                arguments: info.arguments.clone(),
                dynamic_shared_bytes: info.dynamic_shared_bytes,
                stream: info.stream,
            });
            let active = self.shared.launch(id);
            Ok((
                state.clone(),
                child,
                postcard::to_stdvec(&active.as_ref().and_then(|active| active.profile.as_ref()))?,
            ))
        };
        let saved = Saved {
            schedule: postcard::to_stdvec(&self.schedule)?,
            launches: self.launches.iter().map(save_launch).collect::<Result<_, GpuError>>()?,
            executor: self.shared.executor.save(),
            functional: postcard::to_stdvec(&self.functional)?,
            timed: self
                .timed
                .as_ref()
                .map(|timed| timed.simulation.save().map(|state| (timed.is_used, state)))
                .transpose()?,
        };
        Ok(postcard::to_stdvec(&saved)?)
    }

    /// Makes a new GPU of the same topology go on from `state`. `kernels` gives each incomplete launch of the host's.
    pub fn restore(
        &mut self,
        state: &[u8],
        kernels: &dyn Fn(LaunchId) -> Option<Arc<KernelInfo>>,
    ) -> Result<(), GpuError> {
        let saved: Saved = postcard::from_bytes(state)?;
        self.schedule = postcard::from_bytes::<Schedule>(&saved.schedule)?;
        self.functional = postcard::from_bytes(&saved.functional)?;
        for (state, child, profile) in saved.launches {
            let id = state.shape.id;
            let info = match child {
                None => kernels(id),
                Some(child) => self.child_info(id, child, &state),
            };
            let info = info.ok_or_else(|| GpuError::Checkpoint(format!("launch {} is unknown", id.0)))?;
            let is_running = state.is_running;
            self.launches.insert(id, Launch { info, state });
            if is_running {
                self.activate(id, postcard::from_bytes::<Option<LineProfile>>(&profile)?)?;
            }
        }
        self.shared.executor.restore(saved.executor)?;
        if let Some((is_used, state)) = saved.timed {
            let timed = self.timed()?;
            timed.is_used = is_used;
            timed.simulation.restore(&state)?;
        }
        Ok(())
    }

    /// Parents have lower ids than their children, and so are restored first.
    fn child_info(&self, id: LaunchId, child: Child, state: &LaunchState) -> Option<Arc<KernelInfo>> {
        let mut info = KernelInfo::clone(&self.launches.get(&self.schedule.families.parent(id)?)?.info);
        let kernel = info.kernel.module().kernels().find(|kernel| kernel.id().0 == child.kernel)?;
        info.kernel = kernel;
        (info.grid, info.block, info.cluster, info.cooperative) =
            (state.record.grid, state.record.block, child.cluster, false);
        (info.arguments, info.dynamic_shared_bytes, info.stream) =
            (child.arguments, child.dynamic_shared_bytes, child.stream);
        Some(Arc::new(info))
    }
}
