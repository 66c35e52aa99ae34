//! What an SM counts.

use heddle_engine::{Breakdown, Histogram, choices, counters};

use super::pipes::Pipe;

choices! {
    /// Why a resident warp did not issue in a cycle.
    pub(crate) enum Stall {
        /// It waited for a result of fixed latency.
        Dependence,
        /// It waited for shared memory, a constant, a shuffle or a special function.
        ShortScoreboard,
        /// It waited for global, local or texture memory, or for an asynchronous copy.
        LongScoreboard,
        /// It waited for a `wgmma`.
        AsyncTensor,
        /// It waited at a barrier or on an `mbarrier`.
        Barrier,
        /// It waited for a fence, or for an ordered access to commit.
        Fence,
        /// It waited for a branch to resolve.
        Branch,
        /// It was being started, or waited for instructions or arguments.
        Fetch,
        /// It slept.
        Sleeping,
        /// It had exited, and its accesses were still in flight.
        Drain,
        /// Its arithmetic pipe was busy.
        MathPipe,
        /// The load/store unit's queue was full.
        LoadStoreQueue,
        /// The L1 had no room for more misses or stores.
        GlobalQueue,
        /// The texture unit's queue was full.
        TextureQueue,
        /// It was ready, and the scheduler picked another.
        NotSelected,
    }
}

impl Stall {
    /// The stall of a warp whose pipe is busy.
    pub(super) fn on(pipe: Pipe) -> Stall {
        match pipe {
            Pipe::Shared | Pipe::Constant => Stall::LoadStoreQueue,
            Pipe::Global => Stall::GlobalQueue,
            Pipe::Texture => Stall::TextureQueue,
            _ => Stall::MathPipe,
        }
    }
}

counters! {
    /// What an SM did for a launch.
    pub(super) struct SmCounters {
        /// Lowered instructions issued.
        warp_instructions: u64 [instructions] = "smsp__inst_executed.sum",
        /// The active lanes of those instructions.
        thread_instructions: u64 [instructions] = "smsp__thread_inst_executed.sum",
        /// Cycles in which a resident warp did not issue.
        stall: Breakdown<Stall> [warp_cycles] = "smsp__warps_issue_stalled",
        /// Cycles for which a sub-core's pipe was held.
        pipe_cycles: Breakdown<Pipe> [cycles] = "smsp__pipe_cycles_active",
        /// Resident warps, summed over cycles. Each is a slot in which a warp either issued or stalled.
        warp_cycles: u64 [warp_cycles] = "sm__warps_active.sum",
        /// Cycles in which the SM held a block of the launch.
        active_cycles: u64 [cycles] = "sm__cycles_active.sum",
        /// Blocks run.
        blocks: u64 [blocks] = "sm__ctas_launched.sum",
        /// Passes through the banks that shared memory and the L1 have in common; one takes a cycle.
        bank_passes: u64 [passes] = "l1tex__data_pipe_lsu_wavefronts.sum",
        /// Accesses of a warp to shared memory.
        shared_requests: u64 [requests],
        /// Passes that bank conflicts added to those.
        shared_bank_conflicts: u64 [passes] = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
        /// Cycles for which the texture unit filtered.
        texture_cycles: u64 [cycles],
        /// Loads of a warp through the constant cache.
        constant_requests: u64 [requests],
        /// Sectors that the constant cache fetched.
        constant_sectors_fetched: u64 [sectors],
        /// Accesses of a warp to global, local or texture memory.
        l1_requests: u64 [requests] = "l1tex__t_requests.sum",
        /// The stores among them.
        l1_store_requests: u64 [requests] = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
        /// Sectors that those accesses touched.
        l1_sectors: u64 [sectors] = "l1tex__t_sectors.sum",
        /// Those of them that were in the L1, or already on their way.
        l1_sector_hits: u64 [sectors] = "l1tex__t_sectors_lookup_hit.sum",
        /// Sectors of data read from the next level, with or without the L1.
        l1_sectors_fetched: u64 [sectors] = "l1tex__m_xbar2l1tex_read_sectors.sum",
        /// Sectors stored to the next level.
        l1_sectors_written: u64 [sectors],
        /// Sectors updated atomically at the next level.
        l1_sectors_updated: u64 [sectors],
        /// From an L1 miss to its fill.
        l1_miss_latency: Histogram [cycles],
    }
}
