//! Turns laid-out IR into the operations that the executor runs, and those that timing replays.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::allocate::allocate;
use super::layout;
use super::unit::Unit;
use crate::exec::code::{Action, Call, Detour, Executable, Locations, Note, Op, Operands, Pc, Routine};
use crate::exec::transfer::{Atomic, Transfer};
use crate::ir::{BlockId, Callee, Extension, Function, Guard, Inst, Opcode, Operand, Order, Uniform};
use crate::isa::{self, Operation, Pool, Slot};
use crate::link::FunctionId;
use crate::machine::{self, Flow, MachineCode, MachineOp, MachineReg, OpIndex};
use crate::syntax::Type;
use crate::{Resources, Result, passes};

pub(super) struct Emitter<'u> {
    unit: &'u Unit,
    ops: Vec<Op>,
    notes: Vec<Note>,
    /// Those of the first 64 rows that each operation touches.
    touched: Vec<u64>,
    machine: Vec<MachineOp>,
    /// The routines of the detours, which follow all other machine operations.
    detours: Vec<MachineOp>,
    /// The values that the functions so far have numbered.
    machine_registers: u32,
    routines: Vec<Routine>,
    pool: Pool,
    uniforms: FxHashMap<Uniform, Slot>,
    /// The slot of each register of the current function.
    slots: Vec<Slot>,
}

impl<'u> Emitter<'u> {
    pub fn new(unit: &'u Unit) -> Self {
        Self {
            unit,
            ops: Vec::new(),
            notes: Vec::new(),
            touched: Vec::new(),
            machine: Vec::new(),
            detours: Vec::new(),
            machine_registers: 0,
            routines: Vec::new(),
            pool: Pool::default(),
            uniforms: FxHashMap::default(),
            slots: Vec::new(),
        }
    }

    pub fn routine(&mut self, id: FunctionId, mut function: Function, locations: Locations) -> Result<()> {
        let order = layout::order(&function);
        let allocation = allocate(&function, &order)?;
        self.slots = allocation.slots;
        let (entry, first_machine) = (self.ops.len(), self.machine.len());
        self.routines.push(Routine {
            function: id,
            entry: entry as Pc,
            rows: allocation.rows,
            kept_rows: allocation.kept_rows,
            predicates: allocation.predicates,
            frame_bytes: function.frame_bytes,
            parameters: function.parameters.iter().map(|reg| self.slots[reg.index()]).collect(),
            locations,
        });

        let mut starts = vec![0; function.blocks.len()];
        for (place, &block) in order.iter().enumerate() {
            starts[block.index()] = self.ops.len() as Pc;
            for inst in std::mem::take(&mut function.blocks[block.index()].insts) {
                self.instruction(&function, inst, order.get(place + 1).copied())?;
            }
        }
        self.link(entry, &starts);

        let base = self.machine_registers;
        for op in &mut self.machine[first_machine..] {
            for value in op.writes.iter_mut().chain(&mut op.reads) {
                value.0 += base;
                self.machine_registers = self.machine_registers.max(value.0 + 1);
            }
        }
        Ok(())
    }

    pub fn finish(mut self, resources: Resources) -> Executable {
        // Never run: it marks where the last operation's machine operations end.
        self.push(Action::Exit, Slot::TRUE, false, Vec::new(), 0);
        let detour_ops = self.place_detours();
        let mut uniforms: Vec<_> = self.uniforms.into_iter().collect();
        uniforms.sort_by_key(|(_, slot)| slot.index());
        Executable {
            rows_ahead: rows_ahead(&self.ops, self.touched),
            ops: self.ops,
            notes: self.notes,
            routines: self.routines,
            routine_indices: self.unit.indices.clone(),
            machine: Arc::new(MachineCode { ops: self.machine, detour_ops }),
            pool: self.pool,
            uniforms,
            dynamic_shared_alignment: self.unit.dynamic_shared_alignment,
            frame_alignment: self.unit.frame_alignment,
            joins_streams: self.unit.joins_streams,
            unsupported: self.unit.unsupported.clone(),
            resources,
        }
    }

    /// Returns how many operations they have.
    fn place_detours(&mut self) -> u32 {
        let first = self.machine.len() as OpIndex;
        for op in &mut self.ops {
            if let Action::Detour(detour) = &mut op.action {
                detour.ops = detour.ops.start + first..detour.ops.end + first;
            }
        }
        let values = self.detours.iter_mut().flat_map(|op| op.writes.iter_mut().chain(&mut op.reads));
        values.for_each(|value| value.0 += self.machine_registers);
        self.machine.append(&mut self.detours);
        self.machine.len() as OpIndex - first
    }

