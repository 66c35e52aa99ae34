//! Dominators and post-dominators, by Cooper, Harvey and Kennedy's iteration.

use crate::ir::graph::{predecessors, reverse_postorder};
use crate::ir::{BlockId, Function};

const UNREACHED: usize = usize::MAX;

/// The tree in which a block's ancestors are those that every path to it passes.
pub struct Dominators {
    parents: Vec<usize>,
    /// Each node's position in a walk of the tree, and the size of its subtree.
    spans: Vec<(usize, usize)>,
}

impl Dominators {
    pub fn of(function: &Function) -> Self {
        let successors = function.blocks.iter().map(|block| indices(block.successors())).collect();
        Self::from_root(BlockId::ENTRY.index(), successors)
    }

    /// The same for paths from a block to the function's end.
    pub fn backwards(function: &Function) -> Self {
        let reachable = reverse_postorder(function);
        let mut edges: Vec<_> = predecessors(function, &reachable).iter().map(|blocks| indices(blocks)).collect();
        let ends = reachable.iter().map(|block| block.index());
        edges.push(ends.filter(|&block| function.blocks[block].successors().is_empty()).collect());
        let mut tree = Self::from_root(function.blocks.len(), edges);
        tree.parents.pop();
        tree
    }

    fn from_root(root: usize, successors: Vec<Vec<usize>>) -> Self {
        let order = depth_first_order(root, &successors);
        let mut rank = vec![UNREACHED; successors.len()];
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (position, &node) in order.iter().enumerate() {
            rank[node] = position;
            successors[node].iter().for_each(|&next| predecessors[next].push(node));
        }
        let mut parents = vec![UNREACHED; successors.len()];
        parents[root] = root;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &order[1..] {
                let known = predecessors[node].iter().copied().filter(|&before| parents[before] != UNREACHED);
                let parent = known.reduce(|mut a, mut b| {
                    while a != b {
                        if rank[a] > rank[b] { a = parents[a] } else { b = parents[b] }
                    }
                    a
                });
                let parent = parent.unwrap_or(UNREACHED);
                changed |= std::mem::replace(&mut parents[node], parent) != parent;
            }
        }

        let mut spans = vec![(UNREACHED, 1); successors.len()];
        for &node in order[1..].iter().rev() {
            spans[parents[node]].1 += spans[node].1;
        }
        let mut next_child = vec![1; successors.len()];
        spans[root].0 = 0;
        for &node in &order[1..] {
            spans[node].0 = next_child[parents[node]];
            next_child[parents[node]] += spans[node].1;
            next_child[node] = spans[node].0 + 1;
        }
        parents[root] = UNREACHED;
        Self { parents, spans }
    }

    /// The nearest other block that dominates `block`.
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        let parent = self.parents[block.index()];
        (parent < self.parents.len()).then_some(BlockId(parent as u32))
    }

    /// Whether every path to `block` passes `by`, which may be the block itself.
    pub fn is_dominated(&self, block: BlockId, by: BlockId) -> bool {
        let (start, size) = self.spans[by.index()];
        self.spans[block.index()].0.checked_sub(start).is_some_and(|distance| distance < size)
    }
}

fn indices(blocks: &[BlockId]) -> Vec<usize> {
    blocks.iter().map(|block| block.index()).collect()
}

fn depth_first_order(root: usize, successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    seen[root] = true;
    let (mut order, mut stack) = (Vec::new(), vec![(root, successors[root].iter())]);
    while let Some((node, rest)) = stack.last_mut() {
        if let Some(&next) = rest.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
            stack.push((next, successors[next].iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order.reverse();
    order
}
