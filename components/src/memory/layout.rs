//! Which memory owns each physical address.

use heddle_engine::{Choice, Graph, Node, NodeId, Result, Slot, ensure, parameters, register_section};
use serde::{Deserialize, Serialize};

use super::translation::Translation;
use super::{AddressMap, LINE_BYTES, PHYSICAL_BITS, dram, ideal};

/// The tag of a component that owns addresses, and so ends a route.
pub const MEMORY_TAG: &str = "memory";

const PHYSICAL_BYTES: u64 = 1 << PHYSICAL_BITS;
const MAX_CHUNK_BYTES: u64 = 2 << 20;

parameters! {
    pub(super) struct AddressParameters {
        /// How many consecutive bytes one memory holds.
        interleave: u64 [bytes] = 512,
        /// Which memory of a region holds them.
        map: Choice<dyn AddressMap> = Choice::named("Hashed"),
        /// How virtual addresses become physical ones, and so in which region a page lies.
        translation: Choice<dyn Translation> = Choice::named("Interleaved"),
    }
}

register_section!(addresses: AddressParameters, "How addresses spread over the memories.");

impl AddressParameters {
    pub fn of(graph: &Graph) -> Self {
        graph.section::<Self>().cloned().unwrap_or_default()
    }
}

/// The physical addresses that one array of memories shares, such as the channels of one die.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// Its first address.
    pub start: u64,
    /// How many addresses it has.
    pub bytes: u64,
}

/// What a memory's parameters say of its addresses.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub start: Option<u64>,
    pub capacity: u64,
}

impl Extent {
    pub fn of(node: &Node) -> Self {
        dram::extent(node).or_else(|| ideal::extent(node)).unwrap_or_default()
    }
}

pub(super) struct Pool {
    pub region: Region,
    /// Its memories' positions in [`Layout::memories`].
    pub first: u32,
    pub count: u32,
    /// 2^64 over `count`, rounded up, which divides any `u32` exactly.
    reciprocal: u128,
}

/// Where an address lies.
pub(super) struct Location {
    /// Its memory's position in [`Layout::memories`].
    pub memory: u32,
    /// How many chunks of that memory come before it.
    pub stripe: u32,
}

pub(super) struct Layout {
    /// In order of address.
    pub pools: Vec<Pool>,
    pub memories: Vec<NodeId>,
    chunk_shift: u32,
    map: Slot<dyn AddressMap>,
}

/// The path of the array that `node` belongs to, such as `die[1].dram`.
fn array_of(node: &Node) -> &str {
    node.path().strip_suffix(']').and_then(|path| path.rsplit_once('[')).map_or(node.path(), |(array, _)| array)
}

impl Layout {
    pub fn new(graph: &Graph) -> Result<Self> {
        let AddressParameters { interleave, map, .. } = AddressParameters::of(graph);
        ensure!(
            interleave.is_power_of_two() && (LINE_BYTES..=MAX_CHUNK_BYTES).contains(&interleave),
            "`addresses.interleave` must be a power of two from {LINE_BYTES} bytes to 2 MiB, not {interleave}"
        );
        let nodes: Vec<_> = graph.nodes().iter().filter(|node| node.kind().tags.contains(&MEMORY_TAG)).collect();
        ensure!(!nodes.is_empty(), "the topology has no memory, such as a Dram or an IdealMemory");
        let same_pool = |a: &&Node, b: &&Node| array_of(a) == array_of(b) && Extent::of(a).start == Extent::of(b).start;
        let mut arrays: Vec<_> = nodes.chunk_by(same_pool).collect();
        arrays.sort_by_key(|array| Extent::of(array[0]).start);
        let mut first = 0;
        let pools = regions(&arrays)?.into_iter().zip(&arrays).map(|(region, array)| {
            let count = array.len() as u32;
            first += count;
            Pool { region, first: first - count, count, reciprocal: (1_u128 << 64).div_ceil(count.into()) }
        });
        Ok(Self {
            pools: pools.collect(),
            memories: arrays.iter().flat_map(|array| array.iter().map(|node| node.id())).collect(),
            chunk_shift: interleave.ilog2(),
            map: map.build(&())?,
        })
    }

    pub fn chunk_bytes(&self) -> u64 {
        1 << self.chunk_shift
    }

    /// The pool of `address`, and how many of its chunks come before that. An address between two regions belongs
    /// to the lower.
    #[inline(always)]
    fn chunk(&self, address: u64) -> (&Pool, u32) {
        let pool = match &self.pools[..] {
            [only] => only,
            pools => &pools[pools.partition_point(|pool| pool.region.start <= address).saturating_sub(1)],
        };
        (pool, (address.wrapping_sub(pool.region.start) >> self.chunk_shift) as u32)
    }

    #[inline(always)]
    pub fn locate(&self, address: u64) -> Location {
        let (pool, chunk) = self.chunk(address);
        let stripe = pool.stripe(chunk);
        Location { memory: pool.first + self.map.memory(stripe, chunk - stripe * pool.count, pool.count), stripe }
    }

    /// The position of `address` within its memory.
    #[inline(always)]
    pub fn offset(&self, address: u64) -> u64 {
        let (pool, chunk) = self.chunk(address);
        u64::from(pool.stripe(chunk)) << self.chunk_shift | address & (self.chunk_bytes() - 1)
    }
}

impl Pool {
    #[inline(always)]
    fn stripe(&self, chunk: u32) -> u32 {
        ((u128::from(chunk) * self.reciprocal) >> 64) as u32
    }
}

/// The arrays share the physical addresses evenly, unless one of them says where it starts.
fn regions(arrays: &[&[&Node]]) -> Result<Vec<Region>> {
    if arrays.iter().all(|array| Extent::of(array[0]).start.is_none()) {
        let bytes = PHYSICAL_BYTES / arrays.len().next_power_of_two() as u64;
        return Ok((0..arrays.len() as u64).map(|index| Region { start: index * bytes, bytes }).collect());
    }
    let mut regions: Vec<Region> = Vec::new();
    for (index, array) in arrays.iter().enumerate() {
        let start = Extent::of(array[0]).start.unwrap_or(0);
        let bytes = array.iter().fold(0, |sum: u64, node| sum.saturating_add(Extent::of(node).capacity));
        let (name, end) = (array_of(array[0]), start.saturating_add(bytes));
        let problem = match regions.last() {
            Some(last) if start < last.start + last.bytes => format!(
                "the addresses of `{name}`, from {start:#x}, overlap those of `{}`, which end at {:#x}",
                array_of(arrays[index - 1][0]),
                last.start + last.bytes
            ),
            _ if end > PHYSICAL_BYTES => format!("the addresses of `{name}` end at {end:#x}, past {PHYSICAL_BYTES:#x}"),
            _ if bytes == 0 || !start.is_multiple_of(MAX_CHUNK_BYTES) => {
                format!("`{name}` needs a capacity, and a start that is a multiple of 2 MiB")
            }
            _ => {
                regions.push(Region { start, bytes });
                continue;
            }
        };
        return Err(array[0].blame(problem));
    }
    Ok(regions)
}
