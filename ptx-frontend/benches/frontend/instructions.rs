//! The time that a warp's register-to-register instruction takes, with its registers in the host's L1 cache.

use std::hint::black_box;
use std::time::Instant;

use heddle_ptx::isa::{self, FloatEnvironment, Form, Operation, Registers, Row, SimdLevel, Slot};
use heddle_ptx::syntax::ast::Statement;
use heddle_ptx::syntax::{self, Type};

const INSTRUCTIONS: &str = "
    mov.b32 d, a; add.s32 d, a, b; mad.lo.s32 d, a, b, c; shl.b32 d, a, b; shr.s32 d, a, b; shf.l.wrap.b32 d, a, b, c;
    min.s32 d, a, b; lop3.b32 d, a, b, c, 0x96; prmt.b32 d, a, b, c; bfe.u32 d, a, b, c; popc.b32 d, a;
    mul.hi.u32 d, a, b; div.s32 d, a, b; addc.cc.u32 d, a, b; selp.b32 d, a, b, c; and.pred d, a, b;
    setp.lt.s32 d, a, b; setp.lt.f32 d, a, b; setp.lt.s64 d, a, b; setp.lt.f64 d, a, b;
    add.s64 d, a, b; mul.wide.s32 d, a, b; mad.wide.s32 d, a, b, c; shl.b64 d, a, b; mul.lo.s64 d, a, b; div.u64 d, a, b;
    add.f32 d, a, b; fma.rn.f32 d, a, b, c; fma.rn.ftz.f32 d, a, b, c; fma.rm.f32 d, a, b, c; max.f32 d, a, b;
    div.rn.f32 d, a, b; sqrt.rn.f32 d, a; rsqrt.approx.f32 d, a; ex2.approx.ftz.f32 d, a; lg2.approx.f32 d, a;
    sin.approx.f32 d, a; add.f64 d, a, b; fma.rn.f64 d, a, b, c; div.rn.f64 d, a, b;
    add.f16x2 d, a, b; fma.rn.f16x2 d, a, b, c; fma.rn.bf16x2 d, a, b, c;
    cvt.s64.s32 d, a; cvt.rn.f32.s32 d, a; cvt.rn.f32.u32 d, a; cvt.rzi.s32.f32 d, a; cvt.f64.f32 d, a;
    cvt.rn.f32.f64 d, a; cvt.f32.f16 d, a; cvt.rn.f16.f32 d, a; cvt.sat.f32.f32 d, a;
    cvt.rn.satfinite.e4m3x2.f32 d, a, b; add.rz.f64 d, a, b; vadd4.u32.u32.u32 d, a, b, c;";

pub fn report() -> heddle_ptx::Result<()> {
    let module = syntax::parse("bench", format!(".version 9.0\n.target sm_90\n.entry k {{ {INSTRUCTIONS} }}"))?;
    let _environment = FloatEnvironment::enter();
    println!("ns a warp instruction, from the least SIMD level to the best, then the best with half the lanes");
    for statement in module.functions[0].parse_body()? {
        let Statement::Instruction(instruction) = statement else { continue };
        let Some(decoded) = isa::decode(&instruction, &|_| None)? else { continue };
        let runs = SimdLevel::available().map(|level| (level, u32::MAX)).chain([(SimdLevel::best(), 0x5555_5555)]);
        let times: Vec<_> =
            runs.map(|(level, mask)| format!("{:7.1}", nanoseconds(level, decoded.form, mask))).collect();
        println!("{:30}{}", instruction.mnemonic(), times.concat());
    }
    Ok(())
}

/// The best of several short runs, so that other work on the host counts for little.
fn nanoseconds(level: SimdLevel, form: Form, mask: u32) -> f64 {
    const CALLS: u32 = 1000;
    let slots = |first: usize, types: &[Type]| -> Vec<_> {
        (0..types.len()).map(|index| Slot::row(first + 2 * index)).collect()
    };
    let operation =
        Operation::at_level(level, form, &slots(8, &form.destination_types()), &slots(0, &form.source_types()));
    let mut rows = [Row(std::array::from_fn(|lane| (1.0 + lane as f32 / 7.0).to_bits())); 16];
    let mut registers = Registers { rows: &mut rows, predicates: &mut [0x1234_5678; 16], pool: &[] };
    let mut run = || {
        let start = Instant::now();
        (0..CALLS).for_each(|_| black_box(&operation).execute(&mut registers, mask));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..20).map(|_| run()).fold(f64::INFINITY, f64::min)
}
