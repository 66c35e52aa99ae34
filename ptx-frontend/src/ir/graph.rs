//! Walks over a function's control-flow graph.

use super::{BlockId, Function};

/// The blocks that the entry reaches, each before its successors but for back edges.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut stack = vec![(BlockId::ENTRY, 0)];
    seen[0] = true;
    while let Some((block, next)) = stack.pop() {
        let Some(&successor) = function.blocks[block.index()].successors().get(next) else {
            order.push(block);
            continue;
        };
        stack.push((block, next + 1));
        if !std::mem::replace(&mut seen[successor.index()], true) {
            stack.push((successor, 0));
        }
    }
    order.reverse();
    order
}

/// For each block, those of `blocks` that can go to it.
pub fn predecessors(function: &Function, blocks: &[BlockId]) -> Vec<Vec<BlockId>> {
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for &block in blocks {
        for successor in function.blocks[block.index()].successors() {
            predecessors[successor.index()].push(block);
        }
    }
    predecessors
}
