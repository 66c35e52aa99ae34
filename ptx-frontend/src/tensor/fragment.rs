//! `wmma.load` and `wmma.store`, which become the address arithmetic and plain accesses that ptxas makes of them.
//!
//! PTX leaves the layout of a fragment open. These are the H100's, which are those of `mma`.

use std::collections::BTreeMap;

use super::element::{Element, Shape, destinations, lane, no_such_form, sources, space_of};
use super::matrix_move::{MatrixTransfer, Transpose};
use super::mma::is_row_major;
use crate::ir::{AddressSpace, MemoryOp, Opcode, Operand, Reg};
use crate::isa::Op;
use crate::lower::Builder;
use crate::syntax::Type;
use crate::syntax::ast::Instruction;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Matrix {
    A,
    B,
    Sums,
}

/// A matrix as tiles of 8 lines. Lane `4 g + t` holds run `t` of line `g` of each tile.
pub(super) struct Fragment {
    element: Element,
    /// The elements in a run.
    run: u32,
    /// For each tile, its first line and its first element along the line.
    tiles: Vec<[u32; 2]>,
    /// Whether the lines are the matrix's rows.
    lines_are_rows: bool,
    /// The number of lines, and their length.
    size: [u32; 2],
    /// Factors of type `f16` repeat their registers until there are eight.
    repeats: bool,
}

impl Fragment {
    pub fn of(matrix: Matrix, shape: Shape, element: Element) -> Option<Fragment> {
        use Element::*;
        let (factors, sums): (&[Element], &[Element]) = match (shape.m, shape.n, shape.k) {
            (16, 16, 16) | (32, 8, 16) | (8, 32, 16) => (&[F16, Bf16, S8, U8], &[F16, F32, S32]),
            (16, 16, 8) => (&[Tf32], &[F32]),
            (8, 8, 4) => (&[F64], &[F64]),
            (8, 8, 32) => (&[S4, U4], &[S32]),
            (8, 8, 128) => (&[B1], &[S32]),
            _ => return None,
        };
        let is_wide = shape.n == 32;
        let (allowed, size, lines_are_rows, run) = match matrix {
            Matrix::A => (factors, [shape.m, shape.k], true, (32 / element.bits()).max(1)),
            Matrix::B => (factors, [shape.n, shape.k], false, (32 / element.bits()).max(1)),
            Matrix::Sums => (sums, if is_wide { [shape.n, shape.m] } else { [shape.m, shape.n] }, !is_wide, 2),
        };
        // Tiles come in the order of `mma`'s registers: its B has 8 lines, and its other operands 16.
        let group = if matrix == Matrix::B && !is_wide { 8 } else { size[0].min(16) };
        let mut tiles = Vec::new();
        for first in (0..size[0]).step_by(group as usize) {
            for start in (0..size[1]).step_by(4 * run as usize) {
                tiles.extend((first..first + group).step_by(8).map(|line| [line, start]));
            }
        }
        let repeats = element == F16 && matrix != Matrix::Sums;
        allowed.contains(&element).then_some(Fragment { element, run, tiles, lines_are_rows, size, repeats })
    }

    pub fn registers(&self) -> usize {
        if self.repeats { 8 } else { self.distinct_registers() }
    }

    fn distinct_registers(&self) -> usize {
        self.element.registers(self.size[0] * self.size[1])
    }

    fn bytes(&self, elements: u32) -> u32 {
        elements * self.element.bits() / 8
    }
}

