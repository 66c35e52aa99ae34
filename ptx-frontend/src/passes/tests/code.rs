use super::{kernel, memory};
use crate::ir::{Function, Opcode, Operand};
use crate::machine::Unit;
use crate::passes::Pass;

/// The machine operations of `body`, less those that load arguments and special registers, and the exit.
#[track_caller]
fn code_with(declarations: &str, body: &str, registers: Option<(u32, u32)>) -> String {
    let kernel = kernel(declarations, body, &memory(), true);
    if let Some((registers, local_bytes)) = registers {
        kernel.set_resources(registers, 0, local_bytes);
    }
    let ops = &kernel.executable().unwrap().machine.ops;
    let shown = ops.iter().filter(|op| !matches!(op.unit, Unit::Uniform | Unit::SpecialRegister));
    shown.map(|op| op.mnemonic).collect::<Vec<_>>().join(" ").trim_end_matches(" EXIT").into()
}

#[track_caller]
fn code(body: &str) -> String {
    code_with("", body, None)
}

fn count(code: &str, mnemonic: &str) -> usize {
    code.split(' ').filter(|word| *word == mnemonic).count()
}

/// `text` so many times, with `#` for the number of each.
fn repeated(times: u32, text: &str) -> String {
    (0..times).map(|index| text.replace('#', &index.to_string())).collect()
}

#[test]
fn copies_constants_and_offsets_fold_away() {
    let body = "mov.u32 %r0, 3; add.s32 %r1, %r0, 5; cvta.to.global.u64 %d0, %out; add.s64 %d1, %d0, 16;
                mul.lo.s32 %r2, %t, %t; mov.u32 %r3, %t; add.s32 %r4, %r3, %r1; st.global.u32 [%d1+4], %r4;";
    assert_eq!(code(body), "IADD3 STG");
}

#[test]
fn a_repeated_computation_is_done_once() {
    let body = "mul.lo.s32 %r0, %t, %n; mul.lo.s32 %r1, %t, %n; st.global.v2.u32 [%out], {%r0, %r1};";
    assert_eq!(code(body), "IMAD STG");
}

#[test]
fn an_element_address_is_one_wide_multiply_add() {
    let body = "cvt.s64.s32 %d0, %t; shl.b64 %d1, %d0, 2; add.s64 %d2, %out, %d1; st.global.u32 [%d2], %t;";
    assert_eq!(code(body), "IMAD.WIDE STG");
}

#[test]
fn a_local_address_has_no_upper_half() {
    let body = "mov.u64 %d0, stack; mul.wide.u32 %d1, %t, 4; add.s64 %d2, %d0, %d1; st.local.u32 [%d2], %t;";
    assert!(!code(body).contains("WIDE") && !code(body).contains(".X"), "{}", code(body));
}

#[test]
fn operations_fold_into_those_with_three_inputs() {
    let stored = |body| code(&format!("mov.u32 %r0, %laneid; {body} st.global.u32 [%out], %r2;"));
    assert_eq!(stored("add.s32 %r1, %t, %n; sub.s32 %r2, %r1, %r0;"), "IADD3 STG");
    assert_eq!(
        stored("not.b32 %r3, %t; and.b32 %r1, %r3, %n; and.b32 %r4, %t, %r0; xor.b32 %r2, %r1, %r4;"),
        "LOP3 STG"
    );
    assert_eq!(stored("neg.f32 %r3, %t; mul.f32 %r1, %r3, %n; add.f32 %r2, %r1, %r0;"), "FFMA STG");
    assert_eq!(stored("mul.rn.f32 %r1, %t, %n; add.rn.f32 %r2, %r1, %r0;"), "FMUL FADD STG");
    let chained = "setp.lt.s32 %p0, %t, %n; setp.gt.s32 %p1, %r0, 3; and.pred %p2, %p0, %p1; selp.b32 %r2, %t, 0, %p2;";
    assert_eq!(stored(chained), "ISETP PLOP3 SEL STG");
}

#[test]
fn shared_loads_merge_where_their_alignment_is_sure() {
    let loads = |scale: u32, between: &str| {
        let body = format!(
            "mov.u32 %r8, tile; mad.lo.s32 %r9, %t, {scale}, %r8; ld.shared.u32 %r0, [%r9]; {between}
             ld.shared.u32 %r3, [%r9+12]; ld.shared.u32 %r1, [%r9+4]; ld.shared.u32 %r2, [%r9+8];
             st.global.v4.u32 [%out], {{%r0, %r1, %r2, %r3}};"
        );
        count(&code(&body), "LDS")
    };
    assert_eq!([loads(16, ""), loads(8, ""), loads(4, ""), loads(16, "bar.sync 0;")], [1, 2, 4, 3]);
}

