//! `cargo bench -p heddle-ptx --bench frontend`: how soon a large module can start, and what an instruction costs.

mod instructions;
mod large_module;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    large_module::report()?;
    Ok(instructions::report()?)
}
