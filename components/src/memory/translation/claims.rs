//! A table in which the first SM to ask decides, with the same outcome on any number of threads.
//!
//! No two components are ever more than an epoch apart. So every claim that is an epoch old has reached the table,
//! whichever thread made it, and the earliest of those is final.

use std::collections::BTreeMap;

use heddle_engine::{Build, Clock, Cycle, NodeId, Result, Service, Time};
use parking_lot::RwLock;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Of two claims to one key, the lesser wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Claim {
    time: Time,
    claimant: NodeId,
    value: u64,
}

#[derive(Default)]
struct Table(RwLock<BTreeMap<u64, Claim>>);

impl Table {
    fn enter(&self, key: u64, claim: Claim) {
        self.0.write().entry(key).and_modify(|best| *best = claim.min(*best)).or_insert(claim);
    }
}

#[derive(Serialize, Deserialize)]
struct State {
    table: Service<Table>,
    id: NodeId,
    clock: Clock,
    epoch: Time,
    /// What this SM has claimed, from which a restored table is put together again.
    own: BTreeMap<u64, Claim>,
}

/// One SM's part in the table.
pub(super) struct Claimant(State);

impl Claimant {
    pub fn new(build: &Build) -> Result<Self> {
        let (table, id) = (build.services.get_or_build(|| Ok(Table::default()))?, build.node.id());
        Ok(Self::publish(State { table, id, clock: build.clock(), epoch: build.graph.epoch(), own: BTreeMap::new() }))
    }

    /// Puts this SM's claims in place of those that it made before a reset or a restore.
    fn publish(state: State) -> Self {
        state.table.0.write().retain(|_, claim| claim.claimant != state.id);
        for (&key, &claim) in &state.own {
            state.table.enter(key, claim);
        }
        Self(state)
    }

    pub fn at(&mut self, now: Cycle) -> Claims<'_> {
        Claims { time: self.0.clock.time_of(now), state: &mut self.0 }
    }
}

impl Serialize for Claimant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Claimant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        State::deserialize(deserializer).map(Self::publish)
    }
}

/// A table from keys, such as pages, to values, such as regions, that all SMs share. A reset empties it.
pub struct Claims<'a> {
    state: &'a mut State,
    time: Time,
}

impl Claims<'_> {
    /// The value of the earliest claim to `key`, once that is an epoch old. It never changes after that.
    pub fn settled(&self, key: u64) -> Option<u64> {
        let table = self.state.table.0.read();
        table.get(&key).filter(|claim| claim.time + self.state.epoch <= self.time).map(|claim| claim.value)
    }

    /// Claims `key` for `value`, unless this SM has claimed it before.
    pub fn claim(&mut self, key: u64, value: u64) {
        let State { table, id, own, .. } = self.state;
        own.entry(key).or_insert_with(|| {
            let claim = Claim { time: self.time, claimant: *id, value };
            table.enter(key, claim);
            claim
        });
    }
}
