//! What a topology says of an SM.

use heddle_engine::{Choice, Result, parameters};

use super::slots::MAX_SLOTS;
use super::{SmExtension, WarpScheduler};
use crate::gpu::SmCapacity;
use crate::memory::cache::Policies;

parameters! {
    /// One execution pipe of a sub-core.
    #[derive(PartialEq, Eq)]
    pub struct PipeParameters {
        /// Lanes served in a cycle; 0 if the SM has no such pipe.
        lanes: u32 = 16,
        /// From an operation's issue until one that needs its result can issue.
        latency: u32 [cycles] = 4,
    }
}

const fn pipe(lanes: u32, latency: u32) -> PipeParameters {
    PipeParameters { lanes, latency }
}

parameters! {
    /// The tensor core of a sub-core. A rate of 0 means that it lacks the type.
    #[derive(PartialEq, Eq)]
    pub struct TensorParameters {
        /// Dense multiply-adds of `f16` in a cycle.
        f16: u32 = 512,
        /// The same for `bf16`.
        bf16: u32 = 512,
        /// The same for `tf32`.
        tf32: u32 = 256,
        /// The same for `f64`.
        f64: u32 = 18,
        /// The same for 8-bit floats.
        fp8: u32 = 1024,
        /// The same for 8-bit integers. 4-bit ones run twice as fast, and single bits eight times.
        int8: u32 = 1024,
        /// What a synchronous `mma` holds the core for beyond its arithmetic, to move operands.
        overhead: u32 [cycles] = 2,
        /// The latency of an `mma` beyond what its size adds.
        latency: u32 [cycles] = 9,
        /// From the end of a `wgmma`'s arithmetic to its result, or None if there is no `wgmma`.
        async_latency: Option<u32> [cycles] = Some(33),
        /// What a `wgmma` takes beyond that to read A from shared memory.
        shared_operand: u32 [cycles] = 10,
    }
}

parameters! {
    /// The pipe of a plug-in instruction.
    #[derive(PartialEq, Eq)]
    pub struct ExtraPipe {
        /// The name under which the pipe is registered.
        name: String = String::new(),
        /// Lanes served in a cycle.
        lanes: u32 = 16,
        /// From issue to result.
        latency: u32 [cycles] = 4,
    }
}

parameters! {
    /// The execution pipes of a sub-core.
    #[derive(PartialEq, Eq)]
    pub struct Pipes {
        /// Integer add, logic, shift, compare and select.
        alu: PipeParameters = pipe(16, 4),
        /// Integer multiply-add. A 64-bit result takes two passes.
        imad: PipeParameters = pipe(16, 4),
        /// Single-precision add, multiply and fused multiply-add.
        fp32: PipeParameters = pipe(32, 4),
        /// Packed half-precision arithmetic.
        fp16: PipeParameters = pipe(16, 8),
        /// Double-precision arithmetic.
        fp64: PipeParameters = pipe(16, 8),
        /// Approximations, bit counts and conversions.
        special: PipeParameters = pipe(4, 17),
        /// Arithmetic that is the same for a whole warp.
        uniform: PipeParameters = pipe(16, 6),
        /// Reductions over a warp.
        reduce: PipeParameters = pipe(4, 37),
        /// Reads of special registers.
        special_register: PipeParameters = pipe(8, 24),
        /// Branches. The latency is that of one not taken.
        branch: PipeParameters = pipe(16, 5),
        /// The tensor core.
        tensor: TensorParameters = TensorParameters::default(),
        /// Whether there is a path for copies from global to shared memory (`cp.async`).
        async_copy: bool = true,
        /// Changes to the registered pipes of plug-in instructions.
        extra: Vec<ExtraPipe> = Vec::new(),
        /// What a result loses on its way to another pipe.
        forwarding: u32 [cycles] = 1,
        /// What a predicate loses on its way to a branch, or to an operation that it guards.
        predicate_to_branch: u32 [cycles] = 8,
        /// What a result takes beyond its latency to reach the registers, before lanes can rejoin.
        write_back: u32 [cycles] = 3,
        /// What a warp loses when it turns from one side of a divergent branch to the other.
        path_switch: u32 [cycles] = 17,
        /// What a taken branch costs beyond one not taken.
        taken_branch: u32 [cycles] = 5,
        /// What a call, a return or an indexed branch costs beyond that.
        indirect_branch: u32 [cycles] = 20,
        /// How long one of those holds the branch unit.
        indirect_interval: u32 [cycles] = 9,
        /// What a barrier costs the warp that reaches it last.
        barrier: u32 [cycles] = 14,
        /// The arithmetic that issues within so long after a barrier goes on while the warp waits.
        barrier_shadow: u32 [cycles] = 6,
    }
}

