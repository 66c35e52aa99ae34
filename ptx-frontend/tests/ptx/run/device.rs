//! A minimal scheduler over the executor, which runs a kernel in several ways and demands one outcome.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use heddle_ptx::exec::{Executor, Fault};
use heddle_ptx::link::Program;
use heddle_ptx::machine::{
    Access, AsyncGroup, Clock, LaneMask, LaunchId, MachineCode, Observer, OpIndex, Stop, Token, Unit,
};
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadOptions, LoadedModule, Result, syntax};

const OUTPUT_WORDS: usize = 1024;

/// Wraps `body` in a kernel. `%t` is the thread's number in the grid, `%out` points to zeroed words, and `%v`, which
/// starts as 0, is stored in word `%t` at the label `done`.
pub fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{declarations}
        .visible .entry k(.param .u64 out) {{
            .reg .b32 %t, %v, %r<16>; .reg .b64 %out, %own, %d<16>; .reg .pred %p<8>;
            mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %t, %tid.x; mad.lo.u32 %t, %r0, %r1, %t;
            ld.param.u64 %out, [out]; mad.wide.u32 %own, %t, 4, %out; mov.u32 %v, 0;
            {body}
        done:
            st.global.u32 [%own], %v;
        }}"
    )
}

pub fn load(text: &str, memory: &Arc<Memory>, optimize: bool) -> Result<LoadedModule> {
    let mut options = LoadOptions::default();
    options.optimize = optimize;
    LoadedModule::load(Program::link(vec![syntax::parse("test.ptx", text)?])?, memory.clone(), options)
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub words: Vec<u32>,
    pub printed: String,
    pub warnings: Vec<String>,
    pub fault: Option<Fault>,
    /// What the warps wait for, if the launch hangs.
    pub waits: Vec<String>,
}

/// A launch of `k`, with each block on its own SM.
#[derive(Clone, Copy)]
pub struct Run {
    pub blocks: u32,
    pub threads: u32,
    pub is_cluster: bool,
    pub strict: bool,
}

/// Checks what timing is told, and holds tokens back for a round.
#[derive(Default)]
struct Recorder {
    code: Arc<MachineCode>,
    accessed: Vec<OpIndex>,
    tokens: VecDeque<Token>,
}

impl Observer for Recorder {
    fn executed(&mut self, ops: Range<OpIndex>, lanes: LaneMask) {
        assert!(lanes != 0 && self.accessed.drain(..).all(|op| ops.contains(&op)));
    }

    fn accessed(&mut self, access: &Access<'_>) -> bool {
        assert_eq!(self.code.ops[access.op as usize].unit, Unit::Memory);
        self.accessed.push(access.op);
        self.accessed.len() < 3
    }

    fn started(&mut self, op: OpIndex, _: AsyncGroup, token: Token) {
        assert_eq!(self.code.ops[op as usize].unit, Unit::Memory);
        self.tokens.push_back(token);
    }
}

impl Run {
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, is_cluster: false, strict: false }
    }

    /// Runs plainly; then optimised, observed, on three shards, and restored from a checkpoint after each early round.
    pub fn outcome(self, declarations: &str, body: &str) -> Outcome {
        let text = module(declarations, body);
        let outcome = self.once(&text, false);
        assert_eq!(outcome, self.once(&text, true));
        outcome
    }

    /// Demands a clean run that leaves `expected(t)` in each thread's word.
    pub fn gives(self, declarations: &str, body: &str, expected: impl Fn(u32) -> u32) {
        let Outcome { words, warnings, fault, waits, .. } = self.outcome(declarations, body);
        assert_eq!((warnings, fault, waits), (vec![], None, vec![]));
        let threads = self.blocks * self.threads;
        assert_eq!(words[..threads as usize], (0..threads).map(expected).collect::<Vec<_>>());
    }

    fn once(self, text: &str, elaborate: bool) -> Outcome {
        let memory = Arc::new(Memory::new(1 << 30));
        let out = memory.allocate(OUTPUT_WORDS as u64 * 4).unwrap();
        let kernel = load(text, &memory, elaborate).unwrap_or_else(|error| panic!("{error}")).kernel("k").unwrap();
        let mut info = KernelInfo::new(kernel, [self.blocks, 1, 1], [self.threads, 1, 1], out.to_le_bytes().into());
        info.cluster = self.is_cluster.then_some(info.grid);
        let (info, sms) = (Arc::new(info), self.blocks as usize);
        let begin = || {
            let mut executor = Executor::new(memory.clone(), sms, 32);
            executor.set_strict(self.strict);
            let launch = executor.begin_launch(LaunchId(0), info.clone()).unwrap_or_else(|error| panic!("{error}"));
            (executor, launch)
        };

        let (mut executor, launch) = begin();
        let slots: Vec<u8> = (0..info.warps_per_block() as u8).collect();
        (0..sms).for_each(|sm| executor.core(sm).start_block(&launch, sm as u64, 0, &slots));
        let mut states: Vec<_> = (0..sms)
            .map(|_| ((1u64 << slots.len()) - 1, Recorder { code: launch.code().clone(), ..Recorder::default() }))
            .collect();
        let mut outcome = Outcome::default();
        for round in 0.. {
            let mut ran = false;
            for (sm, (runnable, recorder)) in states.iter_mut().enumerate() {
                let mut core = executor.core(sm);
                ran |= !recorder.tokens.is_empty();
                recorder.tokens.drain(..).for_each(|token| core.complete(token));
                *runnable |= core.take_woken();
                for warp in (0..slots.len()).filter(|warp| *runnable >> warp & 1 != 0).collect::<Vec<_>>() {
                    let (clock, observer) =
                        (Clock { cycles: round, nanoseconds: round }, elaborate.then_some(&mut *recorder as _));
                    let stop = core.run(warp, clock, 64, observer);
                    if stop == Stop::Exited {
                        core.retire(warp);
                    }
                    *runnable &= !(u64::from(!matches!(stop, Stop::Yielded | Stop::Sleeping(_))) << warp);
                    ran = true;
                }
            }
            let shards = if elaborate { 3 } else { 1 };
            (0..shards).rev().for_each(|shard| executor.commit_shard(shard, shards));
            let committed = executor.commit_finish();
            outcome.printed += &String::from_utf8_lossy(&committed.printed);
            outcome.warnings.extend(committed.warnings);
            outcome.fault = committed.fault;
            if outcome.fault.is_some() {
                return outcome;
            }
            if !ran {
                break;
            }
            if elaborate && round < 16 {
                let saved = postcard::to_stdvec(&executor.save()).unwrap();
                executor = begin().0;
                executor.restore(postcard::from_bytes(&saved).unwrap()).unwrap();
            }
        }
        outcome.waits = executor.describe_waits();
        outcome.words = vec![0; OUTPUT_WORDS];
        memory.read(out, bytemuck::cast_slice_mut(&mut outcome.words)).unwrap();
        outcome
    }
}
