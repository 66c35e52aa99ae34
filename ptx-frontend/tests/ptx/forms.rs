//! Every register-to-register form on a bare register file, at each level of vector instructions.

use heddle_ptx::isa::{self, Argument, Flags, Form, LANES, Op, Operation, Pool, Registers, Row, SimdLevel, Slot};
use heddle_ptx::syntax::ast::{Operand, Statement};
use heddle_ptx::syntax::{self, Type};
use heddle_ptx::{ErrorKind, Result};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::vectors::{CASES, Column, VECTORS, Vector, assert_none};

/// The rows set aside for each register: enough for the widest.
const STRIDE: usize = 4;

/// Straight-line code. Register `n` is predicate `n`, or starts at row `n * STRIDE`; the last one is the carry flag.
struct Code {
    registers: Vec<(String, Type)>,
    steps: Vec<(Form, Vec<Slot>, Vec<Slot>)>,
    pool: Pool,
}

fn slot(index: usize, ty: Type) -> Slot {
    if ty == Type::Pred { Slot::predicate(index) } else { Slot::row(index * STRIDE) }
}

fn compile(mut registers: Vec<(String, Type)>, ptx: &str) -> Result<Code> {
    let module = syntax::parse("form", format!(".version 9.0\n.target sm_90\n.entry k {{ {ptx} }}"))?;
    let (mut steps, mut pool) = (Vec::new(), Pool::default());
    let body = module.functions[0].parse_body()?;
    registers.extend(body.iter().filter_map(|statement| match statement {
        Statement::Registers(declared) => Some((declared.name.to_owned(), declared.ty)),
        _ => None,
    }));
    let index = |operand: &Operand| registers.iter().position(|(name, _)| *operand == Operand::Name(name));
    for statement in &body {
        let Statement::Instruction(instruction) = statement else { continue };
        let decoded = isa::decode(instruction, &|operand| Some(registers[index(operand)?].1))?.unwrap();
        let mut place = |(argument, ty): (&Argument, Type)| match argument {
            Argument::Named(operand) => slot(index(operand).unwrap(), ty),
            Argument::Immediate(bits) => pool.constant(ty, *bits).unwrap(),
            Argument::Carry => Slot::predicate(registers.len()),
            Argument::Sink => Slot::SINK,
        };
        let destinations = decoded.destinations.iter().zip(decoded.form.destination_types()).map(&mut place).collect();
        let sources = decoded.sources.iter().zip(decoded.form.source_types()).map(&mut place).collect();
        steps.push((decoded.form, destinations, sources));
    }
    Ok(Code { registers, steps, pool })
}

fn compile_vector(vector: &Vector) -> Code {
    let name = |prefix: &str, columns: &[Column]| {
        columns.iter().enumerate().map(|(index, column)| (format!("%{prefix}{index}"), column.ty)).collect::<Vec<_>>()
    };
    compile([name("i", &vector.inputs), name("o", &vector.outputs)].concat(), &vector.ptx).unwrap()
}

/// The values of the last `outputs` registers, given those of the first ones.
fn run(code: &Code, level: SimdLevel, inputs: &[&[u64]], outputs: usize) -> Vec<Vec<u64>> {
    let mut rows = vec![Row::default(); code.registers.len() * STRIDE];
    let mut predicates = vec![0; code.registers.len() + 1];
    let mut registers = Registers { rows: &mut rows, predicates: &mut predicates, pool: code.pool.rows() };
    let mut results = vec![Vec::new(); outputs];
    for first in (0..inputs[0].len()).step_by(LANES) {
        for (index, (values, &(_, ty))) in inputs.iter().zip(&code.registers).enumerate() {
            for (lane, value) in values[first..].iter().take(LANES).enumerate() {
                registers.set_lane(slot(index, ty), ty, lane, value | 0xa5c3_96e1 & !ty.mask());
            }
        }
        for (form, destinations, sources) in &code.steps {
            Operation::at_level(level, *form, destinations, sources).execute(&mut registers, u32::MAX);
        }
        for (index, column) in (inputs.len()..).zip(&mut results) {
            let ty = code.registers[index].1;
            column.extend((0..LANES).map(|lane| registers.lane(slot(index, ty), ty, lane)));
        }
    }
    results
}

