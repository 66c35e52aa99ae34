//! What the functions of one kernel have in common: who calls whom, and the layout of shared memory.

use rustc_hash::FxHashMap;

use crate::exec::window::{RANK_SHIFT, RESERVED_SHARED_BYTES};
use crate::link::{FunctionId, Program, Symbol, VariableId};
use crate::syntax::ast::{Operand, Statement, Variable};
use crate::{Error, LoadedModule, Result};

/// The alignment of dynamic shared memory and of stack frames, unless a variable asks for more.
const LEAST_ALIGNMENT: u32 = 16;

/// A kernel that is being lowered.
pub(super) struct Unit {
    pub module: LoadedModule,
    /// The kernel, then the functions found so far that it can call.
    pub functions: Vec<FunctionId>,
    /// The index of each in `functions`.
    pub indices: FxHashMap<FunctionId, u32>,
    calls: Vec<(u32, u32)>,
    pub has_indirect_calls: bool,
    /// The first call to a function that is defined nowhere. It only matters to a launch that makes the call.
    pub undefined_call: Option<Error>,
    /// The instructions that fail a launch that reaches them.
    pub unsupported: Vec<Error>,
    shared_addresses: FxHashMap<VariableId, u32>,
    shared_end: u32,
    pub dynamic_shared_alignment: u32,
    pub frame_alignment: u32,
    /// Whether streams that the kernel makes can wait for each other.
    pub joins_streams: bool,
}

impl Unit {
    pub fn new(module: &LoadedModule, kernel: FunctionId) -> Self {
        Self {
            module: module.clone(),
            functions: vec![kernel],
            indices: [(kernel, 0)].into_iter().collect(),
            calls: Vec::new(),
            has_indirect_calls: false,
            undefined_call: None,
            unsupported: Vec::new(),
            shared_addresses: FxHashMap::default(),
            shared_end: RESERVED_SHARED_BYTES,
            dynamic_shared_alignment: LEAST_ALIGNMENT,
            frame_alignment: LEAST_ALIGNMENT,
            joins_streams: false,
        }
    }

    pub fn add_call(&mut self, caller: FunctionId, callee: FunctionId) {
        let index = *self.indices.entry(callee).or_insert_with(|| {
            self.functions.push(callee);
            self.functions.len() as u32 - 1
        });
        self.calls.push((self.indices[&caller], index));
    }

    /// Whether a function may be active twice, for all that is known before the run.
    pub fn is_recursive(&self) -> bool {
        let graph = petgraph::graph::DiGraph::<(), ()>::from_edges(&self.calls);
        self.has_indirect_calls || petgraph::algo::toposort(&graph, None).is_err()
    }

    /// The static shared memory so far.
    pub fn shared_bytes(&self) -> u32 {
        self.shared_end - RESERVED_SHARED_BYTES
    }

    /// The address of a shared variable at module scope. Only those that the kernel names take room.
    pub fn shared_address(&mut self, id: VariableId) -> Result<u32> {
        if let Some(&address) = self.shared_addresses.get(&id) {
            return Ok(address);
        }
        let address = self.allocate_shared(self.module.clone().program().variable(id))?;
        self.shared_addresses.insert(id, address);
        Ok(address)
    }

    pub fn allocate_shared(&mut self, variable: &Variable) -> Result<u32> {
        append(&mut self.shared_end, variable, 1 << RANK_SHIFT)
            .ok_or_else(|| Error::limit("a kernel's shared variables may take at most 16 MiB"))
    }
}

/// Places a variable at the `end` of a space of `capacity` bytes.
pub(super) fn append(end: &mut u32, variable: &Variable, capacity: u32) -> Option<u32> {
    let start = end.checked_next_multiple_of(variable.align)?;
    *end = start.checked_add(variable.size.try_into().ok()?).filter(|&end| end <= capacity)?;
    Some(start)
}

/// The device functions that a pointer can reach. A body that does not parse can make no pointer.
pub(crate) fn address_taken_functions(program: &Program) -> Vec<FunctionId> {
    let mut symbols = Vec::new();
    for (id, variable) in program.variables() {
        let names = variable.initializer.relocations.iter().map(|relocation| &relocation.symbol);
        symbols.extend(names.filter_map(|name| program.resolve(program.variable_module(id), name)));
    }
    for (id, function) in program.functions().filter(|(_, function)| function.is_defined()) {
        for statement in function.parse_body().unwrap_or_default() {
            if let Statement::Instruction(instruction) = statement
                && matches!(instruction.opcode, "mov" | "cvta")
                && let Some(Operand::Name(name)) = instruction.operands.get(1)
            {
                symbols.extend(program.resolve(program.function_module(id), name));
            }
        }
    }
    let functions = symbols.into_iter().filter_map(|symbol| match symbol {
        Symbol::Function(id) if program.function(id).is_defined() && !program.function(id).is_kernel => Some(id),
        _ => None,
    });
    let mut functions: Vec<_> = functions.collect();
    functions.sort();
    functions.dedup();
    functions
}
