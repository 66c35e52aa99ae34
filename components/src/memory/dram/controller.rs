//! A channel's read and write queues, and the choice between them.

use serde::{Deserialize, Serialize};

use super::device::{Access, Device, Direction, RowBuffer};
use super::scheduler::{DramScheduler, Queue};
use crate::memory::{Origin, Sectors};
use crate::warm::warm;

/// The most accesses in a queue.
pub(super) const MAX_QUEUE: u32 = u64::BITS;

/// Accesses in order of arrival, each with a `T` that stays in place while they move up.
#[derive(Debug, Serialize, Deserialize)]
struct Waiting<T> {
    accesses: Vec<Access>,
    payloads: Vec<T>,
    /// A bit for each payload in use.
    tickets: u64,
    row_hits: u64,
}

impl<T: Copy> Waiting<T> {
    fn new() -> Self {
        Self { accesses: Vec::new(), payloads: Vec::new(), tickets: 0, row_hits: 0 }
    }

    /// Asks the host to start loading what waits, and the places of the next `arrivals`.
    #[inline(always)]
    fn warm(&self, arrivals: usize) {
        warm(&self.accesses[..]);
        let used = (u64::BITS - self.tickets.leading_zeros()) as usize;
        warm(&self.payloads[..self.payloads.len().min(used.max(self.accesses.len() + arrivals))]);
    }

    #[inline(always)]
    fn push(&mut self, access: Access, payload: T, device: &Device) {
        let ticket = self.tickets.trailing_ones() as u8;
        self.tickets |= 1 << ticket;
        match self.payloads.get_mut(usize::from(ticket)) {
            Some(free) => *free = payload,
            None => self.payloads.push(payload),
        }
        self.row_hits |= u64::from(device.is_open(&access)) << self.accesses.len();
        self.accesses.push(Access { ticket, ..access });
    }

    #[inline(always)]
    fn remove(&mut self, index: usize) -> T {
        let older = (1 << index) - 1;
        self.row_hits = self.row_hits & older | self.row_hits >> 1 & !older;
        let ticket = self.accesses.remove(index).ticket;
        self.tickets &= !(1 << ticket);
        self.payloads[usize::from(ticket)]
    }

    fn find_row_hits(&mut self, device: &Device) {
        self.row_hits =
            self.accesses.iter().rev().fold(0, |hits, access| hits << 1 | u64::from(device.is_open(access)));
    }

    /// The scheduler's choice.
    #[inline(always)]
    fn pick(
        &self,
        scheduler: &mut dyn DramScheduler,
        device: &Device,
        earliest: u64,
        origin: impl Fn(&T) -> Origin,
    ) -> usize {
        let origin = &|ticket: u8| origin(&self.payloads[usize::from(ticket)]);
        scheduler.pick(&Queue { device, accesses: &self.accesses, origin, row_hits: self.row_hits, earliest })
    }
}

/// What a read carries through the queue.
pub(super) trait Payload: Copy {
    fn origin(&self) -> Origin;
}

/// An access that has been given its place on the bus.
pub(super) struct Served<T> {
    /// What a read carried. A write carries nothing.
    pub read: Option<T>,
    pub found: RowBuffer,
    pub bus_cycles: u64,
    pub arrival: u64,
    /// When its data has crossed the bus.
    pub done: u64,
}

/// What the controller does next.
pub(super) enum Step<T> {
    Served(Served<T>),
    /// Nothing can start soon; ask again at this time.
    Wait(u64),
    Idle,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Controller<T> {
    device: Device,
    reads: Waiting<T>,
    writes: Waiting<Origin>,
    read_capacity: usize,
    write_capacity: usize,
    /// How many more writes the current drain serves.
    draining: usize,
    /// How far ahead an access is given its place: as long as its bank can take to get ready.
    horizon: u64,
}

impl<T: Payload> Controller<T> {
    pub fn new(device: Device, read_capacity: u32, write_capacity: u32) -> Self {
        let horizon = device.timings.precharge + device.timings.activate_to_column + 8 * device.timings.burst;
        let (read_capacity, write_capacity) = (read_capacity as usize, write_capacity as usize);
        Self {
            device,
            reads: Waiting::new(),
            writes: Waiting::new(),
            read_capacity,
            write_capacity,
            draining: 0,
            horizon,
        }
    }

