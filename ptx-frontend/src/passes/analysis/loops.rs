//! Natural loops and how they nest.

use super::Dominators;
use crate::ir::graph::{predecessors, reverse_postorder};
use crate::ir::{BlockId, Function};

/// A loop is known by its header, the block through which it is entered.
pub struct Loops {
    /// For each block, the innermost loop that holds it.
    innermost: Vec<Option<BlockId>>,
    /// For each header, the loop around its own.
    outer: Vec<Option<BlockId>>,
    /// For each header, a block that runs before the loop and less often.
    before: Vec<Option<BlockId>>,
}

impl Loops {
    pub fn of(function: &Function, dominators: &Dominators) -> Self {
        let order = reverse_postorder(function);
        let predecessors = predecessors(function, &order);
        let none = vec![None; function.blocks.len()];
        let mut loops = Self { innermost: none.clone(), outer: none.clone(), before: none };
        // An outer loop comes first, so an inner one overwrites it.
        for &header in &order {
            let latches = predecessors[header.index()].iter().filter(|&&block| dominators.is_dominated(block, header));
            let mut work: Vec<BlockId> = latches.copied().collect();
            if work.is_empty() {
                continue;
            }
            let outer = loops.innermost[header.index()].replace(header);
            loops.outer[header.index()] = outer;
            loops.before[header.index()] = dominators.parent(header).filter(|&block| loops.innermost(block) == outer);
            while let Some(block) = work.pop() {
                if loops.innermost[block.index()].replace(header) != Some(header) {
                    work.extend(&predecessors[block.index()]);
                }
            }
        }
        loops
    }

    pub fn innermost(&self, block: BlockId) -> Option<BlockId> {
        self.innermost[block.index()]
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost(block), |header| self.outer[header.index()])
    }

    pub fn depth(&self, block: BlockId) -> usize {
        self.around(block).count()
    }

    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        self.around(block).any(|around| around == header)
    }

    /// Where to put work that the loop need not repeat.
    pub fn preheader(&self, header: BlockId) -> Option<BlockId> {
        self.before[header.index()]
    }

    /// The block furthest out of the loops around `block` to which work can move, given where its inputs are made.
    pub fn hoisted(&self, block: BlockId, inputs: &[BlockId]) -> BlockId {
        let invariant = self.around(block).take_while(|&header| !inputs.iter().any(|&at| self.contains(header, at)));
        invariant.map_while(|header| self.preheader(header)).last().unwrap_or(block)
    }
}
