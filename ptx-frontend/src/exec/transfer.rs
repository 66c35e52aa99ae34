//! Loads and stores. An access whose lanes lie in one allocation moves whole rows; any other goes lane by lane.

use std::array::from_fn;
use std::mem::MaybeUninit;

pub use super::atomic::Atomic;
use super::context::{Context, Pause};
use super::footprint::{Footprint, Shape};
use super::log::{Filter, LINE_BYTES, runs};
use super::outbox::{Remote, Request};
use super::warp::{REPLY_WORDS, read_column, write_column};
use super::{Trap, access, rows, window};
use crate::ir::{AddressSpace, MemoryOp, Order, Scope};
use crate::isa::{Registers, Row, Slot, lanes};
use crate::machine::{Access, AccessKind, Addresses, LaneMask, OpIndex, Space, WARP_SIZE};
use crate::syntax::Type;

/// The most bytes that a warp moves on the fast path, when they are consecutive.
const MAX_SPAN: usize = WARP_SIZE * 16;

/// Does the access, or else changes nothing and gives `None`.
type FastPath = fn(&Transfer, &mut Context, &mut Registers, LaneMask) -> Option<()>;

/// A load or a store.
pub struct Transfer {
    fast: FastPath,
    memory: MemoryOp,
    stores: bool,
    address: Slot,
    /// The register of each word if `is_plain`, else of each element.
    data: [Slot; REPLY_WORDS],
    /// Whether the words in memory are just those in the registers.
    is_plain: bool,
    /// The elements that a load extends to 64 bits.
    widened: u8,
    /// The machine operation that timing is told of.
    access: Option<OpIndex>,
}

/// The fast path for one width and direction, in the host's best vector code.
fn by_rows<const BYTES: usize, const WORDS: usize, const STORES: bool>(
    transfer: &Transfer,
    context: &mut Context,
    registers: &mut Registers,
    mask: LaneMask,
) -> Option<()> {
    context.device.simd.run(
        #[inline(always)]
        move || {
            let (simd, room) = (context.device.simd, &mut MaybeUninit::uninit());
            let footprint = Footprint::of(simd, &transfer.memory, BYTES, transfer.address, registers, mask, room)?;
            if STORES {
                transfer.store_rows::<BYTES, WORDS>(&footprint, context, registers, mask)
            } else {
                transfer.load_rows::<BYTES, WORDS>(&footprint, context, registers, mask)
            }
        },
    )
}

fn only_report(transfer: &Transfer, context: &mut Context, registers: &mut Registers, mask: LaneMask) -> Option<()> {
    let MemoryOp { offset, .. } = transfer.memory;
    let address = registers.row(transfer.address).0[mask.trailing_zeros() as usize].wrapping_add_signed(offset);
    let first = context.local_base() + u64::from(access::interleaved(address, 0, transfer.memory.lane_bytes()));
    transfer.report(context, Space::Local, mask, Addresses::Consecutive(first));
    Some(())
}

fn fast_path<const STORES: bool>(memory: &MemoryOp) -> FastPath {
    match memory.lane_bytes() {
        _ if memory.moves_nothing => only_report,
        _ if STORES && memory.order == Order::Release && memory.scope == Scope::Sys => |_, _, _, _| None,
        1 => by_rows::<1, 1, STORES>,
        2 => by_rows::<2, 1, STORES>,
        4 => by_rows::<4, 1, STORES>,
        8 => by_rows::<8, 2, STORES>,
        16 => by_rows::<16, 4, STORES>,
        _ => |_, _, _, _| None,
    }
}

impl Transfer {
    /// The register with its address, unless it is a store.
    pub(super) fn loads_from(&self) -> Option<Slot> {
        (!self.stores).then_some(self.address)
    }

    /// `rows` has the width of each destination.
    pub fn load(
        memory: MemoryOp,
        address: Slot,
        dsts: &[Slot],
        rows: impl Iterator<Item = usize>,
        access: Option<OpIndex>,
    ) -> Self {
        let widened =
            rows.enumerate().fold(0, |set, (element, rows)| set | u8::from(rows > memory.ty.rows()) << element);
        let is_plain = widened == 0 && (memory.ty.bytes() >= 4 || memory.vector == 1 && !memory.ty.is_signed());
        let data = data_slots(memory.ty, dsts, is_plain);
        Self { fast: fast_path::<false>(&memory), memory, stores: false, address, data, is_plain, widened, access }
    }