    /// Has the lanes whose `result` is unusual run `routine`.
    fn detour(&mut self, routine: Vec<MachineOp>, ty: Type, result: Slot, guard: Slot, line: u32) {
        let (word, exponent) = if ty == Type::F64 { (result.word(1), 0x7ff0_0000) } else { (result, 0x7f80_0000) };
        let first = self.detours.len() as OpIndex;
        self.detours.extend(routine.into_iter().map(|op| MachineOp { line, ..op }));
        let detour = Detour { word, exponent, ops: first..self.detours.len() as OpIndex };
        self.push(Action::Detour(detour), guard, false, Vec::new(), line);
    }

    /// Replaces block numbers with addresses, and tells the machine operations where control goes.
    fn link(&mut self, entry: usize, starts: &[Pc]) {
        let machine_index = |ops: &[Op], pc: usize, end: usize| ops.get(pc).map_or(end as OpIndex, |op| op.machine);
        for pc in entry..self.ops.len() {
            let always = self.ops[pc].guard == Slot::TRUE;
            let flow = match &mut self.ops[pc].action {
                Action::Branch(target) => {
                    *target = starts[*target as usize];
                    let target = *target as usize;
                    let target = machine_index(&self.ops, target, self.machine.len());
                    if always { Flow::Jump(target) } else { Flow::Branch(target) }
                }
                Action::Switch(_, targets) => {
                    targets.iter_mut().for_each(|target| *target = starts[*target as usize]);
                    Flow::Indirect
                }
                Action::Call(_) | Action::Return(_) => Flow::Indirect,
                Action::Exit if always => Flow::End,
                _ => continue,
            };
            let range = self.ops[pc].machine as usize..machine_index(&self.ops, pc + 1, self.machine.len()) as usize;
            self.machine[range].last_mut().into_iter().for_each(|last| last.flow = flow);
        }
    }

    fn push(&mut self, action: Action, guard: Slot, ordered: bool, machine: Vec<MachineOp>, line: u32) {
        self.ops.push(Op { action, guard, ordered, machine: self.machine.len() as OpIndex });
        self.touched.push(0);
        self.notes.push(Note { line, results: SmallVec::new() });
        self.machine.extend(machine.into_iter().map(|op| MachineOp { line, ..op }));
    }

    /// Branches, which every loop has, always take an issue slot.
    fn branch(&mut self, target: BlockId, guard: Slot, mut machine: Vec<MachineOp>, line: u32) {
        if machine.is_empty() {
            machine.push(MachineOp::new("BRA", machine::Unit::Branch, [], []));
        }
        self.push(Action::Branch(target.0), guard, false, machine, line);
    }

    fn slot(&mut self, operand: Operand) -> Result<Slot> {
        match operand {
            Operand::Reg(reg) => Ok(self.slots[reg.index()]),
            Operand::Imm(ty, bits) => self.pool.constant(ty, bits),
            Operand::Uniform(uniform) => match self.uniforms.get(&uniform) {
                Some(&slot) => Ok(slot),
                None => self.pool.reserve(Type::B64).inspect(|&slot| _ = self.uniforms.insert(uniform, slot)),
            },
        }
    }

