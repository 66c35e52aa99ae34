//! A kernel's machine operations as text.

use crate::machine::{Flow, MachineOp, MachineReg, Unit};
use crate::{Kernel, Result};

/// A longer list of values shows only its ends.
const MOST_VALUES: usize = 6;

impl Kernel {
    /// The operations that the SM runs for the kernel and the functions that it calls, one a line: number, name,
    /// values written and read, unit, and the line of PTX that it comes from.
    pub fn listing(&self) -> Result<String> {
        let executable = self.executable()?;
        let first_op = |pc: u32| executable.ops[pc as usize].machine as usize;
        let ends =
            executable.routines.iter().skip(1).map(|next| first_op(next.entry)).chain([executable.machine.ops.len()]);
        let mut listing = String::new();
        for (routine, end) in executable.routines.iter().zip(ends) {
            let function = self.module().program().function(routine.function);
            let lines: Vec<&str> = function.source.text().lines().collect();
            listing += &format!("{}:\n", function.name);
            for (index, op) in executable.machine.ops.iter().enumerate().take(end).skip(first_op(routine.entry)) {
                let ptx = lines.get((op.line as usize).wrapping_sub(1)).unwrap_or(&"");
                let ptx = ptx.split_whitespace().collect::<Vec<_>>().join(" ");
                listing +=
                    &format!("{index:>6}  {:<52} {:<16} {:>5}: {ptx:.72}\n", text(op), unit_name(op.unit), op.line);
            }
        }
        Ok(listing)
    }
}

fn text(op: &MachineOp) -> String {
    let written = if op.writes.is_empty() { String::new() } else { values(&op.writes) + " = " };
    let target = match op.flow {
        Flow::Branch(target) | Flow::Jump(target) => format!(" -> {target}"),
        _ => String::new(),
    };
    format!("{written}{} {}", op.mnemonic, values(&op.reads)).trim_end().to_owned() + &target
}

fn values(values: &[MachineReg]) -> String {
    match values {
        [first, .., last] if values.len() > MOST_VALUES => format!("v{} .. v{}", first.0, last.0),
        _ => values.iter().map(|value| format!("v{}", value.0)).collect::<Vec<_>>().join(", "),
    }
}

fn unit_name(unit: Unit) -> String {
    match unit {
        Unit::Plugin(name) => name.into(),
        _ => format!("{unit:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
    }
}
