//! Writes random kernels that have no race, and so have one right result.
//!
//! Each thread owns 64 bytes of global, shared and local memory. In a template, `<a|b>` is a choice, `$r` is a random
//! register (`h`, `r`, `d`: 16, 32, 64 bits; `f`, `g`: f32, f64; `p`), `$R` may also be a constant, `$4` is an offset
//! with that alignment, and `$m` is a space and the register that points into it.

use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Two and a half warps.
pub const THREADS: u32 = 80;
/// The words of output that each thread has.
pub const WORDS: u32 = 64;

const REGISTERS: [(char, &str, u32); 6] =
    [('r', "b32", 6), ('d', "b64", 3), ('f', "f32", 3), ('g', "f64", 2), ('h', "b16", 2), ('p', "pred", 3)];

const COMPUTATIONS: &[&str] = &[
    "<add.s32|add.s32|sub.s32|mul.lo.s32|mul.hi.u32|and.b32|or.b32|xor.b32|min.s32|max.u32> $r, $R, $R;",
    "<shl.b32|shr.u32|shr.s32|div.u32|rem.u32|div.s32|rem.s32|mul24.lo.s32> $r, $R, $R;",
    "<mov.b32|mov.b32|not.b32|neg.s32|abs.s32|popc.b32|clz.b32|cvt.s32.s8|cvt.u32.u16|cvt.sat.u8.s32> $r, $R;",
    "<mad.lo.s32|bfe.u32|bfe.s32|prmt.b32|shf.l.wrap.b32|shf.r.clamp.b32|sad.u32> $r, $R, $R, $R;",
    "mov.u32 $r, <%tid.x|%ntid.x|%ctaid.x|%nctaid.x|%laneid|%tid.y|%lanemask_lt>;",
    "<add.s64|sub.s64|mul.lo.s64|and.b64|or.b64|xor.b64|min.s64|div.u64|rem.s64> $d, $D, $D;",
    "<shl.b64|shr.u64|shr.s64> $d, $D, $R;",
    "<mov.b64|neg.s64|not.b64|cvt.s64.s32> $d, $d;",
    "<mul.wide.s32|mul.wide.u32> $d, $R, $R;",
    "<cvt.s64.s32|cvt.u64.u32> $d, $r;",
    "<cvt.u32.u64 $r, $d|cvt.u16.u32 $h, $r|cvt.u32.u16 $r, $h|cvt.s32.s16 $r, $h|cvt.s64.s16 $d, $h|cvt.s16.s8 $h, $h>;",
    "<add.s16|mul.lo.s16|and.b16|min.s16|div.u16|add.f16> $h, $h, $h;",
    "mov.<b64 $d, {$R, $R}|b64 {$r, _}, $d|b64 {_, $r}, $d|b32 $r, {$h, $h}|b32 {_, $h}, $r|b32 $f, $r|b32 $r, $f|b64 $d, $g>;",
    "<add|sub|mul|add.rn|mul.ftz|add.sat|min|div.rn|add.rz>.f32 $f, $F, $F;",
    "<neg|abs|mov|sqrt.rn|cvt.sat.f32>.f32 $f, $F;",
    "<fma.rn.f32 $f, $F, $F, $F|fma.rn.f64 $g, $g, $g, $g|add.f64 $g, $g, $g|mul.f64 $g, $g, $g|neg.f64 $g, $g>;",
    "cvt.<rn.f32.s32 $f, $r|rzi.s32.f32 $r, $f|f64.f32 $g, $f|rn.f32.f64 $f, $g|rn.f64.u32 $g, $r|rn.f16.f32 $h, $f>;",
    "setp.<eq|ne|lt|ge>.<s32 $p, $R, $R|u32 $p, $R, $R|s64 $p, $D, $D|u64 $p, $D, $D|f32 $p, $F, $F|s16 $p, $h, 0>;",
    "setp.<lt.and|ne.or|ge.xor>.s32 $p, $r, $R, <|!>$p;",
    "<and|or|xor>.pred $p, <|!>$p, $p;",
    "<not.pred $p, $p|mov.pred $p, $p|mov.pred $p, 0|mov.pred $p, -1>;",
    "selp.<b32 $r, $R, $R|b32 $r, 1, 0|b64 $d, $D, $D|f32 $f, $F, $F>, <|!>$p;",
    "ld.$m.<u32 $r|f32 $f|s32 $d>, [@+$4];",
    "ld.$m.<u8 $r|s8 $r|s8 $h|u8 $d>, [@+$1];",
    "ld.$m.<u64 $d|v2.u32 {$r, _}|f64 $g>, [@+$8];",
    "st.$m.<u32 [@+$4], $R|f32 [@+$4], $f|u8 [@+$1], $r|u16 [@+$4], $h|u64 [@+$8], $D|v2.u32 [@+$8], {$r, $r}>;",
    "<atom.global.add.u32 $r,|atom.global.exch.b32 $r,|red.global.xor.b32> [global+$4], $R;",
    "atom.shared.<max.s32|add.u32> $r, [shared+$4], $R;",
    "<ld.param.u32 $r, [value]|ld.const.u32 $r, [table+4]|ld.global.nc.u32 $r, [input+$4]>;",
];