    pub fn store(memory: MemoryOp, address: Slot, srcs: &[Slot], access: Option<OpIndex>) -> Self {
        let is_plain = memory.ty.bytes() >= 4 || memory.vector == 1;
        let data = data_slots(memory.ty, srcs, is_plain);
        Self { fast: fast_path::<true>(&memory), memory, stores: true, address, data, is_plain, widened: 0, access }
    }

    #[inline(always)]
    pub(super) fn execute(&self, context: &mut Context, registers: &mut Registers, mask: LaneMask) -> Result<(), Trap> {
        if (self.fast)(self, context, registers, mask).is_some() {
            Ok(())
        } else {
            self.by_lane(context, registers, mask)
        }
    }

    /// Puts the words that were loaded in the registers.
    #[inline(always)]
    pub(super) fn deliver(&self, registers: &mut Registers, words: &[Row], mask: LaneMask) {
        if self.is_plain {
            for (index, word) in words.iter().enumerate() {
                registers.set_row(self.data[index], word, mask);
            }
        } else {
            unpack(self.memory.ty, &self.data[..self.memory.vector.into()], self.widened, registers, words, mask);
        }
    }

    /// The words to store.
    #[inline(always)]
    fn collect(&self, registers: &Registers, words: &mut [Row]) {
        if self.is_plain {
            for (index, word) in words.iter_mut().enumerate() {
                *word = *registers.row(self.data[index]);
            }
        } else {
            pack(self.memory.ty, &self.data[..self.memory.vector.into()], registers, words);
        }
    }

    #[inline(always)]
    fn report(&self, context: &mut Context, space: Space, lanes: LaneMask, addresses: Addresses<'_>) {
        if let Some(op) = self.access {
            let (kind, hint, lane_bytes) = (self.kind(), self.memory.hint, self.memory.lane_bytes());
            context.report(&Access { op, kind, space, hint, lanes, lane_bytes, addresses });
        }
    }

    #[inline(always)]
    fn kind(&self) -> AccessKind {
        if self.stores { AccessKind::Store } else { AccessKind::Load }
    }

    #[inline(always)]
    fn load_rows<const BYTES: usize, const WORDS: usize>(
        &self,
        footprint: &Footprint,
        context: &mut Context,
        registers: &mut Registers,
        mask: LaneMask,
    ) -> Option<()> {
        let (start, simd) = (footprint.start, context.device.simd);
        let mut patched;
        let (space, seen_at, source) = match footprint.space {
            AddressSpace::Shared => (Space::Shared, start, footprint.in_slice(context.block.shared())?),
            AddressSpace::Local => return self.load_local::<BYTES, WORDS>(footprint, context, registers, mask),
            AddressSpace::Param => {
                (Space::Constant, window::PARAM + start, footprint.in_slice(&context.launch.info().arguments)?)
            }
            _ => {
                let (region, log) = (context.allocation(start)?, &context.outbox.log);
                let space = if footprint.space == AddressSpace::Const { Space::Constant } else { Space::Global };
                let (filter, mut source) = (Filter::of(&region), footprint.in_region(&region)?);
                if log.may_have_updates(filter) && footprint.touches(mask, |at, bytes| log.has_updates(at, bytes)) {
                    return None;
                }
                if log.may_have_stores(filter) && footprint.touches(mask, |at, bytes| log.has_stores(at, bytes)) {
                    patched = [0; MAX_SPAN];
                    let copy = patched.get_mut(..footprint.span())?;
                    region.read(start, copy);
                    log.overlay(start, copy);
                    source = footprint.in_copy(copy)?;
                }
                (space, region.timing_address(start), source)
            }
        };
        source.read::<BYTES, WORDS>(
            simd,
            #[inline(always)]
            |words| self.deliver(registers, words, mask),
        );
        self.report(context, space, mask, footprint.addresses(seen_at));
        Some(())
    }