pub(super) fn lower_transfer<'a>(builder: &mut Builder<'a>, instruction: &Instruction<'a>) -> Result<()> {
    let is_store = instruction.has("store");
    let matrix = match instruction.modifiers[..] {
        ["load", "a", ..] => Matrix::A,
        ["load", "b", ..] => Matrix::B,
        ["load", "c", ..] | ["store", "d", ..] => Matrix::Sums,
        _ => return Err(no_such_form(instruction)),
    };
    let (shape, layout) = (Shape::of(instruction)?, instruction.modifiers.iter().find_map(|name| is_row_major(name)));
    let fragment = Element::all_of(instruction).first().and_then(|&element| Fragment::of(matrix, shape, element));
    let (fragment, row_major) = fragment.zip(layout).ok_or_else(|| no_such_form(instruction))?;
    let along_lines = row_major == fragment.lines_are_rows;
    if !along_lines && fragment.element.bits() < 8 {
        return Err(no_such_form(instruction));
    }
    let (first, second, stride) = match &instruction.operands[..] {
        [first, second] => (first, second, Operand::word(fragment.size[usize::from(along_lines)])),
        [first, second, stride] => (first, second, builder.source(stride, Type::U32)?),
        _ => return Err(Error::invalid("`wmma` moves a fragment with two operands, and a stride as a third")),
    };
    let space = space_of(instruction);
    let (base, offset) = builder.address(if is_store { first } else { second }, space)?;
    let pitch = match fragment.element.bits() {
        bits @ 8.. => builder.value(Op::Shl, Type::B32, &[stride, Operand::word((bits / 8).ilog2())]),
        bits => builder.value(Op::Shr, Type::U32, &[stride, Operand::word((8 / bits).ilog2())]),
    };
    let (ty, count) = (fragment.element.register(), fragment.registers());
    let mut transfer = Transfer { builder, fragment: &fragment, along_lines, space, base, offset, pitch };
    if is_store {
        let values = sources(transfer.builder, second, ty, count)?;
        transfer.store(&values);
    } else {
        let dsts = destinations(transfer.builder, first, ty, count)?;
        let values = if space == AddressSpace::Shared && matrix != Matrix::Sums && fragment.element.bits() == 16 {
            transfer.load_matrices()
        } else {
            transfer.load()
        };
        for (dst, &value) in dsts.into_iter().zip(values.iter().cycle()) {
            builder.compute(Op::Mov, ty, dst, &[value]);
        }
    }
    Ok(())
}

/// One fragment on its way to or from memory.
struct Transfer<'t, 'a> {
    builder: &'t mut Builder<'a>,
    fragment: &'t Fragment,
    /// Whether memory is contiguous along the fragment's lines.
    along_lines: bool,
    space: AddressSpace,
    base: Operand,
    offset: i32,
    /// The bytes from one row of memory to the next.
    pitch: Operand,
}

impl Transfer<'_, '_> {
    fn load(&mut self) -> Vec<Operand> {
        let mut values = Vec::new();
        for (address, access) in self.accesses() {
            let ty = self.fragment.element.register();
            let dsts: Vec<Reg> = (0..access.vector).map(|_| self.builder.temporary(ty)).collect();
            self.builder.emit(Opcode::Load(access), dsts.clone(), [address]);
            values.extend(dsts.into_iter().map(Operand::Reg));
        }
        match self.fragment.element.bits() {
            16 if !self.along_lines => values.into_iter().map(|value| self.transposed(value)).collect(),
            8 if !self.along_lines => values.chunks(4).map(|bytes| self.packed(bytes)).collect(),
            _ => values,
        }
    }

    fn store(&mut self, values: &[Operand]) {
        let mut values = values.to_vec();
        if self.fragment.element.bits() == 16 && !self.along_lines {
            values = values.into_iter().map(|value| self.transposed(value)).collect();
        }
        let mut values = values.into_iter();
        for (address, access) in self.accesses() {
            let srcs = [address].into_iter().chain(values.by_ref().take(access.vector.into()));
            self.builder.emit(Opcode::Store(access), [], srcs);
        }
    }

