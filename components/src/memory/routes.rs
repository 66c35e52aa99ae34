//! The way from each component to each address, derived from the graph.
//!
//! A request takes the path with the fewest hops to the memory that owns its address. Between equal paths a component
//! prefers the port that it declares first, which gives a mesh its dimension order, and spreads the addresses over
//! that port's peers. So all requests for one address from one component take one path, and stay in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use heddle_engine::{Build, Graph, Node, NodeId, Result, Service, ensure};
use serde::{Deserialize, Serialize};

use super::Request;
use super::layout::Layout;
use crate::warm::warm;

const UNREACHABLE: u16 = u16::MAX;

/// The most paths over which one memory's addresses are spread.
const MAX_LANES: usize = 64;

/// Routes take time and room for each pair of a memory and a component that receives requests.
const MAX_PAIRS: usize = 10_000_000;

/// A way out of a component: the position of its port, and the component at the far end.
type Exit = (usize, NodeId);

fn exits(node: &Node) -> Vec<Exit> {
    let ports = node.ports().enumerate().filter(|(_, (port, _))| port.sends.is_some_and(|sent| sent.is::<Request>()));
    ports.flat_map(|(index, (_, peers))| peers.iter().map(move |peer| (index, peer.node))).collect()
}

/// The layout and every component's table. A *home* is one of the `lanes` shares of one memory's addresses.
pub(super) struct Atlas {
    pub layout: Layout,
    lanes: u32,
    /// For each component, its exit for each home.
    tables: Vec<Arc<[u16]>>,
    /// For each component, the homes whose requests come to it.
    served: Vec<Vec<bool>>,
    /// For each component, the hops to each memory.
    hops: Vec<Arc<[u16]>>,
}

impl Atlas {
    pub fn shared(build: &Build) -> Result<Service<Self>> {
        build.services.get_or_build(|| Self::new(build.graph))
    }

    fn new(graph: &Graph) -> Result<Self> {
        let layout = Layout::new(graph)?;
        let exits: Vec<_> = graph.nodes().iter().map(exits).collect();
        let mut relays = vec![false; exits.len()];
        exits.iter().flatten().for_each(|&(_, node)| relays[node.index()] = true);
        let (memories, receivers) = (layout.memories.len(), relays.iter().filter(|&&relay| relay).count());
        if memories * receivers > MAX_PAIRS {
            return Err(graph.node(layout.memories[0]).blame(format!(
                "{memories} memories times {receivers} components that receive requests is past the limit of {MAX_PAIRS} routes"
            )));
        }
        let relay_hops = hops_between_relays(&layout.memories, &exits, &relays);

        // The SMs of a partition have the same exits, and so share the work and the table.
        let mut choices = BTreeMap::new();
        for exits in exits.iter().filter(|exits| !exits.is_empty()) {
            choices.entry(exits).or_insert_with(|| Choices::new(exits, &relay_hops, layout.memories.len()));
        }
        let ties = choices.values().flat_map(|choices| &choices.best).map(Vec::len).filter(|&ties| ties > 1);
        let lanes =
            ties.fold(1, |lanes, ties| (lanes..=MAX_LANES).step_by(lanes).find(|n| n % ties == 0).unwrap_or(lanes));
        let shared: BTreeMap<_, _> = choices.iter().map(|(&exits, choices)| (exits, choices.table(lanes))).collect();
        let tables: Vec<_> = exits.iter().map(|exits| shared.get(exits).cloned().unwrap_or_default()).collect();
        let hops = exits.iter().map(|exits| choices.get(exits).map(|choices| choices.hops.clone()).unwrap_or_default());

        let homes = layout.memories.len() * lanes;
        let mut served: Vec<_> = relays.iter().map(|&relay| vec![false; if relay { homes } else { 0 }]).collect();
        for source in graph.nodes().iter().filter(|node| !relays[node.id().index()]) {
            for (home, &exit) in tables[source.id().index()].iter().enumerate() {
                let memory = layout.memories[home / lanes];
                if exit == UNREACHABLE {
                    return Err(source.blame(format!("no path leads to the memory `{}`", graph.node(memory).path())));
                }
                let mut node = exits[source.id().index()][usize::from(exit)].1;
                while !std::mem::replace(&mut served[node.index()][home], true) && node != memory {
                    node = exits[node.index()][usize::from(tables[node.index()][home])].1;
                }
            }
        }
        Ok(Self { layout, lanes: lanes as u32, tables, served, hops: hops.collect() })
    }

    #[inline(always)]
    fn home(&self, address: u64) -> usize {
        let location = self.layout.locate(address);
        if self.lanes == 1 {
            return location.memory as usize;
        }
        (location.memory * self.lanes + location.stripe % self.lanes) as usize
    }

    /// Of how many consecutive chunks a component sees just one.
    pub fn slices(&self, node: NodeId) -> u32 {
        let shares = self.layout.pools.iter().filter_map(|pool| {
            let homes = pool.count * self.lanes;
            let served = self.served[node.index()].iter().skip((pool.first * self.lanes) as usize).take(homes as usize);
            homes.checked_div(served.filter(|&&served| served).count() as u32)
        });
        shares.min().unwrap_or(1)
    }

