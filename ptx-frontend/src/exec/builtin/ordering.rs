//! Fences, the cluster's barrier, and sleep.

use super::{Builtin, ORDERED};
use crate::exec::context::Pause;
use crate::ir::Scope;
use crate::isa::lanes;
use crate::machine::Unit;

/// The longest that `nanosleep` sleeps.
const MAX_SLEEP_NANOSECONDS: u32 = 1_000_000;

/// A block sees its own stores at once; for any wider scope, the warp waits until the SM's are committed.
pub fn fence(scope: Scope) -> Builtin {
    if scope == Scope::Cta {
        return Builtin::new("MEMBAR.CTA", Unit::Control, ORDERED, |_| Ok(()));
    }
    Builtin::new("MEMBAR", Unit::Fence, ORDERED, |warp| {
        if !warp.context.outbox.is_empty() {
            warp.context.pause(Pause::Commit);
        }
        Ok(())
    })
}

pub fn cluster_arrive() -> Builtin {
    Builtin::new("UCGABAR_ARV", Unit::Barrier, ORDERED, |warp| {
        warp.context.arrive_at_cluster(warp.lanes);
        Ok(())
    })
}

pub fn cluster_wait() -> Builtin {
    Builtin::new("UCGABAR_WAIT", Unit::Barrier, ORDERED, |warp| {
        let context = &mut *warp.context;
        if context.warp.cluster_phase == context.block.cluster_phase.wrapping_add(1) {
            context.warp.awaited_mbarrier = None;
            context.pause(Pause::Blocked);
        }
        Ok(())
    })
}

/// `nanosleep`
pub fn sleep() -> Builtin {
    Builtin::new("NANOSLEEP", Unit::Control, ORDERED, |warp| {
        let nanoseconds = lanes(warp.lanes).map(|lane| warp.source(0).0[lane]).max().unwrap_or(0);
        warp.context.pause(Pause::Sleep(nanoseconds.min(MAX_SLEEP_NANOSECONDS)));
        Ok(())
    })
}
