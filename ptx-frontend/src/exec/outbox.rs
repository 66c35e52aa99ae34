//! What an SM does to the rest of the device between two commits.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::FaultKind;
use super::builtin::mbarrier::Signal;
use super::code::Pc;
use super::log::StoreLog;
use super::services::Service;
use crate::ir::AtomicOp;
use crate::machine::{LaunchId, WARP_SIZE};
use crate::syntax::Type;

/// The thread that asked for something, and the operation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub launch: LaunchId,
    pub block: u64,
    pub thread: u32,
    /// The slot of its warp.
    pub slot: u8,
    pub pc: Pc,
}

impl Origin {
    pub fn lane(&self) -> usize {
        self.thread as usize % WARP_SIZE
    }
}

/// Where in a warp's replies a result goes.
#[derive(Clone, Copy, Debug)]
pub struct ReplyTo {
    pub slot: u8,
    pub lane: u8,
    pub offset: u8,
}

/// An atomic update of at most 64 bits of device memory.
#[derive(Debug)]
pub struct Update {
    pub address: u64,
    /// The commit replaces the first operand with the old value, if that is wanted.
    pub first: AtomicU64,
    pub second: u64,
    pub op: AtomicOp,
    pub ty: Type,
    pub host_visible: bool,
    pub reply: Option<ReplyTo>,
}

impl Update {
    /// After the commit: who wants the old value, the value, and its size.
    pub fn outcome(&self) -> Option<(ReplyTo, u64, usize)> {
        Some((self.reply?, self.first.load(Ordering::Relaxed), self.ty.bytes() as usize))
    }
}

/// An atomic operation with its operands, of any width.
#[derive(Clone, Copy, Debug)]
pub struct Modification {
    pub op: AtomicOp,
    pub ty: Type,
    pub operands: [u128; 2],
    /// The offset in the thread's reply, if it wants the old value.
    pub reply: Option<u8>,
}

/// An access to another block's shared memory.
#[derive(Debug)]
pub enum Remote {
    Read(u32),
    Write(SmallVec<[u8; 16]>),
    Modify(Modification),
    Signal(Signal),
}

/// Something that one thread of the commit does, in order.
#[derive(Debug)]
pub enum Request {
    /// The block has started in this slot, has arrived at its cluster's barrier, or is done.
    Join {
        block_slot: usize,
    },
    Arrive,
    Leave,
    Remote {
        rank: u32,
        offset: u32,
        action: Remote,
    },
    /// An atomic on 128 bits of device memory.
    ModifyWide(u64, Modification),
    Service(Service),
    Print(Vec<u8>),
    Warn(String),
    Fault(FaultKind, String),
}

/// Where an outbox is in the cycle of commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Open,
    /// The executor knows that it has something to commit.
    Listed,
    /// It is committed, and its core has yet to settle it.
    Committed,
}

#[derive(Default)]
pub struct Outbox {
    pub stage: Stage,
    pub log: StoreLog,
    /// They commit after the log.
    pub updates: Vec<Update>,
    /// The slots of the blocks that have queued an update and gone on.
    pub updating_blocks: u64,
    pub requests: Vec<(Origin, Request)>,
    /// The operations that have a warning among the requests.
    pub warned: Vec<(LaunchId, Pc)>,
}

impl Outbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.log.is_empty() && self.updates.is_empty() && self.requests.is_empty()
    }

    pub fn clear(&mut self) {
        self.log.clear();
        self.updates.clear();
        self.requests.clear();
        self.warned.clear();
        (self.stage, self.updating_blocks) = (Stage::Open, 0);
    }
}