    /// Whether requests for `address` come to `node`.
    pub fn serves(&self, node: NodeId, address: u64) -> bool {
        self.served[node.index()].get(self.home(address)) == Some(&true)
    }

    /// The position of the region whose memories are the fewest hops from `node`, on average.
    pub fn nearest_region(&self, node: NodeId) -> usize {
        let hops = &self.hops[node.index()];
        let mean = |index: &usize| {
            let pool = &self.layout.pools[*index];
            let hops = hops.iter().skip(pool.first as usize).take(pool.count as usize);
            hops.map(|&hops| u64::from(hops) << 16).sum::<u64>() / u64::from(pool.count)
        };
        (0..self.layout.pools.len()).min_by_key(mean).unwrap_or(0)
    }
}

/// For each component that receives requests, the hops to each memory.
fn hops_between_relays(memories: &[NodeId], exits: &[Vec<Exit>], relays: &[bool]) -> Vec<Vec<u16>> {
    let mut senders = vec![Vec::new(); exits.len()];
    for (sender, exits) in exits.iter().enumerate().filter(|&(sender, _)| relays[sender]) {
        exits.iter().for_each(|&(_, receiver)| senders[receiver.index()].push(sender));
    }
    let mut hops: Vec<_> =
        relays.iter().map(|&relay| vec![UNREACHABLE; if relay { memories.len() } else { 0 }]).collect();
    let mut frontier = VecDeque::new();
    for (memory, node) in memories.iter().enumerate().filter(|(_, node)| relays[node.index()]) {
        hops[node.index()][memory] = 0;
        frontier.push_back(node.index());
        while let Some(node) = frontier.pop_front() {
            for &sender in &senders[node] {
                if hops[sender][memory] == UNREACHABLE {
                    hops[sender][memory] = hops[node][memory].saturating_add(1);
                    frontier.push_back(sender);
                }
            }
        }
    }
    hops
}

/// For each memory, the best of some exits.
struct Choices {
    best: Vec<Vec<u16>>,
    hops: Arc<[u16]>,
}

impl Choices {
    fn new(exits: &[Exit], relay_hops: &[Vec<u16>], memories: usize) -> Self {
        let mut least = vec![(UNREACHABLE, 0); memories];
        let mut best = vec![Vec::new(); memories];
        for (exit, &(port, node)) in exits.iter().enumerate() {
            for (memory, &hops) in relay_hops[node.index()].iter().enumerate().filter(|(_, hops)| **hops != UNREACHABLE)
            {
                if (hops, port) < least[memory] {
                    least[memory] = (hops, port);
                    best[memory].clear();
                }
                if (hops, port) == least[memory] {
                    best[memory].push(exit as u16);
                }
            }
        }
        Self { best, hops: least.iter().map(|&(hops, _)| hops.saturating_add(1)).collect() }
    }

    fn table(&self, lanes: usize) -> Arc<[u16]> {
        let exit = |home: usize| {
            let best = &self.best[home / lanes];
            home.checked_rem(best.len()).map_or(UNREACHABLE, |tie| best[tie])
        };
        (0..self.best.len() * lanes).map(exit).collect()
    }
}

/// One component's way to each physical address.
#[derive(Serialize, Deserialize)]
pub struct Routes {
    pub(super) atlas: Service<Atlas>,
    table: Arc<[u16]>,
    requester: u16,
}

impl Routes {
    /// The routes of the component that is being built, or which memory can't be reached.
    pub fn new(build: &Build) -> Result<Self> {
        let node = build.node.id();
        ensure!(node.0 <= u16::MAX.into(), "only the first 65,536 components of a topology can send requests");
        let atlas = Atlas::shared(build)?;
        Ok(Self { table: atlas.tables[node.index()].clone(), atlas, requester: node.0 as u16 })
    }

    /// The peer to send a request for `address` to. If several of the component's ports send requests, their peers
    /// are numbered on from one port to the next.
    #[inline(always)]
    pub fn peer(&self, address: u64) -> usize {
        self.peer_of_home(self.home(address))
    }

    /// What the component puts into [`Request::requester`], if it awaits the reply itself.
    #[inline(always)]
    pub fn requester(&self) -> u16 {
        self.requester
    }

    /// A number that two addresses share only if their requests take the same path all the way.
    #[inline(always)]
    pub(super) fn home(&self, address: u64) -> usize {
        self.atlas.home(address)
    }

    #[inline(always)]
    pub(super) fn peer_of_home(&self, home: usize) -> usize {
        self.table[home].into()
    }

    /// Asks the host to start loading the table.
    #[inline(always)]
    pub(super) fn warm(&self) {
        warm(&self.table[..self.table.len().min(128)]);
    }

    pub(super) fn homes(&self) -> usize {
        self.table.len()
    }
}
