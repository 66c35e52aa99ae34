//! The time from the text of a 10 MB module with 1,000 kernels to the start of its first launch.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use heddle_ptx::exec::Executor;
use heddle_ptx::link::Program;
use heddle_ptx::machine::LaunchId;
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadOptions, LoadedModule, syntax};

const KERNELS: usize = 1000;
/// Enough for 10 kB a kernel.
const STEPS: usize = 71;

fn module_text() -> Result<String, std::fmt::Error> {
    let mut text = String::from(".version 9.0\n.target sm_90\n.address_size 64\n");
    for kernel in 0..KERNELS {
        writeln!(text, ".visible .entry kernel{kernel}(.param .u64 data)\n{{")?;
        writeln!(text, "\t.reg .pred %p<{STEPS}>;\n\t.reg .f32 %f<{}>;\n\t.reg .b64 %rd1;", 2 * STEPS + 1)?;
        writeln!(text, "\tld.param.u64 %rd1, [data];\n\tmov.f32 %f0, 0f3F800000;")?;
        for step in 0..STEPS {
            let (sum, loaded, next) = (2 * step, 2 * step + 1, 2 * step + 2);
            writeln!(text, "\tld.global.f32 \t%f{loaded}, [%rd1+{}];", 4 * step)?;
            writeln!(text, "\tfma.rn.f32 \t%f{next}, %f{loaded}, %f{sum}, 0f{:08X};", 0x4000_0000 + kernel)?;
            writeln!(text, "\tsetp.lt.f32 \t%p{step}, %f{next}, 0f00000000;\n\t@%p{step} bra \t$L__BB{kernel}_1;")?;
        }
        writeln!(text, "\tst.global.f32 [%rd1], %f{};\n$L__BB{kernel}_1:\n\tret;\n}}", 2 * STEPS)?;
    }
    Ok(text)
}

pub fn report() -> Result<(), Box<dyn std::error::Error>> {
    let text = module_text()?;
    println!("{:.1} MB of PTX, {KERNELS} kernels", text.len() as f64 / 1e6);
    let memory = Arc::new(Memory::new(1 << 30));
    let executor = Executor::new(Arc::clone(&memory), 1, 64);
    let data = memory.allocate(4 * STEPS as u64)?;

    let start = Instant::now();
    let program = Program::link(vec![syntax::parse("large.ptx", text)?])?;
    let module = LoadedModule::load(program, memory, LoadOptions::default())?;
    println!("loaded after {:.1?}", start.elapsed());
    let kernel = module.kernel("kernel999").ok_or("the last kernel is missing")?;
    executor
        .begin_launch(LaunchId(0), Arc::new(KernelInfo::new(kernel, [1; 3], [32, 1, 1], data.to_le_bytes().into())))?;
    println!("first launch begun after {:.1?}", start.elapsed());
    let start = Instant::now();
    module.validate()?;
    println!("checking every body would add {:.1?}\n", start.elapsed());
    Ok(())
}
