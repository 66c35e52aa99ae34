//! Gives a program's variables their addresses and initial values.

use std::ops::Range;
use std::sync::Arc;

use crate::exec::window;
use crate::link::{Program, Symbol, VariableId};
use crate::machine::LaunchId;
use crate::memory::{ALIGNMENT, Kind, Memory, MemoryError, PAGE_BYTES};
use crate::syntax::ast::{Linkage, Module, Relocation, Variable};
use crate::syntax::{Class, StateSpace};
use crate::texture::reference_handle;
use crate::{Error, ErrorKind, Result};

/// Far more than the cooperative launches that can be under way at once.
const GRID_WORKSPACES: u64 = 256;
const GRID_WORKSPACE_BYTES: u64 = 8;

/// A variable in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableInfo {
    /// Its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// Whether the host can use `address` too.
    pub managed: bool,
}

/// The variables that share an allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Global,
    Constant,
    Managed,
}

impl Segment {
    fn of(variable: &Variable) -> Option<Self> {
        match variable.space {
            _ if variable.linkage == Linkage::Extern || variable.ty.class() == Class::Opaque => None,
            StateSpace::Global if variable.managed => Some(Self::Managed),
            StateSpace::Global => Some(Self::Global),
            StateSpace::Const => Some(Self::Constant),
            _ => None,
        }
    }
}

/// Where a program's variables are. Dropping it frees them.
pub(crate) struct Variables {
    memory: Arc<Memory>,
    places: Vec<Option<VariableInfo>>,
    allocations: Vec<u64>,
    constants: Range<u64>,
    /// Where the grid workspaces start, if the program can ask for one.
    workspaces: Option<u64>,
}

impl Variables {
    pub(super) fn place(program: &Program, memory: Arc<Memory>, blocks: &[u64]) -> Result<Self> {
        let places = vec![None; program.variables().len()];
        let mut variables = Self { memory, places, allocations: Vec::new(), constants: 0..0, workspaces: None };
        for segment in [Segment::Global, Segment::Constant, Segment::Managed] {
            variables.allocate(program, segment, blocks).map_err(no_room)?;
        }
        let names_workspace =
            |module: &Module| memchr::memmem::find(module.source.text().as_bytes(), b"%envreg").is_some();
        if program.modules().iter().any(names_workspace) {
            let bytes = GRID_WORKSPACES * GRID_WORKSPACE_BYTES;
            variables.workspaces = Some(variables.zeroed(Kind::Device, bytes, ALIGNMENT, blocks).map_err(no_room)?);
        }
        for (id, variable) in program.variables() {
            let source = &program.module(program.variable_module(id)).source;
            variables.initialize(program, id).map_err(|error| error.at(source, variable.line))?;
        }
        Ok(variables)
    }

    pub fn blocks(&self) -> &[u64] {
        &self.allocations
    }

    pub fn get(&self, id: VariableId) -> Option<VariableInfo> {
        self.places[id.0 as usize]
    }

    /// The addresses of constant memory. They never cross a multiple of 4 GiB.
    pub fn constants(&self) -> Range<u64> {
        self.constants.clone()
    }

    pub fn constant_bytes(&self) -> u32 {
        (self.constants.end - self.constants.start) as u32
    }

    /// The memory through which the blocks of a cooperative launch synchronise. Each use leaves it ready for the next.
    pub fn grid_workspace(&self, launch: LaunchId) -> u64 {
        self.workspaces.map_or(0, |start| start + u64::from(launch.0) % GRID_WORKSPACES * GRID_WORKSPACE_BYTES)
    }

    /// Makes the next allocation, at the next of `blocks` if there is one.
    fn zeroed(&mut self, kind: Kind, bytes: u64, alignment: u64, blocks: &[u64]) -> Result<u64, MemoryError> {
        let start = match blocks.get(self.allocations.len()) {
            Some(&start) => self.memory.allocate_at(start, bytes, kind).map(|()| start)?,
            None => self.memory.allocate_as(kind, bytes, alignment)?,
        };
        self.allocations.push(start);
        // A small allocation may reuse bytes that another one wrote.
        self.memory.fill(start, &[0], bytes.min(PAGE_BYTES)).map(|()| start)
    }

    fn allocate(&mut self, program: &Program, segment: Segment, blocks: &[u64]) -> Result<(), MemoryError> {
        let (mut end, mut alignment, mut offsets) = (0u64, ALIGNMENT, Vec::new());
        for (id, variable) in program.variables().filter(|(_, variable)| Segment::of(variable) == Some(segment)) {
            let offset = end.checked_next_multiple_of(variable.align.into()).unwrap_or(u64::MAX);
            end = offset.saturating_add(variable.size.max(1));
            alignment = alignment.max(variable.align.into());
            offsets.push((id, offset, variable.size));
        }
        if offsets.is_empty() {
            return Ok(());
        }
        let managed = segment == Segment::Managed;
        let start = self.zeroed(if managed { Kind::Managed } else { Kind::Device }, end, alignment, blocks)?;
        for (id, offset, bytes) in offsets {
            self.places[id.0 as usize] = Some(VariableInfo { address: start + offset, bytes, managed });
        }
        if segment == Segment::Constant {
            self.constants = start..start + end;
        }
        Ok(())
    }

    fn initialize(&self, program: &Program, id: VariableId) -> Result<()> {
        let Some(place) = self.get(id) else { return Ok(()) };
        let initializer = &program.variable(id).initializer;
        self.memory.write(place.address, &initializer.bytes).map_err(no_room)?;
        for relocation in &initializer.relocations {
            let address = self.address_of(program, id, relocation)?.wrapping_add_signed(relocation.addend);
            let bytes = address.unbounded_shr(relocation.shift).to_le_bytes();
            let bytes = &bytes[..bytes.len().min(relocation.size as usize)];
            self.memory.write(place.address + relocation.offset, bytes).map_err(no_room)?;
        }
        Ok(())
    }

    fn address_of(&self, program: &Program, holder: VariableId, relocation: &Relocation) -> Result<u64> {
        let name = &relocation.symbol;
        let address = match program.resolve(program.variable_module(holder), name) {
            Some(Symbol::Function(function)) => Some(window::function_address(function)),
            Some(Symbol::Variable(id)) if program.variable(id).ty.class() == Class::Opaque => {
                Some(reference_handle(name))
            }
            Some(Symbol::Variable(id)) => self.get(id).map(|place| place.address),
            None => None,
        };
        address
            .ok_or_else(|| Error::new(ErrorKind::Link, format!("`{name}` is not defined in global or constant memory")))
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for &start in &self.allocations {
            // Only a reset of the device can have freed it already.
            self.memory.free(start).ok();
        }
    }
}

fn no_room(error: MemoryError) -> Error {
    Error::limit(format!("the module's variables do not fit: {error}"))
}
