//! Brings the caches to where timing would have left them, after launches that ran functionally.
//!
//! The functional mode notes the last use of each line. Before the next timed launch, the SMs ask for those lines again,
//! in order, through the topology's own components: so plug-in caches and TLBs warm up too.

use heddle_engine::{Graph, NodeId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Properties;
use crate::memory::{LINE_BYTES, Operation, Origin, Request, Sectors};
use crate::sm::Sm;

/// What the requests count under, which no launch is.
const NO_LAUNCH: u32 = u32::MAX;
const OPERATIONS: [Operation; 3] = [Operation::Read, Operation::Write, Operation::Reduce];
/// A line that all SMs use is asked for from this many places at most.
const MOST_PLACES: usize = 8;
/// The uses that are kept, for each line that the L2 holds: a line may be both read and written, or from two places.
const USES_PER_LINE: u64 = 2;
const FEWEST_KEPT: u64 = 4096;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Use {
    order: u64,
    /// The functional round. One round's uses are repeated together.
    round: u32,
    sm: u16,
    sectors: Sectors,
}

/// The lines that functional launches have used since the last timed one.
#[derive(Serialize, Deserialize)]
pub(super) struct RecentLines {
    /// By the line's address, in whose low bits are the operation and the SM's place.
    uses: FxHashMap<u64, Use>,
    /// For each SM. SMs with the same way to memory share a place, since they warm the same caches.
    places: Vec<u8>,
    kept: usize,
    order: u64,
    round: u32,
}

impl RecentLines {
    pub fn new(graph: &Graph, gpu: &Properties) -> Self {
        let ways: Vec<Vec<NodeId>> =
            graph.nodes_of::<Sm>().map(|sm| sm.peers("memory").iter().map(|peer| peer.node).collect()).collect();
        let alike: Vec<_> = ways.chunk_by(PartialEq::eq).collect();
        let place = |rank: usize| (rank * alike.len().min(MOST_PLACES) / alike.len()) as u8;
        Self {
            uses: FxHashMap::default(),
            places: alike.iter().enumerate().flat_map(|(rank, sms)| sms.iter().map(move |_| place(rank))).collect(),
            kept: (gpu.l2_bytes / LINE_BYTES * USES_PER_LINE).max(FEWEST_KEPT) as usize,
            order: 0,
            round: 0,
        }
    }

    pub fn next_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    pub fn note(&mut self, sm: usize, (address, sectors, operation): (u64, Sectors, Operation)) {
        let operation = OPERATIONS.iter().position(|&known| known == operation).unwrap_or(0) as u64;
        let last = self.uses.entry(address | u64::from(self.places[sm]) << 2 | operation).or_default();
        self.order += 1;
        *last = Use { order: self.order, round: self.round, sm: sm as u16, sectors: last.sectors | sectors };
        if self.uses.len() >= 2 * self.kept {
            self.forget_the_oldest();
        }
    }

    fn forget_the_oldest(&mut self) {
        let Some(surplus) = self.uses.len().checked_sub(self.kept) else { return };
        let mut orders: Vec<u64> = self.uses.values().map(|last| last.order).collect();
        let oldest_kept = *orders.select_nth_unstable(surplus).1;
        self.uses.retain(|_, last| last.order >= oldest_kept);
    }

    /// The requests that repeat the uses, round by round. The uses are then forgotten.
    pub fn take(&mut self) -> Vec<Vec<Request>> {
        self.forget_the_oldest();
        let mut uses: Vec<_> = std::mem::take(&mut self.uses).into_iter().collect();
        uses.sort_unstable_by_key(|(_, last)| last.order);
        let origin = |sm| Origin { launch: NO_LAUNCH, sm, ..Origin::default() };
        let request = |&(key, Use { sm, sectors, .. }): &(u64, Use)| {
            let origin = origin(sm);
            match OPERATIONS[(key % 4) as usize] {
                Operation::Read => Request::read(key, sectors, origin),
                Operation::Write => Request::write(key, sectors, origin),
                _ => Request::reduce(key, sectors, sectors.count() as u8, 1, origin),
            }
        };
        let rounds = uses.chunk_by(|one, next| one.1.round == next.1.round);
        // As at a kernel's end, or the next kernel's fences would follow these writes too.
        let fences = (0..self.places.len()).map(|sm| Request::fence(0, origin(sm as u16)));
        rounds
            .map(|uses| uses.iter().map(request).collect())
            .chain((!uses.is_empty()).then(|| fences.collect()))
            .collect()
    }
}