/// Runs of instructions that passes look for. `a`, `b`, `w` and `x` are fresh registers.
const IDIOMS: &[&str] = &[
    "mul<|.rn|.ftz>.f32 x, $F, $F; <add|sub|add.ftz|add.sat>.f32 $f, <x, $F|$F, x|x, x>;",
    "mul.f64 w, $g, $g; <|neg.f64 w, w;> <add|sub>.f64 $g, <w, $g|$g, w>;",
    "<mul.lo.s32|shl.b32> a, $r, $R; <|add.s32 $r, $r, 1;> <add|sub>.s32 $r, <a, $R|$R, a>;",
    "mul.wide.<s32|u32> w, $r, $R; add.s64 $d, w, $D;",
    "<cvt.s64.s32|cvt.u64.u32> w, $r; <shl.b64 w, w, 2|shl.b64 w, w, 31|add.s64 w, w, $D|mul.lo.s64 w, w, $D>; <cvt.u32.u64 $r, w|mov.b64 $d, w>;",
    "<and|or|xor>.b32 a, $r, $R; <|not.b32 a, a;> <and|or|xor>.b32 $r, a, $R;",
    "add.s32 a, $r, $R; add.s32 b, a, $R; <cvt.s64.s32 $d, b|mul.wide.u32 $d, b, 4|shl.b32 $r, b, 3|mov.b32 $r, b>;",
    "add.cc.u32 $r, $R, $R; <addc.cc|subc.cc>.u32 $r, $R, $R; addc.u32 $r, $R, 0;",
    "selp.b32 a, <1, 0|0, 1|-1, 0|$R, $R>, $p; setp.<ne|eq|gt>.s32 $p, a, <0|1>;",
    "mov.b32 a, r0; mov.b32 r0, r1; mov.b32 r1, a;",
    "and.b32 a, $r, 28; <cvt.u64.u32 w, a|mul.wide.s32 w, a, 1>; add.s64 w, w, #; <ld.$m.u32 $r, [w+8]|st.$m.u32 [w+32], $r>;",
    "and.b32 a, $r, 7; add.s32 b, a, -9; mul.wide.s32 w, b, 4; add.s64 w, w, #; <ld.$m.u32 $r, [w+40]|st.$m.u32 [w+36], $r>;",
    "ld.$m.u32 $r, [@+16]; ld.$m.u32 $r, [@+20]; <|st.$m.u32 [@+24], $R;> ld.$m.u32 $r, [@+24]; ld.$m.u32 $r, [@+28];",
    "st.$m.u32 [@+32], $R; <|ld.$m.u32 $r, [@+32];|add.s32 $r, $r, 1;> st.$m.u32 [@+36], $R;",
    "and.b32 a, $r, 1; mov.u64 w, table; mad.wide.u32 w, a, 4, w; ld.const.u32 $r, [w+8];",
    ".param .b32 in, out; st.param.b32 [in], $R; call (out), mangle, (in); ld.param.b32 $r, [out];",
];

