//! The lines that warps touch in the functional mode, and how an SM asks for them again to warm the caches below it.

use std::ops::Range;

use heddle_engine::Context;
use heddle_ptx::machine::{Access, AccessKind, AsyncGroup, LaneMask, Observer, OpIndex, Space, Token};

use super::l1::{Path, Surroundings};
use super::{Sm, coalescer};
use crate::memory::{Operation, Request, Sectors};

/// Observes functional warps. Whoever runs them must complete the tokens, as timing would.
#[derive(Default)]
pub(crate) struct Footprint {
    /// Virtual addresses of lines, in order.
    pub lines: Vec<(u64, Sectors, Operation)>,
    pub tokens: Vec<Token>,
}

impl Observer for Footprint {
    fn executed(&mut self, _: Range<OpIndex>, _: LaneMask) {}

    fn accessed(&mut self, access: &Access<'_>) -> bool {
        let operation = match access.kind {
            AccessKind::Store | AccessKind::AsyncStore(_) => Operation::Write,
            AccessKind::Atomic | AccessKind::Reduce => Operation::Reduce,
            _ => Operation::Read,
        };
        if !matches!(access.space, Space::Shared | Space::RemoteShared) {
            coalescer::read(access, |line| {
                self.lines.push((line.address, Sectors::from_bits(line.sectors), operation))
            });
        }
        true
    }

    fn started(&mut self, _: OpIndex, _: AsyncGroup, token: Token) {
        self.tokens.push(token);
    }
}

impl Sm {
    /// Has a request for a virtual address sent past the L1, with nobody to wait for its reply.
    pub(crate) fn warm_up_with(&mut self, request: Request) {
        self.warm_up.push(request);
    }

    #[cold]
    pub(super) fn send_warm_up(&mut self, context: &mut Context) {
        let mut around = Surroundings { context, counters: &mut self.counters, extension: &mut self.extension };
        for request in std::mem::take(&mut self.warm_up) {
            self.l1.offer(request, Path::Uncached, None, &mut around);
        }
    }
}