#[test]
fn every_form_gives_the_h100s_bits_at_every_simd_level() {
    assert_eq!(VECTORS.len(), 3814);
    assert_none(VECTORS.iter().filter_map(|vector| {
        let code = compile_vector(vector);
        let inputs: Vec<_> = vector.inputs.iter().map(|column| &column.values[..]).collect();
        let mut results = SimdLevel::available().map(|level| run(&code, level, &inputs, vector.outputs.len()));
        let baseline = results.next().unwrap();
        assert!(results.all(|other| other == baseline), "{} depends on the SIMD level", vector.name);
        vector.mismatch(&baseline)
    }));
}

/// Runs one form under a random mask, with its first destination on top of its first source, and compares each lane
/// with constant evaluation.
fn disagreement(form: Form, rng: &mut TestRng, mut draw: impl FnMut(&mut TestRng, usize) -> u64) -> Option<String> {
    let (source_types, destination_types) = (form.source_types(), form.destination_types());
    let slots = |types: &[Type]| types.iter().enumerate().map(|(index, &ty)| slot(index, ty)).collect::<Vec<_>>();
    let (sources, destinations) = (slots(&source_types), slots(&destination_types));
    let values: Vec<Vec<_>> =
        (0..LANES).map(|_| (0..sources.len()).map(|source| draw(rng, source)).collect()).collect();
    let mask = rng.next_u32() | rng.next_u32();
    for level in SimdLevel::available() {
        let (mut rows, mut predicates) = ([Row::splat(7); 4 * STRIDE], [0x5555_5555; 4]);
        let mut registers = Registers { rows: &mut rows, predicates: &mut predicates, pool: &[] };
        let read = |registers: &Registers, lane| -> Vec<_> {
            destinations.iter().zip(&destination_types).map(|(&slot, &ty)| registers.lane(slot, ty, lane)).collect()
        };
        for (lane, values) in values.iter().enumerate() {
            for ((&slot, &ty), &value) in sources.iter().zip(&source_types).zip(values) {
                registers.set_lane(slot, ty, lane, value);
            }
        }
        let before: Vec<_> = (0..LANES).map(|lane| read(&registers, lane)).collect();
        Operation::at_level(level, form, &destinations, &sources).execute(&mut registers, mask);
        for (lane, (values, before)) in values.iter().zip(before).enumerate() {
            let expected = if Row::holds(mask, lane) { form.evaluate(values)?.to_vec() } else { before };
            let got = read(&registers, lane);
            if got != expected {
                return Some(format!("{form:?} at {level:?}: {values:x?} gives {got:x?}, not {expected:x?}"));
            }
        }
    }
    None
}

#[test]
fn kernels_agree_with_constant_evaluation_and_keep_inactive_lanes() {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let cases = VECTORS.iter().flat_map(|vector| {
        let mut forms: Vec<_> = compile_vector(vector).steps.iter().map(|step| step.0).collect();
        if let "fma.rn.f32" | "fma.rn.ftz.f32" | "fma.rn.f64" = vector.name.as_str() {
            let fma = forms[0];
            let ops = [(false, false), (true, false), (false, true)]
                .map(|(negate_product, negate_addend)| Op::MulAdd { negate_product, negate_addend });
            forms.extend(ops.map(|op| Form::new(op, fma.ty).with(fma.flags)));
        }
        // Comparisons and conversions have many forms for each kernel; the rest get more cases.
        let rounds = if vector.name.starts_with("set") || vector.name.starts_with("cvt") { 1 } else { 4 };
        forms.repeat(rounds).into_iter().map(move |form| (vector, form))
    });
    assert_none(cases.filter_map(|(vector, form)| {
        let mut case = 0;
        disagreement(form, &mut rng, |rng, source| {
            if source == 0 || rng.next_u32() % 4 == 0 {
                case = rng.next_u32() as usize % CASES;
            }
            let recorded = vector.inputs.get(source).map(|column| column.values[case]);
            recorded.filter(|_| rng.next_u32() % 8 != 0).unwrap_or_else(|| rng.next_u64())
        })
    }));
}

#[test]
fn a_fused_multiply_and_add_changes_no_value() {
    for (name, ty, flags) in [
        ("fma.rn.f32", Type::F32, Flags::NONE),
        ("fma.rn.ftz.f32", Type::F32, Flags::FTZ),
        ("fma.rn.f64", Type::F64, Flags::NONE),
    ] {
        let inputs = &VECTORS.iter().find(|vector| vector.name == name).unwrap().inputs;
        let apply = |op, sources: &[u64]| Form::new(op, ty).with(flags).evaluate(sources).unwrap()[0];
        for case in 0..CASES {
            let [a, b, c] = [0, 1, 2].map(|source| inputs[source].values[case]);
            let product = apply(Op::Mul, &[a, b]);
            let fused = |negate_product, negate_addend| apply(Op::MulAdd { negate_product, negate_addend }, &[a, b, c]);
            assert_eq!(fused(false, false), apply(Op::Add, &[product, c]));
            assert_eq!(fused(false, true), apply(Op::Sub, &[product, c]));
            assert_eq!(fused(true, false), apply(Op::Sub, &[c, product]));
        }
    }
}

