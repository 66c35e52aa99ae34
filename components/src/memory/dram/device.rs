//! The banks and the data bus of a channel, as the times at which each is next ready.
//!
//! Commands are never queued or ticked. When an access is chosen, its precharge and activate are placed at the
//! earliest times that were open to them since it arrived, which is what a controller that looks ahead achieves.

use serde::{Deserialize, Serialize};

use super::standard::{Specification, Timings};
use crate::memory::Sectors;
use crate::warm::warm;

const CLOSED: u32 = u32::MAX;

/// Which way the bus carries data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Direction {
    Read,
    Write,
}

/// What an access finds in its bank's row buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowBuffer {
    Hit,
    Empty,
    Conflict,
}

/// Some bursts of one row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Access {
    pub arrival: u64,
    pub row: u32,
    pub bank: u8,
    pub group: u8,
    pub bursts: u8,
    /// Where the controller keeps the rest of the request.
    pub ticket: u8,
}

/// When an access's commands would issue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub found: RowBuffer,
    activate: u64,
    pub column: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Bank {
    /// The earliest precharge of the open row; with no open row, the earliest activate.
    ready: u64,
    row: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Device {
    pub timings: Timings,
    banks: Vec<Bank>,
    groups_ready: Vec<u64>,
    /// For each of the last four activates, oldest first, when its window ends.
    activate_windows: [u64; 4],
    activate_ready: u64,
    bus_ready: u64,
    direction: Direction,
    next_refresh: u64,
    /// The group that is refreshed then.
    next_group: usize,
    refresh_groups: usize,
    row_shift: u32,
    burst_bytes: u32,
}

impl Device {
    pub fn new(specification: &Specification, hertz: f64) -> Self {
        let banks = (specification.bank_groups * specification.banks_per_group) as usize;
        let timings = Timings::new(specification, hertz);
        Self {
            timings,
            banks: vec![Bank { ready: 0, row: CLOSED }; banks],
            groups_ready: vec![0; specification.bank_groups as usize],
            activate_windows: [0; 4],
            activate_ready: 0,
            bus_ready: 0,
            direction: Direction::Read,
            next_refresh: timings.refresh_interval,
            next_group: 0,
            refresh_groups: specification.refresh_groups as usize,
            row_shift: specification.row_bytes.ilog2(),
            burst_bytes: specification.burst_bytes,
        }
    }

    /// Where `offset`, an address within the channel, lies. Rows are hashed over the banks, so that no stride
    /// keeps to a few of them.
    #[inline(always)]
    pub fn locate(&self, offset: u64, sectors: Sectors, arrival: u64) -> Access {
        let row = (offset >> self.row_shift) as u32;
        let hash = row.wrapping_mul(0x9e37_79b9);
        let among = |count: usize| ((u64::from(hash) * count as u64) >> 32) as u8;
        let bursts = (sectors.widened_to(self.burst_bytes).bytes() >> self.burst_bytes.ilog2()) as u8;
        Access { arrival, row, bank: among(self.banks.len()), group: among(self.groups_ready.len()), bursts, ticket: 0 }
    }

    /// Asks the host to start loading the state of the banks.
    #[inline(always)]
    pub fn warm(&self) {
        warm(&self.groups_ready[..]);
        warm(&self.banks[..]);
    }

    #[inline(always)]
    pub fn is_open(&self, access: &Access) -> bool {
        self.banks[usize::from(access.bank)].row == access.row
    }

    /// When the bus can next take a column command in `direction`.
    #[inline(always)]
    pub fn bus_ready(&self, direction: Direction) -> u64 {
        match (self.direction, direction) {
            (Direction::Read, Direction::Write) => self.bus_ready + self.timings.read_to_write,
            (Direction::Write, Direction::Read) => self.bus_ready + self.timings.write_to_read,
            _ => self.bus_ready,
        }
    }

    /// Plans `access`, with its first column command no sooner than `earliest`.
    #[inline(always)]
    pub fn plan(&self, access: &Access, earliest: u64) -> Plan {
        let bank = self.banks[usize::from(access.bank)];
        let earliest = earliest.max(self.groups_ready[usize::from(access.group)]);
        if bank.row == access.row {
            return Plan { found: RowBuffer::Hit, activate: 0, column: earliest };
        }
        let start = bank.ready.max(access.arrival);
        let (found, closed) = match bank.row {
            CLOSED => (RowBuffer::Empty, start),
            _ => (RowBuffer::Conflict, start + self.timings.precharge),
        };
        let activate = closed.max(self.activate_ready).max(self.activate_windows[0]);
        Plan { found, activate, column: earliest.max(activate + self.timings.activate_to_column) }
    }

    /// Carries out a plan, and returns when its last burst leaves the bus.
    #[inline(always)]
    pub fn issue(&mut self, access: &Access, plan: Plan, direction: Direction) -> u64 {
        let timings = &self.timings;
        let bank = &mut self.banks[usize::from(access.bank)];
        if plan.found != RowBuffer::Hit {
            *bank = Bank { ready: plan.activate + timings.activate_to_precharge, row: access.row };
            self.activate_ready = plan.activate + timings.activate_to_activate;
            let [_, second, third, fourth] = self.activate_windows;
            self.activate_windows = [second, third, fourth, plan.activate + timings.four_activate_window];
        }
        let bursts = u64::from(access.bursts);
        self.bus_ready = plan.column + bursts * timings.burst;
        self.groups_ready[usize::from(access.group)] = plan.column + bursts * timings.same_group_burst;
        self.direction = direction;
        let recovery = match direction {
            Direction::Read => timings.read_to_precharge,
            Direction::Write => timings.write_to_precharge,
        };
        bank.ready = bank.ready.max(self.bus_ready + recovery);
        self.bus_ready + timings.read_latency
    }

    /// Makes the refreshes that fall due by `time`, which close their rows. Says whether there was any.
    #[inline(always)]
    pub fn refresh_by(&mut self, time: u64) -> bool {
        if time < self.next_refresh || self.timings.refresh == 0 {
            return false;
        }
        // After an idle stretch, only the last round leaves a trace.
        let round = self.timings.refresh_interval * self.refresh_groups as u64;
        self.next_refresh += ((time - self.next_refresh) / round).saturating_sub(1) * round;
        while self.next_refresh <= time {
            for bank in self.banks.iter_mut().skip(self.next_group).step_by(self.refresh_groups) {
                *bank = Bank { ready: bank.ready.max(self.next_refresh) + self.timings.refresh, row: CLOSED };
            }
            self.next_group = (self.next_group + 1) % self.refresh_groups;
            self.next_refresh += self.timings.refresh_interval;
        }
        true
    }
}