#[test]
fn a_short_branch_becomes_guards_and_a_long_one_reconverges() {
    let skipped = |length| {
        let chain = repeated(length, "mul.lo.s32 %t, %t, %t;");
        code(&format!("setp.lt.s32 %p0, %t, %n; @%p0 bra JOIN; {chain} JOIN: st.global.u32 [%out], %t;"))
    };
    assert_eq!(skipped(2), "ISETP IMAD IMAD STG");
    assert_eq!(skipped(12), format!("ISETP BSSY BRA {}BSYNC STG", "IMAD ".repeat(12)));
}

#[test]
fn a_branch_to_the_end_is_a_guarded_exit() {
    assert_eq!(code("setp.ge.s32 %p0, %t, %n; @%p0 bra END; st.global.u32 [%out], %t; END:"), "ISETP EXIT STG");
}

fn summing_loop(pragma: &str, extra: &str) -> String {
    code(&format!(
        "mov.u32 %r0, %t; mov.u32 %r1, 0; mov.u64 %d0, %out;
         TOP: {pragma} ld.global.u32 %r2, [%d0]; xor.b32 %r1, %r1, %r2; {extra}
         add.s64 %d0, %d0, 4; add.s32 %r0, %r0, 1; setp.lt.s32 %p0, %r0, %n; @%p0 bra TOP;
         st.global.u32 [%out], %r1;"
    ))
}

#[test]
fn a_counted_loop_is_unrolled_if_its_loads_can_overlap() {
    assert_eq!(count(&summing_loop("", ""), "LDG"), 4 + 2 + 1);
    assert!(summing_loop("", "").contains("LDG LDG LDG LDG"));
    assert_eq!(count(&summing_loop(".pragma \"nounroll\";", ""), "LDG"), 1);
    assert_eq!(count(&summing_loop("", "st.global.u32 [%out], %r1;"), "LDG"), 1);
}

#[test]
fn a_loop_of_a_few_known_trips_is_flattened() {
    let squares = |trips| {
        code(&format!(
            "mov.u32 %r0, 0; TOP: mul.lo.s32 %t, %t, %t; setp.eq.s32 %p0, %r0, {trips}; @%p0 bra LAST;
             bar.sync 0; add.s32 %r0, %r0, 1; bra TOP; LAST: st.global.u32 [%out], %t;"
        ))
    };
    assert_eq!(["IMAD", "BAR", "BRA"].map(|mnemonic| count(&squares(2), mnemonic)), [3, 2, 0]);
    assert_eq!(count(&squares(1000), "IMAD"), 1);
}

#[test]
fn values_spill_if_the_real_compiler_spilled() {
    let body =
        repeated(24, "ld.volatile.global.f32 %f#, [%out];") + &repeated(24, "st.volatile.global.f32 [%out], %f#;");
    let spills = |local_bytes| ["STL", "LDL"].map(|name| count(&code_with("", &body, Some((24, local_bytes))), name));
    // The kernel's own variable takes 64 bytes.
    assert_eq!([spills(64), spills(64 + 16)], [[0, 0], [4, 4]]);
}

#[test]
fn a_loop_keeps_neither_invariants_nor_copies() {
    let code =
        summing_loop(".pragma \"nounroll\";", "mul.hi.u32 %r3, %t, %n; rem.u32 %r4, %r1, %n; max.u32 %r1, %r4, %r3;");
    let (before, within) = code.split_once("LDG").unwrap();
    assert_eq!([count(before, "MUFU.RCP"), count(within, "IMAD.HI"), count(within, "MOV")], [1, 1, 0], "{code}");
}

#[test]
fn loads_rise_as_far_as_registers_and_stores_allow() {
    let sum = |store: &str| {
        let terms: String = (0..24)
            .map(|i| format!("ld.global.f32 %f{}, [%d0+{}]; add.f32 %f0, %f0, %f{0}; {store}", i + 1, 4 * i))
            .collect();
        format!("mul.wide.u32 %d1, %t, 4; add.s64 %d0, %out, %d1; mov.b32 %f0, %t; {terms} st.global.f32 [%out], %f0;")
    };
    let first_loads = |body: &str, registers| {
        let code = code_with("", body, Some((registers, 0)));
        count(code.split_once("FADD").unwrap().0, "LDG")
    };
    assert_eq!(first_loads(&sum(""), 64), 24);
    assert!((6..12).contains(&first_loads(&sum(""), 16)));
    assert_eq!(first_loads(&sum("st.global.f32 [%out], %f0;"), 64), 1);
}

