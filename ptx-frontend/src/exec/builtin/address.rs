//! Addresses in a cluster and on the stack, and hints about them.

use std::array::from_fn;

use super::{Builtin, Pointer};
use crate::exec::access::Target;
use crate::exec::window;
use crate::ir::{Effects, MemoryOp};
use crate::isa::{Row, lanes};
use crate::machine::{AccessKind, CacheHint, Unit};
use crate::syntax::Type;

/// Must keep its place among calls and among its kind.
const MOVES_STACK: Effects = super::TOUCHES_MEMORY;

/// `mapa`: reads an address of type `ty`, and a rank.
pub fn map(ty: Type) -> Builtin {
    Builtin::new("PRMT", Unit::Alu, Effects::NONE, move |warp| {
        let low = Row(from_fn(|lane| warp.map_shared(warp.source(0).0[lane], warp.source(1).0[lane])));
        if ty.rows() == 2 {
            warp.set_word(0, 1, &{ *warp.source_word(0, 1) });
        }
        warp.set(0, &low);
        Ok(())
    })
}

/// `getctarank`
pub fn rank() -> Builtin {
    Builtin::new("PRMT", Unit::Alu, Effects::NONE, |warp| {
        let ranks = warp
            .source(0)
            .0
            .map(|address| window::remote_place(address).map_or(warp.context.block.rank, |place| place.0));
        warp.set(0, &Row(ranks));
        Ok(())
    })
}

/// A hint about a line. With a `prefetch` level, timing fetches it if it is mapped.
pub fn cache_control(pointer: Pointer, prefetch: Option<CacheHint>) -> Builtin {
    let Some(hint) = prefetch else { return Builtin::inert("CCTL") };
    Builtin::new("CCTL.PF", Unit::Memory, Effects { writes: true, ..Effects::NONE }, move |warp| {
        let addresses = warp.addresses(pointer);
        let is_mapped = |lane: &usize| matches!(warp.context.target(pointer.space, addresses[*lane]), Target::Device(at) if warp.memory().region(at).is_some());
        let mapped = lanes(warp.lanes).filter(is_mapped).fold(0, |mask, lane| mask | 1 << lane);
        let (op, memory) = (warp.first_op, MemoryOp { hint, ..MemoryOp::new(pointer.space, Type::B8) });
        warp.context.report_lanes(Some(op), AccessKind::Prefetch, &memory, mapped, &addresses);
        Ok(())
    })
}

/// `alloca`: reads a size of type `ty`, and an alignment. With no bytes, it is `stacksave`.
pub fn allocate_stack(ty: Type) -> Builtin {
    Builtin::new("IADD3", Unit::Alu, MOVES_STACK, move |warp| {
        let frame = &warp.context.warp.frames[warp.context.frame as usize];
        let mut tops = frame.lane_tops.as_deref().copied().unwrap_or(Row::splat(frame.stack_top));
        let mut starts = Row::default();
        for lane in lanes(warp.lanes) {
            let start = u64::from(tops.0[lane]).next_multiple_of(warp.source(1).0[lane].max(1).into());
            let top = start.saturating_add(warp.registers.lane(warp.operands.srcs[0], ty, lane));
            warp.context.check_stack(lane, top, frame.depth)?;
            (starts.0[lane], tops.0[lane]) = (start as u32, top as u32);
        }
        **warp.context.warp.frames[warp.context.frame as usize].lane_tops.get_or_insert_default() = tops;
        (0..ty.rows()).zip([starts, Row::default()]).for_each(|(word, value)| warp.set_word(0, word, &value));
        Ok(())
    })
}

/// `stackrestore`
pub fn restore_stack() -> Builtin {
    Builtin::new("MOV", Unit::Move, MOVES_STACK, |warp| {
        let (saved, limit) = (*warp.source(0), warp.context.launch.stack_limit);
        let frame = &mut warp.context.warp.frames[warp.context.frame as usize];
        if let Some(tops) = &mut frame.lane_tops {
            tops.merge(&Row(saved.0.map(|top| top.min(limit).max(frame.stack_top))), warp.lanes);
        }
        Ok(())
    })
}
