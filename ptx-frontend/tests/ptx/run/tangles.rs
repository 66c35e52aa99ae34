//! Random control flow, irreducible loops and recursion included, against one thread at a time in Rust.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::device::Run;

const BLOCKS: usize = 7;
const REGISTERS: usize = 4;
/// How many blocks one call may run.
const FUEL: u32 = 9;

/// `x[to] = x[a] * 5 + x[b]`, perhaps guarded and perhaps through a call, then a branch on a bit of `x[a]`.
#[derive(Clone, Debug)]
struct Block {
    registers: [usize; 3],
    is_guarded: bool,
    recurses: bool,
    bit: u32,
    /// One past the last block is the return.
    targets: [usize; 2],
}

fn block() -> impl Strategy<Value = Block> {
    let (registers, targets) = (prop::array::uniform3(0..REGISTERS), prop::array::uniform2(0..=BLOCKS));
    (registers, any::<bool>(), prop::bool::weighted(0.15), 0..5u32, targets).prop_map(
        |(registers, is_guarded, recurses, bit, targets)| Block { registers, is_guarded, recurses, bit, targets },
    )
}

fn ptx(blocks: &[Block]) -> String {
    let mut text = format!(
        ".func (.reg .b32 r) f(.reg .b32 seed, .reg .b32 depth) {{
            .reg .b32 x<{REGISTERS}>, fuel, bits, deeper; .reg .pred p, q;
            mov.u32 x0, seed; add.u32 x1, seed, 11; shr.u32 x2, seed, 1; mov.u32 x3, depth; mov.u32 fuel, {FUEL};\n"
    );
    for (index, Block { registers: [to, a, b], is_guarded, recurses, bit, targets: [yes, no] }) in
        blocks.iter().enumerate()
    {
        let guard = if *is_guarded { "@p" } else { "" };
        let call = format!("setp.gt.u32 q, depth, 0; sub.u32 deeper, depth, 1; @q call (x{b}), f, (x{to}, deeper);");
        writeln!(
            text,
            "b{index}: sub.u32 fuel, fuel, 1; setp.eq.u32 q, fuel, 0; @q bra b{BLOCKS};
                and.b32 bits, x{a}, {}; setp.ne.u32 p, bits, 0; {guard} mad.lo.u32 x{to}, x{a}, 5, x{b}; {}
                @p bra b{yes}; bra b{no};",
            1 << bit,
            if *recurses { &call } else { "" }
        )
        .unwrap();
    }
    text + &format!("b{BLOCKS}: xor.b32 x0, x0, x1; add.u32 x2, x2, x3; sub.u32 r, x0, x2; }}")
}

fn evaluate(blocks: &[Block], seed: u32, depth: u32) -> u32 {
    let (mut x, mut at) = ([seed, seed.wrapping_add(11), seed >> 1, depth], 0);
    for _ in 1..FUEL {
        let Some(&Block { registers: [to, a, b], is_guarded, recurses, bit, targets }) = blocks.get(at) else { break };
        let holds = x[a] >> bit & 1 != 0;
        if holds || !is_guarded {
            x[to] = x[a].wrapping_mul(5).wrapping_add(x[b]);
        }
        if recurses && depth > 0 {
            x[b] = evaluate(blocks, x[to], depth - 1);
        }
        at = targets[usize::from(!holds)];
    }
    (x[0] ^ x[1]).wrapping_sub(x[2].wrapping_add(x[3]))
}

#[test]
fn each_lane_computes_what_it_would_alone_and_the_warp_meets_again() {
    let config =
        ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let check = |blocks: Vec<Block>| {
        let body = "call (%v), f, (%t, 2); activemask.b32 %r2; xor.b32 %v, %v, %r2;";
        Run::new(1, 32).gives(&ptx(&blocks), body, |t| !evaluate(&blocks, t, 2));
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(block(), BLOCKS), check).unwrap();
}