    #[inline(always)]
    fn store_rows<const BYTES: usize, const WORDS: usize>(
        &self,
        footprint: &Footprint,
        context: &mut Context,
        registers: &Registers,
        mask: LaneMask,
    ) -> Option<()> {
        let (start, mut words) = (footprint.start, [Row::default(); WORDS]);
        self.collect(registers, &mut words);
        match footprint.space {
            AddressSpace::Shared => {
                let memory = context.block.shared().get_mut(start as usize..)?.get_mut(..footprint.span())?;
                footprint.write(memory, &rows::interleave::<BYTES, WORDS>(&words), mask);
                self.report(context, Space::Shared, mask, footprint.addresses(start));
            }
            AddressSpace::Local => return self.store_local::<BYTES, WORDS>(footprint, context, &words, mask),
            AddressSpace::Global => {
                let (region, log) = (context.allocation(start)?, &mut context.outbox.log);
                let (filter, host_visible) = (Filter::of(&region), region.kind().is_host_visible());
                if !region.is_writable()
                    || !region.contains(start, footprint.span() as u64)
                    || log.may_have_updates(filter) && footprint.touches(mask, |at, bytes| log.has_updates(at, bytes))
                {
                    return None;
                }
                let bytes = rows::interleave::<BYTES, WORDS>(&words);
                if footprint.shape() == Shape::Consecutive
                    && mask == LaneMask::MAX
                    && start.is_multiple_of(LINE_BYTES as u64)
                    && BYTES >= 4
                {
                    for line in 0..WORDS {
                        let part = &bytes.as_flattened()[line * LINE_BYTES..][..LINE_BYTES];
                        log.write_in_line(start + (line * LINE_BYTES) as u64, part, filter, host_visible);
                    }
                } else if footprint.shape() == Shape::Consecutive {
                    for run in runs(mask.into()) {
                        log.write(start + (run.start * BYTES) as u64, bytes[run].as_flattened(), filter, host_visible);
                    }
                } else {
                    for lane in lanes(footprint.writers(mask)) {
                        log.write_in_line(start + footprint.offset(lane) as u64, &bytes[lane], filter, host_visible);
                    }
                }
                self.report(context, Space::Global, mask, footprint.addresses(region.timing_address(start)));
            }
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    fn load_local<const BYTES: usize, const WORDS: usize>(
        &self,
        footprint: &Footprint,
        context: &mut Context,
        registers: &mut Registers,
        mask: LaneMask,
    ) -> Option<()> {
        let (start, mut words) = (footprint.start as usize, [Row::default(); WORDS]);
        let stack = context.stack_to(start + footprint.span())?;
        if footprint.shape() == Shape::Same && BYTES >= 4 {
            words.copy_from_slice(&stack[start / 4..][..WORDS]);
        } else {
            for lane in lanes(mask) {
                let at = start + footprint.offset(lane);
                for (word, row) in words.iter_mut().zip(&stack[at / 4..][..WORDS]) {
                    word.0[lane] = row.0[lane] >> (at % 4 * 8) & u32::MAX >> (32 - BYTES.min(4) * 8);
                }
            }
        }
        self.deliver(registers, &words, mask);
        self.report_local(footprint, context, mask);
        Some(())
    }

    #[inline(always)]
    fn store_local<const BYTES: usize, const WORDS: usize>(
        &self,
        footprint: &Footprint,
        context: &mut Context,
        words: &[Row; WORDS],
        mask: LaneMask,
    ) -> Option<()> {
        let start = footprint.start as usize;
        let stack = context.stack_to(start + footprint.span())?;
        if footprint.shape() == Shape::Same && BYTES >= 4 {
            for (index, word) in words.iter().enumerate() {
                stack[start / 4 + index].merge(word, mask);
            }
        } else {
            for lane in lanes(mask) {
                let at = start + footprint.offset(lane);
                if BYTES < 4 {
                    write_column(stack, lane, at, &words[0].0[lane].to_le_bytes()[..BYTES.min(4)]);
                } else {
                    stack[at / 4..][..WORDS].iter_mut().zip(words).for_each(|(row, word)| row.0[lane] = word.0[lane]);
                }
            }
        }
        self.report_local(footprint, context, mask);
        Some(())
    }

    #[inline(always)]
    fn report_local(&self, footprint: &Footprint, context: &mut Context, mask: LaneMask) {
        if context.observer.is_none() {
            return;
        }
        let (start, bytes, base) = (footprint.start as u32, self.memory.lane_bytes(), context.local_base());
        if footprint.shape() == Shape::Same && bytes >= 4 {
            let first = base + u64::from(access::interleaved(start, 0, bytes));
            self.report(context, Space::Local, mask, Addresses::Consecutive(first));
        } else {
            let mut offsets = [0; WARP_SIZE];
            for (lane, offset) in offsets.iter_mut().enumerate() {
                *offset = access::interleaved(start + footprint.offset(lane) as u32, lane, bytes);
            }
            self.report(context, Space::Local, mask, Addresses::Offsets { base, offsets: &offsets });
        }
    }

    #[cold]
    fn by_lane(&self, context: &mut Context, registers: &mut Registers, mask: LaneMask) -> Result<(), Trap> {
        let (memory, bytes) = (&self.memory, self.memory.lane_bytes() as usize);
        let addresses = access::addresses(memory.space, self.address, memory.offset, registers);
        let log = &context.outbox.log;
        let follows_update =
            log.may_have_updates(Filter::ALL) && lanes(mask).any(|lane| log.has_updates(addresses[lane], bytes));
        if (follows_update || context.releases_to_host(memory)) && context.retry_after_commit() {
            return Ok(());
        }

        let (mut words, mut awaits) = ([Row::default(); REPLY_WORDS], false);
        if self.stores {
            self.collect(registers, &mut words[..bytes.div_ceil(4)]);
        }
        for lane in lanes(mask) {
            let (address, value) = (addresses[lane], &mut [0; REPLY_WORDS * 4][..bytes]);
            access::check_alignment(lane, address, bytes)?;
            if self.stores {
                read_column(&words, lane, 0, value);
                context.write(lane, memory.space, address, value)?;
            } else if let access::Target::Remote(rank, offset) = context.target(memory.space, address) {
                context.request(lane, Request::Remote { rank, offset, action: Remote::Read(bytes as u32) });
                awaits = true;
            } else {
                context.read(lane, memory.space, address, value)?;
                write_column(&mut words, lane, 0, value);
            }
        }
        if awaits {
            context.warp.replies().copy_from_slice(&words);
            context.pause(Pause::Reply(mask));
        } else if !self.stores {
            self.deliver(registers, &words, mask);
        }
        context.report_lanes(self.access, self.kind(), memory, mask, &addresses);
        Ok(())
    }
}

fn data_slots(ty: Type, elements: &[Slot], by_word: bool) -> [Slot; REPLY_WORDS] {
    let words = if by_word { ty.rows() } else { 1 };
    from_fn(|index| elements.get(index / words).map_or(Slot::SINK, |element| element.word(index % words)))
}

/// Spreads words from memory over the registers of their elements, extending each.
#[inline(always)]
pub fn unpack(ty: Type, elements: &[Slot], widened: u8, registers: &mut Registers, words: &[Row], mask: LaneMask) {
    for (element, &slot) in elements.iter().enumerate() {
        let offset = element * ty.bytes() as usize;
        if ty.rows() > 1 {
            (0..ty.rows()).for_each(|word| registers.set_row(slot.word(word), &words[offset / 4 + word], mask));
            continue;
        }
        let (word, unused) = (&words[offset / 4], 32 - ty.bits());
        let (mut low, mut high) = (Row::default(), Row::default());
        let (sign_bits, value_bits) = (u32::from(ty.is_signed()).wrapping_neg(), u32::MAX >> unused);
        for lane in 0..WARP_SIZE {
            let top = word.0[lane] << (unused - offset as u32 % 4 * 8);
            high.0[lane] = (top as i32 >> 31) as u32 & sign_bits;
            low.0[lane] = top >> unused | high.0[lane] & !value_bits;
        }
        registers.set_row(slot, &low, mask);
        if widened >> element & 1 != 0 {
            registers.set_row(slot.word(1), &high, mask);
        }
    }
}

/// Joins elements of less than a word into the words that memory holds. `words` starts as zeros.
#[inline(always)]
fn pack(ty: Type, elements: &[Slot], registers: &Registers, words: &mut [Row]) {
    for (offset, &slot) in (0..).step_by(ty.bytes() as usize).zip(elements) {
        let (word, element) = (&mut words[offset / 4], registers.row(slot));
        for lane in 0..WARP_SIZE {
            word.0[lane] |= (element.0[lane] & ty.mask() as u32) << (offset % 4 * 8);
        }
    }
}