    /// Asks the host to start loading what a window will need.
    #[inline(always)]
    pub fn warm(&self, arrivals: usize) {
        self.device.warm();
        self.reads.warm(arrivals);
        warm(&self.writes.accesses[..]);
    }

    #[inline(always)]
    pub fn waiting_reads(&self) -> usize {
        self.reads.accesses.len()
    }

    #[inline(always)]
    pub fn can_read(&self) -> bool {
        self.waiting_reads() < self.read_capacity
    }

    #[inline(always)]
    pub fn can_write(&self) -> bool {
        self.writes.accesses.len() < self.write_capacity
    }

    #[inline(always)]
    pub fn read(&mut self, offset: u64, sectors: Sectors, payload: T, now: u64) {
        self.reads.push(self.device.locate(offset, sectors, now), payload, &self.device);
    }

    /// Queues a write. Its `partial` sectors must be read first, which takes the bus again.
    #[inline(always)]
    pub fn write(&mut self, offset: u64, sectors: Sectors, partial: Sectors, origin: Origin, now: u64) {
        let mut access = self.device.locate(offset, sectors, now);
        if !partial.is_empty() {
            access.bursts += self.device.locate(offset, partial, now).bursts;
        }
        self.writes.push(access, origin, &self.device);
    }

    /// Writes wait until their queue is nearly full, or half full on an idle bus, and then drain together.
    #[inline(always)]
    fn direction(&mut self, now: u64) -> Option<Direction> {
        let (writes, no_reads) = (self.writes.accesses.len(), self.reads.accesses.is_empty());
        let idle = no_reads && self.device.bus_ready(Direction::Read) <= now;
        if self.draining == 0 && writes * 8 >= self.write_capacity * if idle { 4 } else { 7 } {
            self.draining = writes - writes / 4;
            self.writes.find_row_hits(&self.device);
        }
        if self.draining > 0 { Some(Direction::Write) } else { (!no_reads).then_some(Direction::Read) }
    }

    #[inline(always)]
    pub fn step(&mut self, scheduler: &mut dyn DramScheduler, now: u64) -> Step<T> {
        loop {
            let Some(direction) = self.direction(now) else { return Step::Idle };
            let earliest = self.device.bus_ready(direction).max(now);
            if earliest > now + self.horizon {
                return Step::Wait(earliest);
            }
            let (index, accesses) = match direction {
                Direction::Read => {
                    (self.reads.pick(scheduler, &self.device, earliest, T::origin), &self.reads.accesses)
                }
                Direction::Write => {
                    (self.writes.pick(scheduler, &self.device, earliest, |&o| o), &self.writes.accesses)
                }
            };
            let access = accesses[index];
            let plan = self.device.plan(&access, earliest);
            if plan.column > now + self.horizon {
                return Step::Wait(plan.column);
            }
            if self.device.refresh_by(plan.column) {
                self.reads.find_row_hits(&self.device);
                self.writes.find_row_hits(&self.device);
                continue;
            }
            let done = self.device.issue(&access, plan, direction);
            let read = self.retire(direction, index, plan.found);
            let bus_cycles = u64::from(access.bursts) * self.device.timings.burst;
            return Step::Served(Served { read, found: plan.found, bus_cycles, arrival: access.arrival, done });
        }
    }

    /// Takes an access off its queue. Only the queue in service keeps its row hits up to date.
    #[inline(always)]
    fn retire(&mut self, direction: Direction, index: usize, found: RowBuffer) -> Option<T> {
        if direction == Direction::Read {
            let payload = self.reads.remove(index);
            if found != RowBuffer::Hit {
                self.reads.find_row_hits(&self.device);
            }
            return Some(payload);
        }
        self.writes.remove(index);
        self.draining -= 1;
        if found != RowBuffer::Hit {
            self.writes.find_row_hits(&self.device);
        }
        if self.draining == 0 {
            self.reads.find_row_hits(&self.device);
        }
        None
    }
}