parameters! {
    /// The L1 data cache, which shares its array and its banks with shared memory.
    pub struct L1Parameters {
        /// The array. What the resident kernels carve out for shared memory is lost to the cache.
        size: u32 [bytes] = 256 << 10,
        /// Lines in a set.
        ways: u32 = 16,
        /// Lines that can await a fill.
        mshrs: u32 = 512,
        /// Lines looked up in a cycle.
        tags_per_cycle: u32 = 4,
        /// From a load's issue to its result, if it hits in one pass.
        latency: u32 [cycles] = 32,
        /// From a fill's arrival to the results that waited for it.
        fill_latency: u32 [cycles] = 30,
        /// Whether the whole sectors of a store stay in the cache. Stores always go on to the next level.
        write_allocate: bool = true,
        /// Lines that can wait for an MSHR or the network before global accesses stop issuing.
        queue: u32 = 32,
        /// Replacement and prefetching.
        policies: Policies = Policies::default(),
    }
}

parameters! {
    /// Shared memory.
    pub struct SharedParameters {
        /// The sizes that can be carved out of the L1, ascending.
        carve_outs: Vec<u32> [bytes] = [0, 8, 16, 32, 64, 100, 132, 164, 196, 228].map(|kib| kib << 10).into(),
        /// What the driver keeps for each block.
        reserved: u32 [bytes] = 1024,
        /// Banks of four bytes: a power of two, at most 64.
        banks: u32 = 32,
        /// From a load's issue to its result, if it takes one pass.
        latency: u32 [cycles] = 23,
        /// What an atomic adds to that.
        atomic_latency: u32 [cycles] = 3,
        /// The latency of another SM's shared memory in a cluster.
        remote_latency: u32 [cycles] = 190,
        /// The bandwidth to other SMs' shared memory.
        remote_width: u32 [bytes_per_cycle] = 32,
        /// Passes that can be queued before loads and stores stop issuing.
        queue: u32 = 48,
    }
}

parameters! {
    /// The constant cache.
    pub struct ConstantParameters {
        /// Capacity.
        size: u32 [bytes] = 64 << 10,
        /// From a load's issue to its result, if it hits.
        latency: u32 [cycles] = 28,
        /// What each further address of a warp adds to its latency.
        replay: u32 [cycles] = 11,
        /// How long each further address holds the cache.
        interval: u32 [cycles] = 2,
        /// What a miss takes beyond the memory system's time.
        miss_latency: u32 [cycles] = 120,
    }
}

parameters! {
    /// The texture unit, which reads through the L1.
    pub struct TextureParameters {
        /// Lanes filtered in a cycle.
        lanes: u32 = 4,
        /// From a fetch's issue to its result, if it hits.
        latency: u32 [cycles] = 120,
    }
}