/// What needs the whole block to be there.
const COLLECTIVES: &[&str] = &[
    "shfl.sync.<up|down|bfly|idx>.b32 $r, $r, <1|3|15>, <0x101f|0x181f|0x1000>, -1;",
    "vote.sync.<ballot.b32 $r|any.pred $p>, <|!>$p, -1;",
    "bar.red.popc.u32 $r, 0, $p;",
    "st.shared.u32 [shared+8], $r; bar.sync 0; xor.b32 a, shared, 960; ld.shared.u32 $r, [a+8]; bar.sync 0;",
];

const PROLOGUE: &str = "
.version 8.0
.target sm_90
.address_size 64
.const .u32 table[4] = {1, 4096, -7, 0};
.func (.param .b32 result) mangle(.param .b32 value) {
    .reg .b32 v; .reg .pred odd;
    ld.param.b32 v, [value]; setp.lt.s32 odd, v, 0; st.param.b32 [result], 5; @odd ret;
    mad.lo.s32 v, v, 77, 1; st.param.b32 [result], v; ret;
}
.entry random(.param .u64 output, .param .u64 data, .param .u32 value) {
.shared .align 1024 .b8 tile[5120];
.local .align 16 .b8 frame[64];
.reg .b32 thread, shared;
.reg .b64 global, local, input, wide_shared, generic_shared, generic_local;
mov.u32 shared, tile; mov.u32 thread, %tid.x; mad.lo.s32 shared, thread, 64, shared;
cvt.u64.u32 wide_shared, shared; cvta.shared.u64 generic_shared, wide_shared;
mov.u64 local, frame; cvta.local.u64 generic_local, local;
{ .reg .b32 a, b; mov.u32 a, %ctaid.x; mov.u32 b, %ntid.x; mad.lo.s32 thread, a, b, thread; }
ld.param.u64 global, [output]; cvta.to.global.u64 global, global; mad.wide.u32 global, thread, 256, global;
ld.param.u64 input, [data]; mad.wide.u32 input, thread, 256, input;
";

struct Generator {
    rng: TestRng,
    text: String,
    labels: u32,
}

/// A kernel that takes an output and an input buffer of [`WORDS`] words a thread, and a word.
pub fn kernel(seed: u64) -> String {
    let bytes = [seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes(); 4].concat();
    let mut this =
        Generator { rng: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes), text: PROLOGUE.into(), labels: 0 };
    this.start();
    for _ in 0..1 + this.below(4) {
        this.block(3, None);
        let collective = this.pick(COLLECTIVES);
        this.scoped(collective);
    }
    this.block(2, Some("finish"));
    this.finish();
    this.text
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.rng.next_u32() as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn start(&mut self) {
        for offset in (0..64).step_by(8) {
            writeln!(self.text, "st.local.u64 [local+{offset}], {offset}; st.shared.u64 [shared+{offset}], 1;")
                .unwrap();
        }
        for (letter, ty, count) in REGISTERS {
            writeln!(self.text, ".reg .{ty} {letter}<{count}>;").unwrap();
            for index in 0..count {
                let register = format!("{letter}{index}");
                self.line(&match letter {
                    'p' => format!("setp.lt.s32 {register}, $r, $R;"),
                    'f' | 'g' => format!("cvt.rn.{ty}.s16 {register}, $r;"),
                    _ => format!("<ld.global.{ty} {register}, [input+$8]|mov.{ty} {register}, {index}>;"),
                });
            }
        }
    }

    fn finish(&mut self) {
        let mut offsets = (64..).step_by(8);
        self.line("finish:");
        for (letter, ty, count) in REGISTERS {
            for (index, offset) in (0..count).zip(&mut offsets) {
                let store = match letter {
                    'p' => format!("@p{index} st.global.u32 [global+{offset}], 1;"),
                    _ => format!("st.global.{ty} [global+{offset}], {letter}{index};"),
                };
                // What is not stored is dead, which gives the passes more to do.
                if self.below(5) != 0 {
                    self.line(&store);
                }
            }
        }
        self.line("ret; }");
    }

    /// Statements, some of which may jump forward to `exit`.
    fn block(&mut self, depth: u32, exit: Option<&str>) {
        for _ in 0..1 + self.below(7) {
            self.labels += 1;
            let label = format!("L{}", self.labels);
            match self.below(if depth == 0 { 13 } else { 17 }) {
                0..=8 => {
                    let computation = self.pick(COMPUTATIONS);
                    let guard = self.pick(&["", "", "", "", "@$p ", "@!$p "]);
                    self.line(&format!("{guard}{computation}"));
                }
                9..=12 => {
                    let idiom = self.pick(IDIOMS);
                    self.scoped(idiom);
                }
                13 => {
                    self.line(&format!("@<|!>$p bra {label}_else;"));
                    self.block(depth - 1, exit);
                    self.line(&format!("bra {label}; {label}_else:"));
                    self.block(depth - 1, exit);
                    self.line(&format!("{label}:"));
                }
                14 if let Some(exit) = exit => self.line(&format!("@$p bra {exit};")),
                14 => {
                    self.line(&format!("@<|!>$p bra {label};"));
                    self.block(depth - 1, Some(&label));
                    self.line(&format!("{label}:"));
                }
                _ => self.repeat(depth, &label),
            }
        }
    }

    /// A loop that counts to a constant or to a limit that differs between lanes.
    fn repeat(&mut self, depth: u32, label: &str) {
        let (count, limit, more) = (format!("{label}_count"), format!("{label}_limit"), format!("{label}_more"));
        self.line(&format!(".reg .b32 {count}, {limit}; .reg .pred {more};"));
        self.line(&format!(
            "mov.b32 {count}, <0|0|1|-2>; <mov.b32 {limit}, 4|mov.b32 {limit}, 3|and.b32 {limit}, $r, 3>;"
        ));
        self.line(&format!("{label}: <|add.s32 $r, $r, {count};|mul.wide.s32 $d, {count}, 4;>"));
        self.block(depth - 1, Some(&format!("{label}_end")));
        self.line(&format!(
            "add.s32 {count}, {count}, <1|1|2>; setp.<lt|le>.s32 {more}, {count}, {limit}; @{more} bra {label};"
        ));
        self.line(&format!("{label}_end: <|xor.b32 $r, $r, {count};>"));
    }

    fn scoped(&mut self, template: &str) {
        writeln!(self.text, "{{ .reg .b32 a, b; .reg .b64 w; .reg .f32 x;").unwrap();
        self.line(&format!("{template} }}"));
    }

    fn line(&mut self, template: &str) {
        let chosen: String = template
            .split(['<', '>'])
            .enumerate()
            .map(|(index, piece)| if index % 2 == 0 { piece } else { self.pick(&piece.split('|').collect::<Vec<_>>()) })
            .collect();
        let (space, pointer, wide) = self.pick(&[
            (".global", "global", "global"),
            (".shared", "shared", "wide_shared"),
            (".local", "local", "local"),
            (".volatile.shared", "shared", "wide_shared"),
            ("", "global", "global"),
            ("", "generic_shared", "generic_shared"),
            ("", "generic_local", "generic_local"),
        ]);
        let placed = chosen.replace(".$m", space).replace("[@", &format!("[{pointer}")).replace('#', wide);
        let mut pieces = placed.split('$');
        self.text += pieces.next().unwrap();
        for piece in pieces {
            let operand = self.operand(piece.chars().next().unwrap());
            write!(self.text, "{operand}{}", &piece[1..]).unwrap();
        }
        self.text.push('\n');
    }

    fn operand(&mut self, kind: char) -> String {
        match kind {
            '1' | '4' | '8' => (self.below(64) & !(kind as usize - '1' as usize)).to_string(),
            'R' | 'D' if self.below(3) == 0 => self
                .pick(&[
                    0,
                    0,
                    1,
                    1,
                    -1,
                    2,
                    3,
                    4,
                    8,
                    16,
                    31,
                    32,
                    255,
                    -4,
                    0xffff,
                    0x7fff_ffff,
                    0x8000_0000,
                    0xffff_ffff_i64,
                ])
                .to_string(),
            'F' if self.below(4) == 0 => {
                self.pick(&["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.1", "0f7fc00001", "0f00000003"]).into()
            }
            _ => {
                let (letter, _, count) =
                    REGISTERS.into_iter().find(|(letter, ..)| letter.eq_ignore_ascii_case(&kind)).unwrap();
                format!("{letter}{}", self.below(count as usize))
            }
        }
    }
}