    fn instruction(&mut self, function: &Function, inst: Inst, next: Option<BlockId>) -> Result<()> {
        let Inst { opcode, guard, dsts: registers, srcs, line, machine } = inst;
        let guard = guard.map_or(Slot::TRUE, |Guard { predicate, negated }| {
            if negated { self.slots[predicate.index()].negated() } else { self.slots[predicate.index()] }
        });
        let touched = (srcs.iter().filter_map(|source| source.reg()).chain(registers.iter().copied()))
            .map(|reg| {
                ((1u64 << function.register_type(reg).rows()) - 1).unbounded_shl(self.slots[reg.index()].index() as u32)
            })
            .fold(0, |all, rows| all | rows);
        let srcs = srcs.iter().map(|&source| self.slot(source)).collect::<Result<Box<[_]>>>()?;
        let dsts: Box<[_]> = registers.iter().map(|reg| self.slots[reg.index()]).collect();
        let access = machine.iter().position(|op| op.unit == machine::Unit::Memory);
        let access = access.map(|index| (self.machine.len() + index) as OpIndex);
        let is_access =
            matches!(opcode, Opcode::Load(_) | Opcode::Store(_) | Opcode::Special(_) | Opcode::Extension(_));
        let mut ordered = is_access && opcode.effects().ordered;
        let has_slow_path = machine.iter().any(|op| op.unit == machine::Unit::Branch);
        let detour = match opcode {
            Opcode::Compute(form) if has_slow_path && dsts[0] != Slot::SINK => {
                passes::detour(form).map(|routine| (routine, form.ty, dsts[0]))
            }
            _ => None,
        };
        let action = match opcode {
            Opcode::Compute(form)
                if form.op == isa::Op::Mov && form.is_plain() && dsts == srcs && machine.is_empty() =>
            {
                return Ok(());
            }
            Opcode::Compute(form) => Action::Compute(Operation::new(form, &dsts, &srcs)),
            Opcode::Load(memory) => {
                let widths = registers.iter().map(|&reg| function.register_type(reg).rows());
                Action::Transfer(Transfer::load(memory, srcs[0], &dsts, widths, access))
            }
            Opcode::Store(memory) => Action::Transfer(Transfer::store(memory, srcs[0], &srcs[1..], access)),
            Opcode::Atomic(memory, op) => {
                ordered = !dsts.is_empty() || memory.order != Order::Relaxed;
                Action::Atomic(Box::new(Atomic { memory, op, access, operands: Operands { dsts, srcs } }))
            }
            Opcode::Special(special) => Action::Special(special, dsts[0]),
            Opcode::Collective(collective) => Action::Collective(collective, Box::new(Operands { dsts, srcs })),
            Opcode::Barrier(op) => Action::Barrier(op, Box::new(Operands { dsts, srcs })),
            Opcode::Extension(extension) => {
                let first = self.machine.len() + foreign_ops(&*extension, dsts.len(), srcs.len(), &machine);
                Action::Extension(extension.effects(), extension, Box::new(Operands { dsts, srcs }), first as OpIndex)
            }
            Opcode::Call(callee) => {
                let routine = if let Callee::Direct(id) = callee { Some(self.unit.indices[&id]) } else { None };
                Action::Call(Box::new(Call { routine, operands: Operands { dsts, srcs } }))
            }
            Opcode::Jump(target) if Some(target) == next => return Ok(()),
            Opcode::Jump(target) => {
                self.branch(target, Slot::TRUE, machine, line);
                return Ok(());
            }
            Opcode::Branch([taken, other]) => {
                let (taken, other, guard) =
                    if Some(taken) == next { (other, taken, guard.negated()) } else { (taken, other, guard) };
                self.branch(taken, guard, machine, line);
                if Some(other) != next {
                    self.branch(other, Slot::TRUE, Vec::new(), line);
                }
                return Ok(());
            }
            Opcode::Switch(targets) => Action::Switch(srcs[0], targets.iter().map(|target| target.0).collect()),
            Opcode::Return => Action::Return(srcs),
            Opcode::Exit | Opcode::ExitIf => Action::Exit,
        };
        self.push(action, guard, ordered, machine, line);
        self.touched[self.ops.len() - 1] = touched;
        let results = registers.iter().map(|&reg| (self.slots[reg.index()], function.register_type(reg).rows() as u8));
        self.notes
            .last_mut()
            .into_iter()
            .for_each(|note| note.results.extend(results.clone().filter(|result| result.0 != Slot::SINK)));
        if let Some((routine, ty, result)) = detour {
            self.detour(routine, ty, result, guard, line);
        }
        Ok(())
    }
}

/// How many of an extension's machine operations the passes have put before its own, such as loads of constants.
fn foreign_ops(extension: &dyn Extension, dsts: usize, srcs: usize, machine: &[MachineOp]) -> usize {
    let own = extension.expand(&vec![MachineReg(0); dsts], &vec![Some(MachineReg(0)); srcs]);
    let Some(access) = own.iter().position(|op| op.unit == machine::Unit::Memory) else { return 0 };
    let is_same = |op: &MachineOp| (op.unit, op.mnemonic) == (own[access].unit, own[access].mnemonic);
    machine.iter().position(is_same).unwrap_or(0).saturating_sub(access)
}

/// Adds to each operation's rows those of the operations that can follow it in one run.
fn rows_ahead(ops: &[Op], mut rows: Vec<u64>) -> Vec<u64> {
    let ends_run = |op: &Op| op.ordered || matches!(op.action, Action::Barrier(..));
    // The second pass carries the rows of a loop's start around its back edge.
    for pc in (0..ops.len() - 1).rev().cycle().take(2 * (ops.len() - 1)) {
        let (falls, target) = match ops[pc].action {
            Action::Branch(target) => (ops[pc].guard != Slot::TRUE, Some(target as usize)),
            Action::Exit | Action::Return(_) => (ops[pc].guard != Slot::TRUE, None),
            _ => (true, None),
        };
        for next in target.into_iter().chain(falls.then_some(pc + 1)).filter(|&next| !ends_run(&ops[next])) {
            rows[pc] |= rows[next];
        }
    }
    rows
}
