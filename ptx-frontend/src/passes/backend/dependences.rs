//! What must run before what, within a block.

use smallvec::SmallVec;

use crate::ir::{AddressSpace, Inst, MemoryOp, Opcode, Operand};
use crate::machine::Unit;

/// A load looks past this many stores for one that it may overlap.
const STORES_PASSED: usize = 32;

/// An instruction that waits for another, and whether it needs that one's result.
#[derive(Clone, Copy)]
pub struct Edge {
    pub to: u32,
    pub needs_result: bool,
}

/// For each instruction, the later ones that wait for it.
pub type Graph = Vec<SmallVec<[Edge; 4]>>;

/// Whether nothing moves across it. The sequences that hide a branch are blocks of their own to ptxas.
pub fn is_boundary(inst: &Inst) -> bool {
    let stops = |unit| match unit {
        Unit::Branch | Unit::Fence | Unit::Commit(_) | Unit::Await(..) | Unit::AsyncTensor { .. } => true,
        Unit::Control => matches!(inst.opcode, Opcode::Extension(_)),
        _ => false,
    };
    let orders_only_memory =
        matches!(inst.opcode, Opcode::Load(_) | Opcode::Store(_) | Opcode::Atomic(..) | Opcode::Barrier(_));
    inst.machine.iter().any(|op| stops(op.unit)) || inst.opcode.effects().ordered && !orders_only_memory
}

#[derive(Clone, Default)]
struct Register {
    /// The graph that the rest is about.
    graph: u32,
    writer: Option<u32>,
    readers: SmallVec<[u32; 4]>,
}

/// The base of an address, with the instruction that last wrote it.
type Base = (Operand, Option<u32>);

/// The accesses to one space so far.
#[derive(Default)]
struct Space {
    stores: Vec<(u32, Option<(Base, MemoryOp)>)>,
    /// Since the last store.
    loads: Vec<u32>,
}

/// Builds graphs, at a cost that does not depend on the number of registers.
pub struct Builder {
    registers: Vec<Register>,
    graphs: u32,
    graph: Graph,
}

impl Builder {
    pub fn new(registers: usize) -> Self {
        Self { registers: vec![Register::default(); registers], graphs: 0, graph: Graph::new() }
    }

    /// `insts` holds no boundary.
    pub fn build(&mut self, insts: &[Inst]) -> Graph {
        self.graphs += 1;
        self.graph = vec![SmallVec::new(); insts.len()];
        let mut spaces: [Space; 3] = Default::default();
        let (mut last_exchange, mut last_ordered, mut last_barrier) = (None, None, 0);
        let mut unaliased = Vec::new();
        for (index, inst) in (0..).zip(insts) {
            let effects = inst.opcode.effects();
            // Lanes on different paths must reach their exchanges in the same order.
            if effects.convergent && !matches!(inst.opcode, Opcode::Extension(_)) {
                self.order(last_exchange.replace(index), index);
            }
            let is_read_only = matches!(inst.opcode, Opcode::Load(memory) if memory.read_only);
            if effects.ordered || effects.writes || effects.reads && !is_read_only {
                self.follow_memory(inst, index, &mut spaces);
            } else if is_read_only || inst.machine.iter().any(|op| op.unit == Unit::Memory) {
                self.order(last_ordered, index);
                unaliased.push(index);
            }
            // Programs do overwrite what they have read as constant, so such a load may rise past a store but not sink.
            if effects.ordered || effects.writes {
                unaliased.drain(..).for_each(|load| self.order(Some(load), index));
            }
            // Arithmetic may rise past a barrier, but what precedes one stays there.
            if matches!(inst.opcode, Opcode::Barrier(_)) {
                (std::mem::replace(&mut last_barrier, index)..index)
                    .for_each(|earlier| self.order(Some(earlier), index));
            }
            if effects.ordered {
                last_ordered = Some(index);
            }
            self.follow_registers(inst, index);
        }
        std::mem::take(&mut self.graph)
    }

    fn register(&mut self, number: u32) -> &mut Register {
        let register = &mut self.registers[number as usize];
        if register.graph != self.graphs {
            *register = Register { graph: self.graphs, ..Register::default() };
        }
        register
    }

    fn add(&mut self, from: Option<u32>, to: u32, needs_result: bool) {
        if let Some(from) = from.filter(|&from| from != to) {
            match self.graph[from as usize].last_mut() {
                Some(edge) if edge.to == to => edge.needs_result |= needs_result,
                _ => self.graph[from as usize].push(Edge { to, needs_result }),
            }
        }
    }

    fn order(&mut self, from: Option<u32>, to: u32) {
        self.add(from, to, false);
    }

    fn follow_registers(&mut self, inst: &Inst, index: u32) {
        let machine_reads = inst.machine.iter().flat_map(|op| &op.reads).map(|value| value.0);
        for number in inst.uses().map(|reg| reg.0).chain(machine_reads) {
            let register = self.register(number);
            register.readers.push(index);
            let writer = register.writer;
            self.add(writer, index, true);
        }
        let machine_writes = inst.machine.iter().flat_map(|op| &op.writes).map(|value| value.0);
        for number in inst.dsts.iter().map(|reg| reg.0).chain(machine_writes) {
            let register = self.register(number);
            let earlier = std::mem::take(&mut register.readers).into_iter().chain(register.writer.replace(index));
            earlier.for_each(|from| self.order(Some(from), index));
        }
    }

    /// Stores to a space keep their order, so a load need only follow the last one that it may overlap.
    fn follow_memory(&mut self, inst: &Inst, index: u32, spaces: &mut [Space; 3]) {
        let effects = inst.opcode.effects();
        let access = match inst.opcode {
            Opcode::Load(memory) | Opcode::Store(memory) if !effects.ordered => {
                let writer = inst.srcs[0].reg().and_then(|reg| self.register(reg.0).writer);
                Some(((inst.srcs[0], writer), memory))
            }
            _ => None,
        };
        let reached = match access.map(|(_, memory)| memory.space) {
            Some(AddressSpace::Global) => 0..1,
            Some(AddressSpace::Shared) => 1..2,
            Some(AddressSpace::Local) => 2..3,
            _ => 0..3,
        };
        for space in &mut spaces[reached] {
            if effects.writes || effects.ordered {
                let earlier = space.loads.drain(..).chain(space.stores.last().map(|store| store.0));
                earlier.for_each(|from| self.order(Some(from), index));
                space.stores.push((index, access));
            } else {
                let mut stores = space.stores.iter().rev().enumerate();
                let store = stores.find(|(passed, store)| *passed == STORES_PASSED || !are_apart(store.1, access));
                self.order(store.map(|(_, store)| store.0), index);
                space.loads.push(index);
            }
        }
    }
}

fn are_apart(a: Option<(Base, MemoryOp)>, b: Option<(Base, MemoryOp)>) -> bool {
    let (Some((base_a, a)), Some((base_b, b))) = (a, b) else { return false };
    let ends_before = |a: MemoryOp, b: MemoryOp| i64::from(a.offset) + i64::from(a.lane_bytes()) <= i64::from(b.offset);
    base_a == base_b && a.space == b.space && (ends_before(a, b) || ends_before(b, a))
}
