use super::ast::{Immediate, Instruction, Module, Operand, SourceLocation, Statement};
use super::*;
use crate::{Error, ErrorKind};

const HEADER: &str = ".version 8.0\n.target sm_90a, debug\n.address_size 64\n";

fn module(text: &str) -> Module {
    parse("test.ptx", format!("{HEADER}{text}")).unwrap()
}

/// The error in `text` or in one of its bodies. Its first line is line 4.
fn error(text: &str) -> Error {
    let bodies = |module: Module| module.functions.iter().try_for_each(|function| function.parse_body().map(drop));
    parse("test.ptx", format!("{HEADER}{text}")).and_then(bodies).unwrap_err()
}

fn with_instruction(text: &str, check: impl FnOnce(&Instruction)) {
    let module = module(&format!(".entry k {{ {text} }}"));
    match module.functions[0].parse_body().unwrap().last() {
        Some(Statement::Instruction(instruction)) => check(instruction),
        other => panic!("{other:?}"),
    }
}

#[test]
fn constants_follow_c() {
    use Immediate::*;
    let cases = [
        ("1 + 2 * 3 - 4", Integer(3)),
        ("-(1 << 4) >> 2", Integer(-4)),
        ("-1U >> 60", Integer(15)),
        ("010 + 0x10 + 0b10", Integer(26)),
        ("0xe+1", Integer(15)),
        ("-1 < 1U ? 5 : 6", Integer(6)),
        ("(.s64) 0xffffffffffffffff / 2", Integer(0)),
        ("!0 && ~0 == -1", Integer(1)),
        ("WARP_SZ % 5", Integer(2)),
        ("0f7FC00001", Single(0x7fc0_0001)),
        ("0dC000000000000000", Double(-2.0)),
        ("1.5e+1 / 2. + .5", Double(8.0)),
    ];
    for (text, value) in cases {
        with_instruction(&format!("mov.b64 a, {text};"), |mov| assert_eq!(mov.operands[1], Operand::Immediate(value)));
    }
}

#[test]
fn operands_of_every_shape() {
    use Operand::*;
    with_instruction(
        "@!%p1 x.shared::cta.2d.L2::128B {a, _}|p, [%rd1+-4], [16], [t, {x}], %tid.x, v+8, v[i+1], !p, -a.b0;",
        |x| {
            assert_eq!(x.mnemonic(), "x.shared::cta.2d.L2::128B");
            assert!(x.guard.unwrap().negated);
            let expected = [
                Pair(Box::new(Vector(vec![Name("a"), Sink])), Box::new(Name("p"))),
                Address(Some("%rd1"), -4),
                Address(None, 16),
                Coordinates(vec![Name("t"), Vector(vec![Name("x")])]),
                Component("%tid", "x"),
                Offset("v", 8),
                Element { array: "v", register: Some("i"), index: 1 },
                Not("p"),
                Minus(Box::new(Component("a", "b0"))),
            ];
            assert_eq!(x.operands, expected);
        },
    );
    with_instruction("call.uni (r), f, ();", |call| {
        assert_eq!(call.operands, [List(vec![Name("r")]), Name("f"), List(vec![])]);
    });
}

#[test]
fn initializers_are_laid_out_like_c() {
    let module = module(
        ".global .u16 grid[][3] = {{1, 2}, {3}};
         .const .align 8 .u8 p[8] = {0xFF(generic(grid)+2), 0xFF00(grid), 0xFF00(0x1234)};
         .global .attribute(.managed) .v2 .f32 v = {1.0, -2}, w;
         .global .samplerref s = {filter_mode = nearest};",
    );
    let [grid, p, v, w, s] = &module.variables[..] else { panic!() };
    assert_eq!((grid.size, &grid.initializer.bytes[..]), (12, &[1, 0, 2, 0, 0, 0, 3, 0][..]));
    let relocations: Vec<_> =
        p.initializer.relocations.iter().map(|r| (r.offset, r.generic, r.addend, r.shift)).collect();
    assert_eq!((relocations, p.initializer.bytes[2]), (vec![(0, true, 2, 0), (1, false, 0, 8)], 0x12));
    assert_eq!(v.initializer.bytes, [1f32.to_le_bytes(), (-2f32).to_le_bytes()].concat());
    assert_eq!((w.managed, w.size, w.align), (true, 8, 8));
    assert_eq!(s.initializer.fields, [("filter_mode".to_owned(), "nearest".to_owned())]);
}

