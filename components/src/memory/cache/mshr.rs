//! Miss status holding registers: for each line that awaits a fill, the sectors on their way and who waits for them.

use serde::{Deserialize, Serialize};

use super::tags::Slot;
use crate::memory::Sectors;
use crate::warm::warm;

const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Entry<W> {
    /// The oldest waiter, which most often is the only one, and the sectors that it still needs.
    oldest: Option<W>,
    needs: Sectors,
    slot: Slot,
    /// The ends of the list of further waiters.
    first: u32,
    last: u32,
    pending: Sectors,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Waiter<W> {
    token: W,
    next: u32,
    needs: Sectors,
}

/// Both pools grow on demand and reuse the most recently freed place, which keeps them in the host's cache.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mshrs<W> {
    entries: Vec<Entry<W>>,
    waiters: Vec<Waiter<W>>,
    free_entries: Vec<u16>,
    free_waiter: u32,
    lines: u32,
    waiting: u32,
    max_lines: u32,
    max_waiting: u32,
}

impl<W: Copy> Mshrs<W> {
    pub fn new(max_lines: u32, max_waiting: u32) -> Self {
        let (entries, waiters) = (Vec::new(), Vec::new());
        Self {
            entries,
            waiters,
            free_entries: Vec::new(),
            free_waiter: END,
            lines: 0,
            waiting: 0,
            max_lines,
            max_waiting,
        }
    }

    /// How many lines await a fill.
    #[inline(always)]
    pub fn lines(&self) -> u32 {
        self.lines
    }

    /// Asks the host to start loading an entry.
    #[inline(always)]
    pub fn warm(&self, mshr: usize) {
        self.entries.get(mshr).into_iter().for_each(warm);
    }

    /// Asks the host to start loading the top of the free list.
    #[inline(always)]
    pub fn warm_free(&self) {
        self.free_entries.last().into_iter().for_each(warm);
    }

    /// Whether a line has more than one waiter.
    #[inline]
    pub fn has_merged(&self) -> bool {
        self.waiting > self.lines
    }

    /// Asks the host to start loading the waiters that are not the oldest of their lines.
    pub fn warm_waiters(&self) {
        warm(&self.waiters[..]);
    }

    #[inline(always)]
    pub fn can_open(&self) -> bool {
        self.lines < self.max_lines
    }

    #[inline(always)]
    pub fn can_wait(&self) -> bool {
        self.waiting < self.max_waiting
    }

    /// Takes an entry for a line whose `pending` sectors are now on their way, and of which a read `needs` some.
    #[inline(always)]
    pub fn open(&mut self, slot: Slot, pending: Sectors, oldest: Option<W>, needs: Sectors) -> u16 {
        self.waiting += u32::from(oldest.is_some());
        self.lines += 1;
        let entry = Entry { oldest, needs, slot, first: END, last: END, pending };
        if let Some(index) = self.free_entries.pop() {
            self.entries[usize::from(index)] = entry;
            return index;
        }
        self.entries.push(entry);
        (self.entries.len() - 1) as u16
    }

    /// Notes that `sectors` are wanted, and returns those that weren't on their way yet.
    #[inline(always)]
    pub fn want(&mut self, mshr: u16, sectors: Sectors) -> Sectors {
        let entry = &mut self.entries[usize::from(mshr)];
        let new = sectors - entry.pending;
        entry.pending |= new;
        new
    }

    #[inline(always)]
    pub fn wait(&mut self, mshr: u16, needs: Sectors, token: W) {
        self.waiting += 1;
        let entry = &mut self.entries[usize::from(mshr)];
        if entry.oldest.is_none() && entry.first == END {
            (entry.oldest, entry.needs) = (Some(token), needs);
            return;
        }
        let waiter = Waiter { token, next: END, needs };
        let mut index = self.free_waiter;
        match self.waiters.get_mut(index as usize) {
            Some(free) => self.free_waiter = std::mem::replace(free, waiter).next,
            None => {
                index = self.waiters.len() as u32;
                self.waiters.push(waiter);
            }
        }
        self.append(mshr.into(), index);
    }

    #[inline(always)]
    fn append(&mut self, mshr: usize, waiter: u32) {
        let entry = &mut self.entries[mshr];
        match self.waiters.get_mut(std::mem::replace(&mut entry.last, waiter) as usize) {
            Some(last) => last.next = waiter,
            None => entry.first = waiter,
        }
    }

    /// Releases, oldest first, the waiters that `sectors` satisfy. Returns the line, and whether it awaits no more.
    #[inline(always)]
    pub fn fill(&mut self, mshr: usize, sectors: Sectors, mut release: impl FnMut(W)) -> (Slot, bool) {
        let entry = &mut self.entries[mshr];
        entry.pending = entry.pending - sectors;
        let (slot, done, mut index) = (entry.slot, entry.pending.is_empty(), entry.first);
        (entry.first, entry.last, entry.needs) = (END, END, entry.needs - sectors);
        if entry.needs.is_empty()
            && let Some(token) = entry.oldest.take()
        {
            self.waiting -= 1;
            release(token);
        }
        while let Some(waiter) = self.waiters.get_mut(index as usize) {
            waiter.needs = waiter.needs - sectors;
            let next = std::mem::replace(&mut waiter.next, END);
            if waiter.needs.is_empty() {
                waiter.next = std::mem::replace(&mut self.free_waiter, index);
                self.waiting -= 1;
                release(waiter.token);
            } else {
                self.append(mshr, index);
            }
            index = next;
        }
        if done {
            self.free_entries.push(mshr as u16);
            self.lines -= 1;
        }
        (slot, done)
    }
}
