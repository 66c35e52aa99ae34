//! Kernels that repeat a mix of instructions.

use std::fmt::Write;
use std::str::FromStr;

use clap::ValueEnum;

/// About how many instructions of the mix each pass of the loop has, so that the loop's own hardly count.
const BODY_INSTRUCTIONS: usize = 256;
/// What each chain needs of global memory: room for its result, and a pointer for each lane.
pub(super) const BYTES_PER_CHAIN: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Instruction {
    Alu,
    Imad,
    Fp32,
    Fp64,
    Special,
    Shuffle,
    Shared,
    Global,
    Tensor,
}

impl Instruction {
    /// PTX that starts a chain, takes one step along it, and uses its result. `$` is the chain's name, and `%n` a
    /// number that differs between chains and lanes.
    fn ptx(self) -> [&'static str; 3] {
        const WORD: &str = ".reg .b32 $; mov.b32 $, %n;";
        const KEEP_WORD: &str = "st.global.b32 [%out], $;";
        const KEEP_DOUBLE: &str = "st.global.b64 [%out], $;";
        match self {
            Self::Alu => [WORD, "shf.l.wrap.b32 $, $, $, %lane;", KEEP_WORD],
            Self::Imad => [WORD, "mad.lo.u32 $, $, %lane, %lane;", KEEP_WORD],
            Self::Fp32 => [WORD, "fma.rn.f32 $, $, %one, %one;", KEEP_WORD],
            Self::Fp64 => [".reg .b64 $; cvt.rn.f64.u32 $, %n;", "fma.rn.f64 $, $, %half, %half;", KEEP_DOUBLE],
            Self::Special => [WORD, "rsqrt.approx.ftz.f32 $, $;", KEEP_WORD],
            Self::Shuffle => [WORD, "shfl.sync.bfly.b32 $, $, 1, 31, -1;", KEEP_WORD],
            // Each load finds its own address.
            Self::Shared => [
                ".reg .b32 $; mov.u32 $, cells; mad.lo.u32 $, %n, 4, $; st.shared.b32 [$], $; bar.sync 0;",
                "ld.shared.b32 $, [$];",
                KEEP_WORD,
            ],
            Self::Global => [
                ".reg .b64 $; mad.wide.u32 $, %n, 8, %cells; st.global.b64 [$], $; bar.sync 0;",
                "ld.global.b64 $, [$];",
                KEEP_DOUBLE,
            ],
            Self::Tensor => [
                ".reg .b32 $a, $b, $c, $d; mov.b32 $a, %n; mov.b32 $b, %n; mov.b32 $c, %n; mov.b32 $d, %n;",
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$a, $b, $c, $d}, {%lane, %lane, %lane, %lane}, \
                 {%lane, %lane}, {$a, $b, $c, $d};",
                "st.global.v4.b32 [%out], {$a, $b, $c, $d};",
            ],
        }
    }
}

/// Instructions that take turns, such as `fp32+fp32+shared`.
#[derive(Clone, Debug)]
pub(super) struct Mix {
    pub name: String,
    instructions: Vec<Instruction>,
}

impl FromStr for Mix {
    type Err = heddle_engine::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let names =
            || Instruction::value_variants().iter().map(|instruction| format!("{instruction:?}").to_lowercase());
        let parse = |name| {
            <Instruction as ValueEnum>::from_str(name, false)
                .map_err(|_| Self::Err::unknown("instruction", name, names()))
        };
        Ok(Self { name: text.to_owned(), instructions: text.split('+').map(parse).collect::<Result<_, _>>()? })
    }
}

impl Mix {
    /// The chains of dependent instructions in a warp, if each instruction of the mix has `each`.
    pub fn chains(&self, each: usize) -> usize {
        self.instructions.len() * each
    }

    /// The kernel `mix(out, passes)`. It uses [`BYTES_PER_CHAIN`] at `out` for each chain.
    pub fn kernel(&self, each: usize) -> String {
        let chains = self.chains(each);
        let [mut start, mut step, mut end] = [const { String::new() }; 3];
        for (chain, instruction) in self.instructions.iter().cycle().take(chains).enumerate() {
            let [starts, steps, ends] = instruction.ptx().map(|ptx| ptx.replace('$', &format!("%chain{chain}")));
            let _ = writeln!(start, "add.u32 %n, %lane, {}; {starts}", 32 * chain);
            let _ = writeln!(step, "{steps}");
            let _ = writeln!(end, "{ends} add.u64 %out, %out, 16;");
        }
        let (shared_bytes, results, body) =
            (128 * chains, 256 * chains, step.repeat(BODY_INSTRUCTIONS.div_ceil(chains)));
        format!(
            ".version 8.0
            .target sm_80
            .address_size 64
            .visible .entry mix(.param .u64 out, .param .u32 passes) {{
                .shared .align 4 .b8 cells[{shared_bytes}];
                .reg .b32 %n, %lane, %one, %left; .reg .b64 %out, %cells, %half; .reg .pred %again;
                ld.param.u64 %out, [out]; ld.param.u32 %left, [passes];
                add.u64 %cells, %out, {results}; mov.u32 %lane, %laneid; mov.f32 %one, 1.0; mov.f64 %half, 0.5;
                {start}
            pass:
                {body}
                sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra pass;
                {end}
                ret;
            }}"
        )
    }
}
