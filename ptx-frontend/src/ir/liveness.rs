//! Which registers hold a value that is still to be read.

use super::graph::{predecessors, reverse_postorder};
use super::{BlockId, Function, Reg};

/// The registers that are live at the edges of each block, in order of number.
#[derive(Debug)]
pub struct Liveness {
    live_in: Vec<Vec<Reg>>,
    live_out: Vec<Vec<Reg>>,
}

impl Liveness {
    /// Follows each register back from its uses, so that the cost is that of the answer.
    pub fn of(function: &Function) -> Self {
        let reachable = reverse_postorder(function);
        let predecessors = predecessors(function, &reachable);
        let mut exposed = vec![Vec::new(); function.registers.len()];
        let mut defined = exposed.clone();
        for &block in &reachable {
            for inst in &function.blocks[block.index()].insts {
                for reg in inst.uses().filter(|reg| defined[reg.index()].last() != Some(&block)) {
                    exposed[reg.index()].push(block);
                }
                if inst.guard.is_none() {
                    inst.dsts.iter().for_each(|reg| defined[reg.index()].push(block));
                }
            }
        }

        let empty = vec![Vec::new(); function.blocks.len()];
        let mut liveness = Self { live_in: empty.clone(), live_out: empty };
        let mut defines = vec![None; function.blocks.len()];
        for (reg, (mut work, defined)) in (0..).map(Reg).zip(exposed.into_iter().zip(defined)) {
            defined.iter().for_each(|block: &BlockId| defines[block.index()] = Some(reg));
            while let Some(block) = work.pop() {
                if !insert_last(&mut liveness.live_in[block.index()], reg) {
                    continue;
                }
                for &before in &predecessors[block.index()] {
                    if insert_last(&mut liveness.live_out[before.index()], reg) && defines[before.index()] != Some(reg)
                    {
                        work.push(before);
                    }
                }
            }
        }
        liveness
    }

    /// The registers that are live where `block` starts.
    pub fn live_in(&self, block: BlockId) -> &[Reg] {
        &self.live_in[block.index()]
    }

    /// The registers that are live where `block` ends.
    pub fn live_out(&self, block: BlockId) -> &[Reg] {
        &self.live_out[block.index()]
    }
}

/// Adds to a set that grows in order, and tells if `reg` is new.
fn insert_last(set: &mut Vec<Reg>, reg: Reg) -> bool {
    let is_new = set.last() != Some(&reg);
    if is_new {
        set.push(reg);
    }
    is_new
}
