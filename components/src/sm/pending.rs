//! When results that are in flight will be ready.

use std::collections::VecDeque;

use heddle_engine::Cycle;
use heddle_ptx::machine::Token;
use serde::{Deserialize, Serialize};

/// The cycle at which some results are ready, unless replies are still owed. The latest of several is their maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Pending(u64);

/// The replies owed are counted above the cycle, so that a value that lacks any is later than all that don't.
const ONE_REPLY: u64 = 1 << 44;

impl Pending {
    /// The cycle, once no reply is owed.
    #[inline(always)]
    pub fn ready_at(self) -> Option<Cycle> {
        (self.0 < ONE_REPLY).then_some(self.0)
    }

    /// Makes the results ready no sooner than `cycle`.
    #[inline(always)]
    pub fn delay(&mut self, cycle: Cycle) {
        self.0 = self.0.max(self.0 & !(ONE_REPLY - 1) | cycle);
    }

    #[inline(always)]
    pub fn expect(&mut self, replies: u32) {
        self.0 += u64::from(replies) * ONE_REPLY;
    }

    /// Takes a reply whose data is ready at `cycle`.
    #[inline(always)]
    pub fn reply(&mut self, cycle: Cycle) {
        self.0 -= ONE_REPLY;
        self.delay(cycle);
    }
}

/// What ends a batch of asynchronous operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Close {
    /// It is a group that the warp can wait for.
    Commit,
    /// The executor is told once it is done.
    Token(Token),
    /// Its token is on its way.
    Told,
}

/// A warp's asynchronous operations of one kind, in batches that complete in order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Batches {
    closed: VecDeque<(Pending, Close)>,
    open: Pending,
    /// The number of the first of `closed`.
    first: u16,
}

impl Batches {
    /// The number of the batch that new operations join.
    pub fn open_number(&self) -> u16 {
        self.first.wrapping_add(self.closed.len() as u16)
    }

    pub fn numbered(&mut self, number: u16) -> &mut Pending {
        self.closed.get_mut(number.wrapping_sub(self.first).into()).map_or(&mut self.open, |(pending, _)| pending)
    }

    pub fn close(&mut self, close: Close, now: Cycle) {
        while let Some((pending, Close::Commit | Close::Told)) = self.closed.front()
            && pending.ready_at().is_some_and(|cycle| cycle <= now)
        {
            self.closed.pop_front();
            self.first = self.first.wrapping_add(1);
        }
        self.closed.push_back((std::mem::take(&mut self.open), close));
    }

    /// When all groups but the latest `allowed` are complete.
    pub fn all_but(&self, allowed: usize) -> Pending {
        let commits = self.closed.iter().enumerate().rev().filter(|(_, (_, close))| *close == Close::Commit);
        let end = commits.map(|(at, _)| at + 1).nth(allowed).unwrap_or(0);
        self.closed.range(..end).map(|(pending, _)| *pending).max().unwrap_or_default()
    }

    /// When everything is complete.
    pub fn all(&self) -> Pending {
        self.closed.iter().map(|(pending, _)| *pending).fold(self.open, Pending::max)
    }

    /// Hands over each token whose cycle of completion has become known.
    pub fn release_tokens(&mut self, mut release: impl FnMut(Cycle, Token)) {
        let mut latest = 0;
        for (pending, close) in &mut self.closed {
            let Some(cycle) = pending.ready_at() else { return };
            latest = cycle.max(latest);
            if let Close::Token(token) = *close {
                release(latest, token);
                *close = Close::Told;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_covers_all_but_the_latest_groups() {
        let mut batches = Batches::default();
        for cycle in [30, 20, 50] {
            batches.numbered(batches.open_number()).delay(cycle);
            batches.close(Close::Commit, 0);
        }
        assert_eq!([0, 1, 2, 3].map(|allowed| batches.all_but(allowed).ready_at()), [50, 30, 30, 0].map(Some));
    }

    #[test]
    fn a_token_waits_for_earlier_batches() {
        let (mut batches, mut released) = (Batches::default(), Vec::new());
        let first = batches.open_number();
        batches.numbered(first).expect(1);
        batches.close(Close::Commit, 0);
        batches.close(Close::Token(Token(7)), 0);
        batches.release_tokens(|cycle, token| released.push((cycle, token)));
        assert_eq!((released.len(), batches.all().ready_at()), (0, None));
        batches.numbered(first).reply(400);
        batches.release_tokens(|cycle, token| released.push((cycle, token)));
        batches.release_tokens(|cycle, token| released.push((cycle, token)));
        assert_eq!(released, [(400, Token(7))]);
    }
}