#[test]
fn the_sequences_of_independent_instructions_interleave() {
    let body =
        "mov.u32 %r0, %laneid; ex2.approx.f32 %f0, %t; ex2.approx.f32 %f1, %r0; st.global.v2.f32 [%out], {%f0, %f1};";
    assert_eq!(code(body), "FSETP FSETP FMUL FMUL MUFU MUFU FMUL FMUL STG");
}

#[test]
fn atomics_take_the_forms_that_ptxas_gives_them() {
    let address = "mov.u32 %r8, tile; mad.lo.s32 %r9, %t, 4, %r8;";
    assert_eq!(count(&code(&format!("{address} atom.shared.add.u32 %r0, [%r9], 1;")), "ATOMS.POPC.INC"), 1);
    assert_eq!(count(&code(&format!("{address} atom.shared.add.f32 %f0, [%r9], 1.0;")), "ATOMS.CAST.SPIN"), 1);
    assert!(code("atom.global.add.u32 %r0, [%out], 1;").ends_with("ISETP POPC RED"));
    assert_eq!(code("atom.global.add.f32 %f0, [%out], %t;"), "REDG");
}

#[test]
fn a_recursive_function_saves_what_it_keeps_across_calls() {
    let function = |call: &str| {
        format!(
            ".func (.reg .b32 %y) f(.reg .b32 %x) {{ .reg .b32 %z; mov.u32 %z, 1; {call} add.s32 %y, %x, %z; ret; }}"
        )
    };
    let saved =
        |call| count(&code_with(&function(call), "call (%r0), f, (%t); st.global.u32 [%out], %r0;", None), "STL");
    assert_eq!([saved(""), saved("call (%z), f, (%x);")], [0, 7]);
}

/// Rewrites one constant that no other test uses.
fn replace_magic_number(function: &mut Function) {
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if matches!(inst.opcode, Opcode::Compute(_))
            && inst.srcs.get(1).and_then(|it| it.constant()) == Some(0xfeed_f00d)
        {
            inst.srcs[1] = Operand::word(0);
        }
    }
}

inventory::submit!(Pass { name: "magic-number", after: "tidy-branches", run: replace_magic_number });

#[test]
fn a_registered_pass_runs_in_its_place() {
    assert_eq!(code("xor.b32 %r0, %t, 0xfeedf00d; st.global.u32 [%out], %r0;"), "STG");
}

#[test]
fn the_listing_shows_each_operation_beside_its_ptx() {
    let listing = kernel("", "\nst.global.u32 [%out], %t;", &memory(), true).listing().unwrap();
    let line = listing.lines().find(|line| line.contains("STG")).unwrap();
    assert!(
        listing.starts_with("k:\n") && line.contains("Memory") && line.ends_with(": st.global.u32 [%out], %t;"),
        "{listing}"
    );
}

#[test]
fn constants_are_loaded_near_their_use_and_so_take_few_rows() {
    let terms: String = (0..80)
        .map(|i| {
            format!("ld.const.f32 %f1, [w+{0}]; ld.global.f32 %f2, [%d0+{0}]; fma.rn.f32 %f0, %f1, %f2, %f0;", 4 * i)
        })
        .collect();
    let body = format!("mad.wide.u32 %d0, %t, 4, %out; mov.b32 %f0, %t; {terms} st.global.f32 [%out], %f0;");
    let kernel = kernel(".const .align 4 .f32 w[80];", &body, &memory(), true);
    kernel.set_resources(32, 0, 0);
    let rows = kernel.executable().unwrap().routines[0].rows;
    assert!(rows <= 40, "{rows} rows");
}

#[test]
fn what_a_loop_does_not_use_spills_outside_it() {
    let body = repeated(8, "ld.volatile.global.f32 %f1#, [%out];")
        + "TOP: .pragma \"nounroll\"; bar.sync 0;"
        + &repeated(10, "ld.volatile.global.f32 %f2#, [%out];")
        + &repeated(10, "st.volatile.global.f32 [%out], %f2#;")
        + "add.s32 %t, %t, 1; setp.lt.s32 %p0, %t, %n; @%p0 bra TOP;"
        + &repeated(8, "st.volatile.global.f32 [%out], %f1#;");
    let code = code_with("", &body, Some((16, 64 + 16)));
    let (before, rest) = code.split_once("BAR").unwrap();
    let (within, after) = rest.split_once("BRA").unwrap();
    assert_eq!([count(before, "STL"), count(within, "STL"), count(after, "LDL")], [4, 0, 4], "{code}");
}

#[test]
fn a_spelt_out_wide_multiply_add_is_split() {
    let body = "ld.global.u64 %d0, [%out]; mad.wide.u32 %d1, %t, %t, %d0; st.global.u64 [%out], %d1;";
    assert_eq!(code(body), "LDG IMAD.WIDE IADD3 IADD3.X STG");
}
