//! Reads `samples.txt`, and lowers its forms.

use std::sync::Arc;

use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{LoadOptions, LoadedModule, Result, syntax};

/// An entry of the manual.
pub struct Instruction {
    pub family: &'static str,
    pub name: &'static str,
    pub forms: Vec<String>,
}

pub fn instructions() -> Vec<Instruction> {
    let mut instructions: Vec<Instruction> = Vec::new();
    let mut family = "";
    for line in include_str!("samples.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        match line.split_at(2) {
            ("# ", name) => family = name,
            ("= ", name) => instructions.push(Instruction { family, name, forms: Vec::new() }),
            _ => instructions.last_mut().unwrap().forms.extend(choices(line).iter().map(|form| with_vectors(form))),
        }
    }
    instructions
}

/// `a<b|c>` is `ab` and `ac`.
fn choices(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else { return vec![pattern.to_owned()] };
    let (options, after) = rest.split_once('>').unwrap();
    options.split('|').flat_map(|option| choices(&format!("{before}{option}{after}"))).collect()
}

/// `{r*2}` is `{r0, r1}`.
fn with_vectors(form: &str) -> String {
    let Some((before, rest)) = form.split_once('*') else { return form.to_owned() };
    let ((before, register), (count, after)) = (before.split_at(before.len() - 1), rest.split_once('}').unwrap());
    let names: Vec<_> = (0..count.parse().unwrap()).map(|index: u32| format!("{register}{index}")).collect();
    format!("{before}{}}}{}", names.join(", "), with_vectors(after))
}

/// A module whose kernel has the form in it.
pub fn module_text(form: &str) -> String {
    let (header, form) = match form.strip_prefix("old ") {
        Some(form) => (".version 6.0\n.target sm_60\n", form),
        None => (".version 9.0\n.target sm_90a\n", form),
    };
    header.to_owned() + &include_str!("sample_kernel.ptx").replace("SAMPLE", form)
}

/// Takes a text all the way to code that could run.
pub fn lower(text: &str, memory: &Arc<Memory>) -> Result<LoadedModule> {
    let program = Program::link(vec![syntax::parse("sample.ptx", text)?])?;
    let module = LoadedModule::load(program, Arc::clone(memory), LoadOptions::default())?;
    module.validate()?;
    module.kernels().try_for_each(|kernel| kernel.prepare())?;
    Ok(module)
}