fn small_program(ptx: &str) -> Result<Code> {
    let registers = [("a", Type::B32), ("d", Type::B32), ("p", Type::Pred), ("f", Type::F32), ("w", Type::U64)];
    compile(registers.map(|(name, ty)| (name.to_owned(), ty)).into(), ptx)
}

#[test]
fn immediates_negations_and_sinks() {
    for (ptx, expected) in [
        ("add.s32 d, a, -7;", 0xffff_fffe),
        ("mad.wide.s32 w, a, -1, 0x100000000; mov.b64 {d, _}, w;", 0xffff_fffb),
        ("add.f32 d, 1.5, 0f3F000000;", 2f32.to_bits()),
        ("setp.eq.s32 _|p, a, 5; selp.b32 d, 1, 2, p;", 2),
        ("setp.eq.s32 p, a, 5; selp.b32 d, 1, 2, !p;", 2),
        ("mov.pred p, -1; and.pred p, !p, 1; set.eq.or.u32.s32 d, a, 4, !p;", u32::MAX),
        ("add.cc.u32 _, a, 0xffffffff; addc.u32 d, 0, 0;", 1),
        ("lop3.b32 d, a, 6, 0, (0xf0 & ~0xcc);", 1),
        ("mov.b32 d, {0x1234, 0x5678};", 0x5678_1234),
        ("vadd.u32.u32.u32 d, a.b0, 3;", 8),
    ] {
        let results = run(&small_program(ptx).unwrap(), SimdLevel::best(), &[&[5]], 1);
        assert_eq!(results[0][0], u64::from(expected), "{ptx}");
    }
}

#[test]
fn malformed_forms_are_refused_with_their_cause() {
    for (ptx, cause) in [
        ("add.s32 d, a;", "`add.s32` takes 2 sources, not 1"),
        ("add.s32 d, a, w;", "`add.s32` needs .s32 where `w` is a .u64 register"),
        ("add.s32 d, a, f;", "`add.s32` needs .s32 where `f` is a .f32 register"),
        ("add.s32 d, a, 1.0;", "`add.s32` needs .s32, not a floating-point constant"),
        ("mov.f32 f, 0x3f800000;", "`mov.f32` needs .f32, not an integer constant"),
        ("add.s32 1, a, a;", "`add.s32` needs a register as its destination"),
        ("add.s32 d, [a], a;", "`add.s32` needs a .s32 register or constant as source 1"),
        ("add.b32 d, a, a;", "`add.b32` does not exist for .b32"),
        ("add.s33 d, a, a;", "`add.s33` needs 1 type, and `.s33` is none"),
        ("add.sat.u32 d, a, a;", "`add.sat.u32` cannot take `.sat`"),
        ("add.rn.rz.f32 f, f, f;", "`add.rn.rz.f32` cannot take `.rz`"),
        ("add.rn.s32 d, a, a;", "`add.rn.s32` takes no rounding"),
        ("addc.f32 f, f, f;", "`addc.f32` has no form with a carry"),
        ("mul.s32 d, a, a;", "`mul.s32` needs one of .lo, .hi, .wide"),
        ("sin.f32 f, f;", "`sin.f32` takes .approx"),
        ("cvt.rn.s32.f32 d, f;", "`cvt.rn.s32.f32` takes .rni or .rzi or .rmi or .rpi"),
        ("setp.lt.b32 p, a, a;", "`setp.lt.b32` needs one of .eq, .ne"),
        ("mov.b64 w, {a, a, a};", "`mov.b64` cannot split .b64 into 3 parts"),
        ("vadd.u32.u32.u32 d, a.b4, a;", "`vadd.u32.u32.u32` cannot take the selector `.b4`"),
    ] {
        let error = small_program(ptx).err().unwrap();
        assert_eq!((error.kind(), error.cause()), (ErrorKind::Invalid, cause));
    }
    for ptx in ["add.rn.f32x2 w, w, w;", "max.f32 f, f, f, f;", "cvt.rn.satfinite.e2m1x2.f32 d, f, f;"] {
        assert_eq!(small_program(ptx).err().unwrap().kind(), ErrorKind::Unsupported);
    }
}
