//! `ldmatrix`, `stmatrix` and `movmatrix`. A register holds an 8 × 8 matrix of 16-bit elements, a row in four lanes.

use super::element::{destinations, no_such_form, sources, space_of};
use crate::Result;
use crate::exec::{FaultKind, Trap, WarpView, window};
use crate::ir::{AddressSpace, Effects, Extension};
use crate::isa::{LANES, Row, SimdLevel};
use crate::lower::{Builder, exactly};
use crate::machine::{Access, AccessKind, Addresses, CacheHint, MachineOp, MachineReg, Space, Unit};
use crate::syntax::Type;
use crate::syntax::ast::Instruction;

pub(super) const ROW_BYTES: usize = 16;

pub(super) fn lower<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    if !instruction.has("m8n8") || !instruction.has("b16") {
        return Err(no_such_form(instruction));
    }
    let [first, second] = exactly(&instruction.operands)?;
    if instruction.opcode == "movmatrix" {
        let (source, destination) = (builder.source(second, Type::B32)?, builder.destination(first, Type::B32)?);
        builder.extension(Transpose, [destination], [source]);
        return Ok(());
    }
    let count = [("x1", 1), ("x2", 2), ("x4", 4)].into_iter().find(|(name, _)| instruction.has(name));
    let (_, count) = count.ok_or_else(|| no_such_form(instruction))?;
    let space = space_of(instruction);
    let is_generic = space == AddressSpace::Generic;
    let is_store = instruction.opcode == "stmatrix";
    let (address, offset) = builder.address(if is_store { first } else { second }, space)?;
    let transfer = MatrixTransfer { is_store, count, transposed: instruction.has("trans"), is_generic, offset };
    if is_store {
        let matrices = sources(builder, second, Type::B32, count)?;
        builder.extension(transfer, [], [address].into_iter().chain(matrices));
    } else {
        let matrices = destinations(builder, first, Type::B32, count)?;
        builder.extension(transfer, matrices, [address]);
    }
    Ok(())
}

#[inline(always)]
pub(super) fn transpose(matrix: &Row) -> Row {
    let elements: &[u16; 64] = bytemuck::cast_ref(matrix);
    let mut transposed = [0u16; 64];
    for (index, element) in transposed.iter_mut().enumerate() {
        *element = elements[index % 8 * 8 + index / 8];
    }
    bytemuck::cast(transposed)
}

/// `movmatrix`
#[derive(Debug)]
pub(super) struct Transpose;

impl Extension for Transpose {
    fn effects(&self) -> Effects {
        Effects { convergent: true, ..Effects::NONE }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        vec![MachineOp::new("MOVM", Unit::Shuffle, writes.iter().copied(), reads[0])]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        warp.set(0, &transpose(warp.source(0)));
        Ok(())
    }
}

/// Moves `count` matrices between registers and shared memory. Its first source has a row's address in each lane.
#[derive(Debug)]
pub(super) struct MatrixTransfer {
    pub is_store: bool,
    pub count: usize,
    pub transposed: bool,
    pub is_generic: bool,
    pub offset: i32,
}

impl MatrixTransfer {
    #[inline(always)]
    fn transfer(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        let mut addresses = warp.source(0).0;
        addresses.iter_mut().for_each(|address| *address = address.wrapping_add_signed(self.offset));
        self.check(warp, &addresses)?;
        if self.is_store {
            self.store(warp, &addresses)
        } else {
            self.load(warp, &addresses)
        }
        warp.report(Access {
            op: 0,
            kind: if self.is_store { AccessKind::Store } else { AccessKind::Load },
            space: Space::Shared,
            hint: CacheHint::All,
            lanes: u32::MAX >> (32 - 8 * self.count),
            lane_bytes: ROW_BYTES as u32,
            addresses: Addresses::Offsets { base: 0, offsets: &addresses },
        });
        Ok(())
    }

    #[inline(always)]
    fn oriented(&self, matrix: &Row) -> Row {
        if self.transposed { transpose(matrix) } else { *matrix }
    }

    #[inline(always)]
    fn load(&self, warp: &mut WarpView<'_, '_>, addresses: &[u32; LANES]) {
        // The host is slow to read a vector that it has just stored in pieces, so all are stored first.
        let (mut matrices, shared) = ([Row::default(); 4], warp.shared());
        let rows = bytemuck::cast_mut::<_, [[u8; ROW_BYTES]; LANES]>(&mut matrices);
        for (row, &address) in rows.iter_mut().zip(&addresses[..8 * self.count]) {
            row.copy_from_slice(&shared[address as usize..][..ROW_BYTES]);
        }
        for (index, matrix) in matrices[..self.count].iter().enumerate() {
            warp.set(index, &self.oriented(matrix));
        }
    }

    #[inline(always)]
    fn store(&self, warp: &mut WarpView<'_, '_>, addresses: &[u32; LANES]) {
        for (index, addresses) in addresses.as_chunks::<8>().0[..self.count].iter().enumerate() {
            let (matrix, shared) = (self.oriented(warp.source(1 + index)), warp.shared());
            for (row, &address) in bytemuck::cast_ref::<_, [[u8; ROW_BYTES]; 8]>(&matrix).iter().zip(addresses) {
                shared[address as usize..][..ROW_BYTES].copy_from_slice(row);
            }
        }
    }

    /// Checks the shared address of each row.
    #[inline(always)]
    fn check(&self, warp: &mut WarpView<'_, '_>, addresses: &[u32; LANES]) -> Result<(), Trap> {
        let (used, size) = (&addresses[..8 * self.count], warp.shared().len());
        let is_outside = |&lane: &usize| window::space_of(warp.source_u64(0, lane)) != AddressSpace::Shared;
        if let Some(lane) = (0..if self.is_generic { used.len() } else { 0 }).find(is_outside) {
            return Err(Trap::new(FaultKind::InvalidAddressSpace, lane, "a matrix row is not in shared memory"));
        }
        let (last, bits) = used.iter().fold((0, 0), |(last, bits), &address| (address.max(last), bits | address));
        if last as usize + ROW_BYTES > size || !(bits as usize).is_multiple_of(ROW_BYTES) {
            used.iter().enumerate().try_for_each(|(lane, &address)| check_row(lane, address as usize, size))?;
        }
        Ok(())
    }
}

/// Checks the address of a matrix row in `size` bytes of shared memory.
pub(super) fn check_row(lane: usize, address: usize, size: usize) -> Result<(), Trap> {
    let (kind, problem) = match address {
        _ if address + ROW_BYTES > size => (FaultKind::IllegalAddress, "is outside the block's shared memory"),
        _ if !address.is_multiple_of(ROW_BYTES) => (FaultKind::MisalignedAddress, "is not aligned to 16 bytes"),
        _ => return Ok(()),
    };
    Err(Trap::new(kind, lane, format!("the matrix row at shared address {address:#x} {problem}")))
}

impl Extension for MatrixTransfer {
    fn effects(&self) -> Effects {
        Effects { reads: !self.is_store, writes: self.is_store, convergent: true, ordered: false }
    }

    fn expand(&self, writes: &[MachineReg], reads: &[Option<MachineReg>]) -> Vec<MachineOp> {
        let mnemonic = if self.is_store { "STSM" } else { "LDSM" };
        vec![MachineOp::new(mnemonic, Unit::Memory, writes.iter().copied(), reads.iter().flatten().copied())]
    }

    fn execute(&self, warp: &mut WarpView<'_, '_>) -> Result<(), Trap> {
        SimdLevel::best().run(
            #[inline(always)]
            || self.transfer(warp),
        )
    }
}