parameters! {
    /// A streaming multiprocessor. The defaults are an H100's.
    pub struct SmParameters {
        /// Sub-cores, each of which issues one instruction in a cycle.
        sub_cores: u32 = 4,
        /// Resident warps, at most 64.
        warps: u32 = 64,
        /// Resident blocks, at most 64.
        blocks: u32 = 32,
        /// 32-bit registers, counting each lane's.
        registers: u32 = 65536,
        /// The policy by which each sub-core picks a warp.
        scheduler: Choice<dyn WarpScheduler> = Choice::named("GreedyThenOldest"),
        /// Whether the warps of a large block take turns: one that goes round a loop then counts as its block's youngest.
        take_turns: bool = true,
        /// A plug-in that watches and steers several parts of the SM at once.
        extension: Option<Choice<dyn SmExtension>> = None,
        /// The pipes of each sub-core.
        pipes: Pipes = Pipes::default(),
        /// The L1 data cache.
        l1: L1Parameters = L1Parameters::default(),
        /// Shared memory.
        shared: SharedParameters = SharedParameters::default(),
        /// The constant cache.
        constant: ConstantParameters = ConstantParameters::default(),
        /// The texture unit.
        texture: TextureParameters = TextureParameters::default(),
        /// From the last warp's arrival at a barrier until the first of the others goes on.
        barrier_latency: u32 [cycles] = 16,
        /// From one warp's release from a barrier to the next one's.
        barrier_interval: u32 [cycles] = 2,
        /// The least time that a device-wide fence takes.
        fence_latency: u32 [cycles] = 660,
        /// What a bulk copy takes beyond the memory system's time.
        bulk_copy_latency: u32 [cycles] = 110,
        /// From a block's arrival to its first instruction.
        block_latency: u32 [cycles] = 100,
        /// From the start of one warp to that of the next.
        warp_interval: u32 [cycles] = 1,
        /// What the SM's first block of a launch waits for the kernel's arguments.
        argument_latency: u32 [cycles] = 470,
        /// The instructions that the SM's cache holds.
        cached_instructions: u32 = 2048,
        /// The time to fetch an instruction that is not in that cache.
        cold_instruction: f64 [cycles] = 2.6,
        /// How many of a kernel's first instructions its launch brings near the SM.
        prefetched_instructions: u32 = 4096,
        /// The time to fetch any later one for the first time.
        distant_instruction: f64 [cycles] = 14.0,
        /// How often the SM tells the dispatcher what it has issued.
        report_interval: u32 [cycles] = 1024,
    }
}

impl SmParameters {
    /// What the SM holds.
    pub(crate) fn capacity(&self) -> SmCapacity {
        SmCapacity {
            sub_cores: self.sub_cores,
            warps: self.warps,
            blocks: self.blocks,
            registers: self.registers,
            shared_bytes: self.shared.carve_outs.last().copied().unwrap_or(0),
            reserved_shared_bytes: self.shared.reserved,
            carve_outs: self.shared.carve_outs.clone(),
        }
    }

    /// Refuses an SM that can't be built.
    pub(crate) fn check(&self) -> Result<()> {
        let shared_bytes = self.capacity().shared_bytes;
        let rules = [
            ((1..=MAX_SLOTS).contains(&self.warps), "`warps` must be 1 to 64"),
            ((1..=MAX_SLOTS).contains(&self.blocks), "`blocks` must be 1 to 64"),
            ((1..=self.warps).contains(&self.sub_cores), "`sub_cores` must be 1 to `warps`"),
            (self.sub_cores as usize <= super::issue::MAX_SUB_CORES, "`sub_cores` must be at most 16"),
            (self.shared.banks.is_power_of_two() && self.shared.banks <= 64, "`shared.banks` must be 1, 2, 4, .. 64"),
            (self.shared.carve_outs.is_sorted(), "`shared.carve_outs` must be ascending"),
            (shared_bytes >= self.shared.reserved, "the largest of `shared.carve_outs` must hold `shared.reserved`"),
            (shared_bytes <= self.l1.size, "the largest of `shared.carve_outs` must fit in `l1.size`"),
            (self.shared.remote_width > 0, "`shared.remote_width` must not be 0"),
            (self.shared.queue > 0 && self.l1.queue > 0, "`shared.queue` and `l1.queue` must not be 0"),
            (self.l1.tags_per_cycle > 0, "`l1.tags_per_cycle` must not be 0"),
            (self.l1.mshrs <= super::l1::MAX_MSHRS, "`l1.mshrs` must be at most 4096"),
            (self.texture.lanes > 0, "`texture.lanes` must not be 0"),
            ((1..=1 << 20).contains(&self.cached_instructions), "`cached_instructions` must be 1 to 1048576"),
            (
                [self.cold_instruction, self.distant_instruction].iter().all(|cycles| (0.0..=1e6).contains(cycles)),
                "`cold_instruction` and `distant_instruction` must be 0 to a million",
            ),
            (self.report_interval > 0, "`report_interval` must not be 0"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.into()))
    }
}
