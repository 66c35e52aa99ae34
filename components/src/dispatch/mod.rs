//! The dispatcher, which places blocks on SMs.

mod component;
mod placement;
mod policies;

use heddle_engine::{AnyPolicy, Cycle, Message, SlotKind};
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

pub(crate) use self::component::{Completion, Dispatcher, Start};
pub(crate) use self::placement::GridShape;
pub use self::placement::{Grid, Placement};

/// Picks the launch whose next block starts, and the SM that gets it.
pub trait BlockDispatch: AnyPolicy {
    /// A launch that has blocks waiting and an SM that has room for one, or `None` to wait until something changes: a
    /// launch begins, a block ends or an SM reports what it has issued. The rest of a cluster goes to the next SMs.
    fn choose(&mut self, now: Cycle, placement: &Placement) -> Option<(LaunchId, usize)>;
}

impl SlotKind for dyn BlockDispatch {
    const NAME: &str = "block dispatch";
    type Setup = ();
}

/// From the dispatcher to an SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Order {
    Run {
        launch: LaunchId,
        block: u64,
    },
    /// The launch has no more blocks: say when its stores are performed.
    Drain {
        launch: LaunchId,
    },
}

/// From an SM to the dispatcher. Instructions count from the last news.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum News {
    Issued { launch: LaunchId, warp_instructions: u64 },
    Finished { launch: LaunchId, block: u64, warp_instructions: u64 },
    Drained { launch: LaunchId },
}

const WIRE_BYTES: u32 = 16;

impl Message for Order {
    fn wire_bytes(&self) -> u32 {
        WIRE_BYTES
    }
}

impl Message for News {
    fn wire_bytes(&self) -> u32 {
        WIRE_BYTES
    }
}
