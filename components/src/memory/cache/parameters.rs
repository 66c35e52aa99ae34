//! What a topology says of a cache, and what the cache counts.

use heddle_engine::{Choice, Node, choices, counters, parameters, ports};

use super::{Geometry, Policies, Prefetcher, Replacement};
use crate::memory::{Downstream, Upstream};

choices! {
    /// When a write reaches the next level.
    pub(super) enum WritePolicy {
        /// When its line is evicted. Such a cache is where all SMs meet: it performs atomics and answers fences.
        Back,
        /// At once, as do atomics and fences.
        Through,
    }
}

parameters! {
    pub(super) struct CacheParameters {
        /// The capacity. Lines are 128 bytes, in four sectors.
        size: u64 [bytes] = 512 << 10,
        /// Lines in a set, at most 64.
        ways: u32 = 16,
        /// How many lines can await a fill. Eight times as many reads can wait for them.
        mshrs: u32 [lines] = 256,
        /// A miss fetches aligned blocks of 32, 64 or 128 bytes.
        fetch: u32 [bytes] = 32,
        /// When a write reaches the next level.
        write: WritePolicy = WritePolicy::Back,
        /// Whether a write that misses gets a line, without fetching it.
        allocate_writes: bool = true,
        /// Which line leaves a set.
        replacement: Choice<dyn Replacement> = Choice::named("Lru"),
        /// Which lines to fetch before they are asked for.
        prefetcher: Option<Choice<dyn Prefetcher>> = None,
        /// From a request, or a fill, to what it makes the cache send.
        latency: u32 [cycles] = 1,
        /// How many requests can look up their tags in a cycle.
        tag_rate: f64 [requests_per_cycle] = 1.0,
        /// What the data banks can read or write for them.
        data_rate: f64 [bytes_per_cycle] = 64.0,
        /// What the atomic unit can update.
        atomic_rate: f64 [bytes_per_cycle] = 32.0,
        /// What each turn of an atomic holds that unit for, beyond its sectors.
        atomic_overhead: f64 [cycles] = 0.0,
        /// What each sector after the first adds to that, if the old values are returned.
        atomic_return: f64 [cycles] = 0.0,
        /// What each sector adds to that, if it holds 64-bit floating-point values.
        double_atomic_overhead: f64 [cycles] = 0.0,
        /// From one floating-point atomic to the next on the same address.
        float_atomic_latency: u32 [cycles] = 3,
        /// For how long after a read up to three more of its sectors share its look-up and its reply.
        merge_window: u32 [cycles] = 0,
        /// How many messages can wait for room at a port before the cache stops taking requests.
        queue: u32 [messages] = 16,
    }
}

impl CacheParameters {
    pub fn geometry(&self) -> Geometry {
        Geometry { fetch_bytes: self.fetch, ..Geometry::new(self.size, self.ways, self.mshrs) }
    }

    pub fn policies(&self) -> Policies {
        Policies { replacement: self.replacement.clone(), prefetcher: self.prefetcher.clone() }
    }
}

/// Whether `node` is a cache component.
pub(crate) fn is_cache(node: &Node) -> bool {
    node.parameters::<CacheParameters>().is_some()
}

/// The capacity of `node`, if it is a write-back cache.
pub(in crate::memory) fn write_back_bytes(node: &Node) -> Option<u64> {
    node.parameters::<CacheParameters>().filter(|cache| cache.write == WritePolicy::Back).map(|cache| cache.size)
}

ports! {
    pub(super) struct CachePorts {
        /// Whoever sends requests.
        upstream: Upstream,
        /// The next level.
        downstream: Downstream,
        /// Slices of other partitions. Of the addresses that lie behind them this one keeps only clean copies.
        twin: Option<Downstream>,
        /// Slices of other partitions whose `twin` this is.
        from_twin: Option<Upstream>,
    }
}

counters! {
    pub(super) struct CacheCounters {
        /// Requests of any kind, from SMs and from twins.
        requests: u64 [requests] = "lts__t_requests.sum",
        /// Sectors that reads asked for.
        sectors_read: u64 [sectors] = "lts__t_sectors_op_read.sum",
        /// Sectors of further reads that shared a reply with those.
        sectors_merged: u64 [sectors],
        /// Sectors that writes touched.
        sectors_written: u64 [sectors] = "lts__t_sectors_op_write.sum",
        /// Sectors that atomics touched, once for each turn.
        sectors_atomic: u64 [sectors] = "lts__t_sectors_op_atom.sum",
        /// Sectors of reads that were here.
        read_hits: u64 [sectors] = "lts__t_sectors_op_read_lookup_hit.sum",
        /// Sectors of any request that arrived from a twin.
        sectors_from_twin: u64 [sectors] = "lts__t_sectors_srcunit_ltcfabric.sum",
        /// Sectors read from the next level or from a twin.
        sectors_fetched: u64 [sectors],
        /// Those of them that the prefetcher asked for.
        sectors_prefetched: u64 [sectors],
        /// Sectors written to the next level or to a twin.
        sectors_written_out: u64 [sectors],
        /// Copies in a twin that a write or an atomic took back.
        invalidations: u64 [lines],
        /// Lines that made room for others.
        evictions: u64 [lines],
        /// Time for which requests held the tags, the data banks or the atomic unit.
        busy: u64 [cycles],
        /// Times that a request had to wait for an MSHR or a way.
        stalls: u64 [requests],
        /// Reads and atomics that waited for the next level or for a twin.
        misses: u64 [requests],
        /// How long they waited, in all.
        miss_wait: u64 [cycles],
    }
}