    /// The accesses that move the fragment, in the order of its registers. A tile of 16-bit elements always moves
    /// by memory's rows, to be transposed in registers if need be. Other elements that lie across move one by one.
    fn accesses(&mut self) -> Vec<(Operand, MemoryOp)> {
        let Fragment { element, run, .. } = *self.fragment;
        let in_runs = self.along_lines || element.bits() == 16;
        let lane = lane(self.builder);
        let (line, place) = (self.with_constant(Op::Shr, lane, 2), self.with_constant(Op::And, lane, 3));
        let (row, column) = if in_runs { (line, place) } else { (self.with_constant(Op::Mul, place, run), line) };
        let origin = self.address(row, column, self.fragment.bytes(if in_runs { run } else { 1 }));
        let ty = if in_runs || element.bits() >= 32 { element.register() } else { Type::U8 };
        let vector = if in_runs { (self.fragment.bytes(run) / ty.bytes()) as u8 } else { 1 };

        let mut rows = BTreeMap::from([(0, origin)]);
        let mut accesses = Vec::new();
        for [row, column] in self.tiles_in_memory() {
            for row in row..row + if in_runs { 1 } else { run } {
                let address = *rows.entry(row).or_insert_with(|| self.advance(origin, self.pitch, row));
                let offset = self.offset.wrapping_add_unsigned(self.fragment.bytes(column));
                accesses.push((address, MemoryOp { vector, offset, ..MemoryOp::new(self.space, ty) }));
            }
        }
        accesses
    }

    /// Loads 16-bit factors from shared memory with `ldmatrix`, whose lanes each name a row of one of four tiles.
    fn load_matrices(&mut self) -> Vec<Operand> {
        let tiles = self.tiles_in_memory();
        let (count, lane) = (tiles.len().min(4), lane(self.builder));
        let mut place = [self.with_constant(Op::And, lane, 7), Operand::word(0)];
        for tile in (1..count).filter(|tile| tile.is_power_of_two()) {
            let axis = usize::from(tiles[tile][0] == 0);
            let shifted = self.with_constant(Op::Shr, lane, tile.ilog2());
            let eight = self.with_constant(Op::And, shifted, 8);
            place[axis] = self.builder.value(Op::Add, Type::U32, &[place[axis], eight]);
        }
        let origin = self.address(place[0], place[1], 2);
        let mut values = Vec::new();
        for &[row, column] in tiles.iter().step_by(count) {
            let address = if row == 0 { origin } else { self.advance(origin, self.pitch, row) };
            let (transposed, offset) = (!self.along_lines, self.offset.wrapping_add_unsigned(2 * column));
            let dsts: Vec<Reg> = (0..count).map(|_| self.builder.temporary(Type::B32)).collect();
            let load = MatrixTransfer { is_store: false, count, transposed, is_generic: false, offset };
            self.builder.extension(load, dsts.clone(), [address]);
            values.extend(dsts.into_iter().map(Operand::Reg));
        }
        values
    }

    /// The row and column of memory at which each tile starts.
    fn tiles_in_memory(&self) -> Vec<[u32; 2]> {
        self.fragment
            .tiles
            .iter()
            .map(|&[line, start]| if self.along_lines { [line, start] } else { [start, line] })
            .collect()
    }

    fn with_constant(&mut self, op: Op, value: Operand, constant: u32) -> Operand {
        self.builder.value(op, if op == Op::And { Type::B32 } else { Type::U32 }, &[value, Operand::word(constant)])
    }

    fn address(&mut self, row: Operand, column: Operand, column_bytes: u32) -> Operand {
        let within_row = self.with_constant(Op::Mul, column, column_bytes);
        let bytes = self.builder.value(Op::Mad, Type::U32, &[row, self.pitch, within_row]);
        self.advance(self.base, bytes, 1)
    }

    fn advance(&mut self, address: Operand, bytes: Operand, times: u32) -> Operand {
        let op = if self.space.is_wide() { Op::MadWide } else { Op::Mad };
        self.builder.value(op, Type::U32, &[bytes, Operand::word(times), address])
    }

    fn transposed(&mut self, tile: Operand) -> Operand {
        let result = self.builder.temporary(Type::B32);
        self.builder.extension(Transpose, [result], [tile]);
        result.into()
    }

    fn packed(&mut self, bytes: &[Operand]) -> Operand {
        let shift_in = |word, &byte| self.builder.value(Op::Mad, Type::U32, &[word, Operand::word(256), byte]);
        bytes[..3].iter().rev().fold(bytes[3], shift_in)
    }
}
