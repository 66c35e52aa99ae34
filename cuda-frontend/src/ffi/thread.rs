//! What CUDA keeps for each host thread.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::status::Status;
use crate::driver::{ContextId, StreamId, ThreadKey};
use crate::graph::CaptureMode;
use crate::module::Shape;

pub(crate) struct ThreadState {
    pub last_error: Status,
    /// The current context is the last.
    pub contexts: SmallVec<[ContextId; 4]>,
    /// The runtime's device while no context is current.
    pub device: usize,
    /// Launches whose arguments are being evaluated, innermost last.
    pub configurations: SmallVec<[Configuration; 2]>,
    pub capture_mode: CaptureMode,
}

/// What `<<<>>>` said of a launch.
pub(crate) struct Configuration {
    pub shape: Shape,
    pub stream: StreamId,
    /// What `cudaSetupArgument` has added.
    pub arguments: Vec<u8>,
}

impl ThreadState {
    pub(super) fn new() -> Self {
        Self {
            last_error: Status::SUCCESS,
            contexts: SmallVec::new(),
            device: 0,
            configurations: SmallVec::new(),
            capture_mode: CaptureMode::Global,
        }
    }
}

thread_local! {
    // With no destructor it stays usable in exit handlers, which run after those of the main thread's locals.
    static STATE: RefCell<ManuallyDrop<ThreadState>> = RefCell::new(ManuallyDrop::new(ThreadState::new()));
}

pub(crate) fn with_thread<R>(use_state: impl FnOnce(&mut ThreadState) -> R) -> R {
    STATE.with_borrow_mut(|state| use_state(state))
}

pub(crate) fn thread_key() -> ThreadKey {
    STATE.with(|state| ThreadKey(std::ptr::from_ref(state).addr()))
}
