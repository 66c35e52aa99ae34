//! Orders a function's blocks so that running the lanes with the lowest address first reconverges them.
//!
//! That holds if each block comes after all that can reach it without closing a loop, and each loop is contiguous and
//! has one back edge, at its end. Lanes then meet at the post-dominator of their branch, at the latest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::ir::graph::{predecessors, reverse_postorder};
use crate::ir::{BlockId, Function, Inst, Opcode};

/// The loops of a function, each known by its header.
struct Loops {
    /// The place of each block in reverse postorder. An edge that does not go to a later place is a back edge.
    place: Vec<usize>,
    /// For each block, the innermost loop that it is in and does not head.
    parent: Vec<Option<BlockId>>,
    /// For each block, the sources of its back edges, and the number of its other edges.
    latches: Vec<Vec<BlockId>>,
    entries: Vec<usize>,
}

impl Loops {
    fn of(function: &Function) -> Self {
        let (order, count) = (reverse_postorder(function), function.blocks.len());
        let predecessors = predecessors(function, &order);
        let mut place = vec![0; count];
        order.iter().enumerate().for_each(|(index, block)| place[block.index()] = index);
        let (mut parent, mut latches, mut entries) = (vec![None; count], vec![Vec::new(); count], vec![0; count]);
        // Each block's way to the outermost loop around it that is known so far.
        let mut outer: Vec<_> = (0..count as u32).map(BlockId).collect();
        for &header in order.iter().rev() {
            let is_inside = |block: &BlockId| place[block.index()] >= place[header.index()];
            let mut work: Vec<_> = predecessors[header.index()].iter().copied().filter(is_inside).collect();
            entries[header.index()] = predecessors[header.index()].len() - work.len();
            latches[header.index()] = work.clone();
            while let Some(mut block) = work.pop() {
                while outer[block.index()] != block {
                    outer[block.index()] = outer[outer[block.index()].index()];
                    block = outer[block.index()];
                }
                if block != header {
                    (outer[block.index()], parent[block.index()]) = (header, Some(header));
                    work.extend(predecessors[block.index()].iter().copied().filter(is_inside));
                }
            }
        }
        Self { place, parent, latches, entries }
    }

    fn is_header(&self, block: BlockId) -> bool {
        !self.latches[block.index()].is_empty()
    }
}

/// Gives each loop a single back edge, which no inner loop contains.
pub(super) fn unify_latches(function: &mut Function) {
    let loops = Loops::of(function);
    for (header, latches) in (0..).map(BlockId).zip(&loops.latches) {
        let is_own =
            |latch: BlockId| latch == header || loops.parent[latch.index()] == Some(header) && !loops.is_header(latch);
        if latches.len() <= 1 && latches.iter().copied().all(is_own) {
            continue;
        }
        let (joint, mut line) = (function.new_block(), 0);
        for latch in latches {
            let Some(last) = function.blocks[latch.index()].insts.last_mut() else { continue };
            last.opcode.targets_mut().iter_mut().filter(|target| **target == header).for_each(|target| *target = joint);
            line = line.max(last.line);
        }
        function.blocks[joint.index()].insts.push(Inst::new(Opcode::Jump(header), [], [], line));
    }
}

/// The blocks that the entry reaches, in their final order. Ties keep the order of the source.
pub(super) fn order(function: &Function) -> Vec<BlockId> {
    let mut loops = Loops::of(function);
    let mut order = Vec::new();
    // For the function and each loop that is begun but not ended, the blocks that can be placed.
    let mut open = vec![BinaryHeap::from([Reverse(BlockId::ENTRY)])];
    let mut headers: Vec<BlockId> = Vec::new();
    let mut depth = vec![None; function.blocks.len()];
    while let Some(ready) = open.last_mut() {
        let Some(Reverse(block)) = ready.pop() else {
            open.pop();
            headers.pop().into_iter().for_each(|header| depth[header.index()] = None);
            continue;
        };
        order.push(block);
        if loops.is_header(block) {
            depth[block.index()] = Some(open.len());
            headers.push(block);
            open.push(BinaryHeap::new());
        }
        for &next in function.blocks[block.index()].successors() {
            if loops.place[next.index()] > loops.place[block.index()] {
                loops.entries[next.index()] -= 1;
                if loops.entries[next.index()] == 0 {
                    let mut around =
                        std::iter::successors(loops.parent[next.index()], |header| loops.parent[header.index()]);
                    open[around.find_map(|header| depth[header.index()]).unwrap_or(0)].push(Reverse(next));
                }
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(edges: &[&[u32]]) -> Vec<u32> {
        let mut function = Function::default();
        for targets in edges {
            let block = function.new_block();
            let opcode = Opcode::Switch(targets.iter().copied().map(BlockId).collect());
            function.blocks[block.index()].insts.push(Inst::new(opcode, [], [], 0));
        }
        unify_latches(&mut function);
        order(&function).iter().map(|block| block.0).collect()
    }

    #[test]
    fn a_join_follows_both_sides() {
        assert_eq!(laid_out(&[&[3, 1], &[2], &[], &[2]]), [0, 1, 3, 2]);
    }

    #[test]
    fn a_loop_is_contiguous_and_ends_in_its_only_latch() {
        assert_eq!(laid_out(&[&[1], &[2, 3], &[], &[1, 4], &[1]]), [0, 1, 3, 4, 5, 2]);
    }

    #[test]
    fn a_loop_with_two_entries_loses_no_block() {
        assert_eq!(laid_out(&[&[1, 2], &[2], &[1, 3], &[], &[3]]), [0, 1, 2, 3]);
    }
}
