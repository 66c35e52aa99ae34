//! From the syntax tree to code that runs.
//!
//! A kernel and each function that it can call are translated to the IR, optimised, expanded to machine operations,
//! laid out, given rows of the register file, and emitted into one [`Executable`].

mod allocate;
mod asynchronous;
mod body;
mod builder;
mod calls;
mod emit;
mod layout;
mod locations;
mod memory;
mod modifiers;
mod names;
mod operands;
mod parameters;
mod special;
mod synchronize;
mod unit;

pub(crate) use builder::Builder;
pub(crate) use operands::exactly;
use unit::Unit;
pub(crate) use unit::address_taken_functions;

pub(crate) use crate::exec::code::Executable;
use crate::link::FunctionId;
use crate::{LoadedModule, Resources, Result, passes};

/// The most registers that the hardware gives a thread.
const MAX_REGISTERS: u32 = 255;

/// Lowers a kernel with all that it can call. `compiled` has the real compiler's figures, if they are known.
pub(crate) fn compile(module: &LoadedModule, kernel: FunctionId, compiled: Option<Resources>) -> Result<Executable> {
    let mut unit = Unit::new(module, kernel);
    let mut translated = Vec::new();
    while let Some(&id) = unit.functions.get(translated.len()) {
        translated.push(body::translate(&mut unit, id)?);
    }

    let saves_registers = unit.is_recursive();
    let mut emitter = emit::Emitter::new(&unit);
    let (mut registers, mut local_bytes) = (0, 0u32);
    for (&id, (mut function, locations)) in unit.functions.iter().zip(translated) {
        function.compiled_registers = compiled.map(|compiled| compiled.registers);
        function.compiled_local_bytes = compiled.map(|compiled| compiled.local_bytes);
        function.saves_registers = saves_registers && !function.is_kernel;
        if module.options().optimize {
            passes::optimize(&mut function);
        }
        layout::unify_latches(&mut function);
        registers = registers.max(passes::expand(&mut function, module.options().optimize));
        local_bytes = local_bytes.saturating_add(function.frame_bytes);
        let declaration = module.program().function(id);
        emitter.routine(id, function, locations).map_err(|error| error.at(&declaration.source, declaration.line))?;
    }

    let most_registers = module.program().function(kernel).directives.max_registers.unwrap_or(MAX_REGISTERS);
    Ok(emitter.finish(Resources {
        registers: registers.min(most_registers).min(MAX_REGISTERS),
        shared_bytes: unit.shared_bytes(),
        local_bytes,
        constant_bytes: module.variables().constant_bytes(),
        estimated: true,
    }))
}

/// Checks one function's body, and that all it calls is defined.
pub(crate) fn check(module: &LoadedModule, function: FunctionId) -> Result<()> {
    let mut unit = Unit::new(module, function);
    body::translate(&mut unit, function)?;
    unit.undefined_call.map_or(Ok(()), Err)
}