#[test]
fn a_pointer_parameter_keeps_its_own_alignment() {
    let module = module(
        ".entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b, .param .align 16 .b8 c[20]) .maxntid 128, 2 {}",
    );
    assert_eq!(module.functions[0].signature.parameter_layout(), (vec![0, 8, 16], 36));
    assert_eq!(module.functions[0].directives.max_threads, Some([128, 2, 1]));
}

#[test]
fn debug_information_is_read_or_skipped() {
    let module = module(".file 1 \"/src\" \"a.cu\"\n.section .debug_info { .b8 1, 2\n.b32 .debug_abbrev\n$L: }");
    assert_eq!(module.files[&1], "/src/a.cu");
    with_instruction(".loc 1 7 3, function_name $L__s+2, inlined_at 1 9 1\n ret;", |ret| {
        assert_eq!((ret.location, ret.line), (Some(SourceLocation { file: 1, line: 7, column: 3 }), 5));
    });
}

#[test]
fn braces_in_comments_and_strings_do_not_end_a_body() {
    let module =
        module(".func f { // }\n /* } \n */ .pragma \"}\", \"//\"; { } }\n.func g {\n t: .branchtargets L<2>, M; }");
    assert_eq!(module.functions[0].parse_body().unwrap().len(), 4);
    assert_eq!(module.functions[1].line, 7);
    let targets = ["L0", "L1", "M"].map(String::from).to_vec();
    assert_eq!(module.functions[1].parse_body().unwrap(), [Statement::BranchTargets { name: "t", targets }]);
}

#[test]
fn a_file_from_windows_reads_like_a_clean_one() {
    let clean = format!("{HEADER}.entry k\n{{\n// note\nret;\n}}\n");
    let saved = parse("a", format!("\u{feff}{}\0", clean.replace('\n', "\r\n"))).unwrap();
    let clean = parse("a", clean).unwrap();
    assert_eq!(saved.functions[0].parse_body().unwrap(), clean.functions[0].parse_body().unwrap());
}

#[test]
fn errors_give_line_excerpt_and_cause() {
    let missing = error(".entry k {\n\tadd.s32\ta, b, c\n\tret;\n}");
    assert_eq!(missing.to_string(), "test.ptx:5: expected `;`, found `ret`\n     5 | add.s32 a, b, c");
    for (text, line, cause) in [
        ("\n.entry k {\n", 5, "never closed"),
        (".global .u32 a[1] = {1, 2};", 4, "more than"),
        (".shared .u32 a = 1;", 4, "initializer"),
        (".global .align 3 .u32 a;", 4, "power of two"),
        (".global .u32 a = 1 / 0;", 4, "divides by zero"),
        (".global .u32 a = 1.5;", 4, "floating-point"),
        (".entry k {\nmov.u64 a, 99999999999999999999;}", 5, "64 bits"),
        (".bogus", 4, "unknown directive"),
        ("é", 4, "unexpected character"),
    ] {
        let error = error(text);
        assert!(error.line() == Some(line) && error.cause().contains(cause), "{error}");
    }
}

#[test]
fn limits_are_refused_by_name() {
    let deep = 10_000;
    for text in [
        format!(".entry k {}{}", "{".repeat(deep), "}".repeat(deep)),
        format!(".entry k {{ ld a, {}; }}", "[".repeat(deep)),
        format!(".global .u32 a = {};", "(-".repeat(deep)),
        format!(".global .u32 a = {};", "1?1:".repeat(deep)),
        format!(".global .u32 a{};", "[1]".repeat(deep)),
        ".global .u32 a[4000000000][4000000000];".to_owned(),
        ".global .u8 a[2][4000000000] = {{1}, {1}};".to_owned(),
        ".global .u32 a<4000000000>;".to_owned(),
    ] {
        assert_eq!(error(&text).kind(), ErrorKind::Limit, "{text:.40}");
    }
}
