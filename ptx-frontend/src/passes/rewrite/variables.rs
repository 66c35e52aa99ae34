//! Leaves variables in copies alone: a block copies one before it first reads it, computes on values, and copies the
//! result back at its end. That gives most of what SSA form does, and [`super::coalesce`] undoes it.

use rustc_hash::FxHashMap;

use crate::ir::liveness::Liveness;
use crate::ir::{BlockId, Function, Inst, Operand, Reg};
use crate::passes::analysis::Values;

pub fn split(function: &mut Function) {
    free_entry(function);
    let liveness = Liveness::of(function);
    define_undefined(function, liveness.live_in(BlockId::ENTRY));
    let values = Values::of(function);
    for index in 0..function.blocks.len() {
        let insts = std::mem::take(&mut function.blocks[index].insts);
        let output = Vec::with_capacity(insts.len());
        let mut splitter =
            Splitter { function, values: &values, current: FxHashMap::default(), written: Vec::new(), output };
        insts.into_iter().for_each(|inst| splitter.rewrite(inst, liveness.live_out(BlockId(index as u32))));
        function.blocks[index].insts = splitter.output;
    }
}

/// Makes sure that the entry block is in no loop.
fn free_entry(function: &mut Function) {
    if !function.blocks.iter().any(|block| block.successors().contains(&BlockId::ENTRY)) {
        return;
    }
    let moved = function.new_block();
    function.blocks.swap(BlockId::ENTRY.index(), moved.index());
    let terminators = function.blocks.iter_mut().filter_map(|block| block.insts.last_mut());
    let targets = terminators.flat_map(|last| last.opcode.targets_mut());
    targets.filter(|target| **target == BlockId::ENTRY).for_each(|target| *target = moved);
    let line = function.blocks[moved.index()].insts[0].line;
    function.blocks[BlockId::ENTRY.index()].insts.push(Inst::jump(moved, line));
}

/// Zeroes the registers that may be read before they are written, so that none of them passes for a value.
fn define_undefined(function: &mut Function, live: &[Reg]) {
    let line = function.blocks[BlockId::ENTRY.index()].insts[0].line;
    let undefined = live.iter().filter(|reg| !function.parameters.contains(reg));
    let zeroes: Vec<Inst> = undefined.map(|&reg| function.clear(reg, line)).collect();
    function.blocks[BlockId::ENTRY.index()].insts.splice(..0, zeroes);
}

struct Splitter<'a> {
    function: &'a mut Function,
    values: &'a Values,
    /// The value that each variable has at this point of the block.
    current: FxHashMap<Reg, Reg>,
    written: Vec<Reg>,
    output: Vec<Inst>,
}

impl Splitter<'_> {
    fn rewrite(&mut self, mut inst: Inst, live_out: &[Reg]) {
        let line = inst.line;
        inst.uses_mut().for_each(|reg| *reg = self.read(*reg, line));
        if inst.opcode.is_terminator() {
            self.write_back(live_out, line);
        }
        let variables = inst.dsts.clone();
        for reg in inst.dsts.iter_mut().filter(|reg| !self.values.is_value(**reg)) {
            self.written.push(*reg);
            *reg = if inst.guard.is_some() {
                let before = self.read(*reg, line);
                self.copy_of(before, line)
            } else {
                self.function.new_register(self.function.register_type(*reg))
            };
        }
        let (results, is_guarded) = (inst.dsts.clone(), inst.guard.is_some());
        self.output.push(inst);
        for (variable, result) in variables.into_iter().zip(results).filter(|(variable, result)| variable != result) {
            let value = if is_guarded { self.copy_of(result, line) } else { result };
            self.current.insert(variable, value);
        }
    }

    fn read(&mut self, reg: Reg, line: u32) -> Reg {
        if self.values.is_value(reg) {
            return reg;
        }
        let value = self.current.get(&reg).copied().unwrap_or_else(|| self.copy_of(reg, line));
        self.current.insert(reg, value);
        value
    }

    fn copy_of(&mut self, reg: Reg, line: u32) -> Reg {
        let copy = self.function.new_register(self.function.register_type(reg));
        self.output.push(self.function.copy(copy, reg.into(), line));
        copy
    }

    fn write_back(&mut self, live_out: &[Reg], line: u32) {
        self.written.sort_unstable();
        self.written.dedup();
        for variable in self.written.iter().filter(|variable| live_out.binary_search(variable).is_ok()) {
            self.output.push(self.function.copy(*variable, Operand::Reg(self.current[variable]), line));
        }
    }
}
