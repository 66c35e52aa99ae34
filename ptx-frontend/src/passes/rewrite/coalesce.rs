//! Gives the two ends of a copy one register wherever both are never needed at once, and drops the copy.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::ir::liveness::Liveness;
use crate::ir::{Block, BlockId, Function, Inst, Opcode, Operand, Reg};
use crate::passes::analysis::{Dominators, Loops};

/// Copies among more registers than this that are live at once are left alone, which keeps the cost linear.
const MOST_LIVE_RELATIVES: usize = 64;

pub fn run(function: &mut Function) {
    let copies = copies_by_heat(function);
    if copies.is_empty() {
        return;
    }
    function.blocks.iter_mut().for_each(delay_updates);
    let mut conflicts = Conflicts::find(function, &copies);
    let mut merged = UnionFind::<u32>::new(function.registers.len());
    for (to, from) in copies {
        conflicts.try_merge(&mut merged, to, from);
    }
    function.parameters.iter_mut().for_each(|reg| reg.0 = merged.find_mut(reg.0));
    for block in &mut function.blocks {
        block.insts.retain_mut(|inst| {
            inst.uses_mut().for_each(|reg| reg.0 = merged.find_mut(reg.0));
            inst.dsts.iter_mut().for_each(|reg| reg.0 = merged.find_mut(reg.0));
            inst.as_copy().is_none_or(|(to, from)| from != to.into())
        });
    }
}

/// The copies between registers of one width, those in the deepest loops first.
fn copies_by_heat(function: &Function) -> Vec<(Reg, Reg)> {
    let loops = Loops::of(function, &Dominators::of(function));
    let mut blocks: Vec<(BlockId, &Block)> = (0..).map(BlockId).zip(&function.blocks).collect();
    blocks.sort_by_cached_key(|&(id, _)| std::cmp::Reverse(loops.depth(id)));
    blocks.iter().flat_map(|(_, block)| &block.insts).filter_map(|inst| whole_copy(function, inst)).collect()
}

fn whole_copy(function: &Function, inst: &Inst) -> Option<(Reg, Reg)> {
    let (to, Operand::Reg(from)) = inst.as_copy()? else { return None };
    (function.register_type(to).bits() == function.register_type(from).bits()).then_some((to, from))
}

/// Moves each computation of a variable's next value down towards its first use, past the reads of the old one.
fn delay_updates(block: &mut Block) {
    let last_old_reads = last_old_reads(block);
    if last_old_reads.is_empty() {
        return;
    }
    let mut held: Vec<Inst> = Vec::new();
    for (position, inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
        let must_precede = |update: &mut Inst| {
            last_old_reads[&update.dsts[0]] < position
                || inst.opcode.is_terminator()
                || inst.uses().any(|reg| update.dsts.contains(&reg))
                || inst.dsts.iter().any(|reg| update.dsts.contains(reg) || update.uses().any(|read| read == *reg))
        };
        block.insts.extend(held.extract_if(.., must_precede));
        let is_early = matches!(inst.opcode, Opcode::Compute(_))
            && last_old_reads.get(&inst.dsts[0]).is_some_and(|&last| last > position);
        if is_early && held.len() < MOST_LIVE_RELATIVES { held.push(inst) } else { block.insts.push(inst) }
    }
}

/// For each value that the block copies to a variable, where it last reads the value that the variable had.
fn last_old_reads(block: &Block) -> FxHashMap<Reg, usize> {
    let copies =
        || block.insts.iter().filter_map(|inst| inst.as_copy()).filter_map(|(to, from)| Some((to, from.reg()?)));
    let copy_of: FxHashMap<Reg, Reg> = copies().rev().map(|(to, from)| (from, to)).collect();
    let updates: Vec<(Reg, Reg)> =
        copies().filter_map(|(variable, new)| Some((new, *copy_of.get(&variable)?))).collect();
    let mut last_reads: FxHashMap<Reg, usize> = updates.iter().map(|&(_, old)| (old, 0)).collect();
    for (position, inst) in block.insts.iter().enumerate() {
        inst.uses().for_each(|reg| _ = last_reads.entry(reg).and_modify(|last| *last = position));
    }
    updates.into_iter().map(|(new, old)| (new, last_reads[&old])).collect()
}

/// For each register, those linked to it by copies that hold another value at the same time.
struct Conflicts {
    families: UnionFind<u32>,
    is_copied: Vec<bool>,
    is_crowded: Vec<bool>,
    with: Vec<Vec<Reg>>,
    /// By family, at the point that the scan has reached.
    live: FxHashMap<u32, Vec<Reg>>,
}

impl Conflicts {
    fn find(function: &Function, copies: &[(Reg, Reg)]) -> Self {
        let count = function.registers.len();
        let mut conflicts = Self {
            families: UnionFind::new(count),
            is_copied: vec![false; count],
            is_crowded: vec![false; count],
            with: vec![Vec::new(); count],
            live: FxHashMap::default(),
        };
        for &(to, from) in copies {
            conflicts.families.union(to.0, from.0);
            (conflicts.is_copied[to.index()], conflicts.is_copied[from.index()]) = (true, true);
        }
        let liveness = Liveness::of(function);
        for (id, block) in (0..).map(BlockId).zip(&function.blocks) {
            conflicts.live.clear();
            liveness.live_out(id).iter().for_each(|&reg| conflicts.note_live(reg));
            for inst in block.insts.iter().rev() {
                let same_value = whole_copy(function, inst).map(|(_, from)| from);
                conflicts.note_writes(&inst.dsts, same_value, inst.guard.is_none());
                inst.uses().for_each(|reg| conflicts.note_live(reg));
            }
            if id == BlockId::ENTRY {
                conflicts.note_writes(&function.parameters, None, true);
            }
        }
        conflicts
    }

    fn note_live(&mut self, reg: Reg) {
        if !self.is_copied[reg.index()] {
            return;
        }
        let family = self.families.find_mut(reg.0);
        let live = self.live.entry(family).or_default();
        if live.len() == MOST_LIVE_RELATIVES {
            self.is_crowded[family as usize] = true;
        } else if !live.contains(&reg) {
            live.push(reg);
        }
    }

    fn note_writes(&mut self, written: &[Reg], same_value: Option<Reg>, ends_old_values: bool) {
        written.iter().for_each(|&reg| self.note_live(reg));
        for &reg in written.iter().filter(|reg| self.is_copied[reg.index()]) {
            let live = self.live.entry(self.families.find_mut(reg.0)).or_default();
            for &other in live.iter().filter(|&&other| other != reg && Some(other) != same_value) {
                self.with[reg.index()].push(other);
                self.with[other.index()].push(reg);
            }
            live.retain(|&other| !ends_old_values || other != reg);
        }
    }

    fn try_merge(&mut self, merged: &mut UnionFind<u32>, a: Reg, b: Reg) {
        let mut roots = [a, b].map(|reg| merged.find_mut(reg.0) as usize);
        roots.sort_by_key(|&root| self.with[root].len());
        let [small, large] = roots;
        if small == large
            || self.is_crowded[self.families.find_mut(a.0) as usize]
            || self.with[small].iter().any(|other| merged.find_mut(other.0) as usize == large)
        {
            return;
        }
        let mut both = std::mem::take(&mut self.with[large]);
        both.append(&mut self.with[small]);
        merged.union(a.0, b.0);
        self.with[merged.find_mut(a.0) as usize] = both;
    }
}
