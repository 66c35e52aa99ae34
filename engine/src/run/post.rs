//! The mail that a worker's islands have been sent since they last ran.
//!
//! It is only indexed by island at the start of a window. Each island gets its share just before it runs, so that its
//! queues are fetched from the host's memory once a window, not twice.

use super::island::Island;
use crate::port::{Credit, Envelope, Mail, Place, Stride};
use crate::prefetch::{prefetch, prefetch_line};
use std::ops::Range;

/// The most envelopes that are fetched ahead for one island.
const PREFETCHED_ENVELOPES: usize = 256;
/// The bits of a sort key that hold a message's position in its batch.
const POSITION_BITS: u32 = 18;

/// Items grouped by island, each group in its original order.
struct Buckets<T> {
    items: Vec<T>,
    /// By island.
    ranges: Vec<Range<u32>>,
    /// The islands that have any.
    islands: Vec<u32>,
}

impl<T: Copy + Default> Buckets<T> {
    fn new(islands: usize) -> Self {
        Buckets { items: Vec::new(), ranges: vec![0..0; islands], islands: Vec::new() }
    }

    /// A counting sort, whose cost doesn't grow with the islands that get nothing.
    fn fill(&mut self, items: impl Iterator<Item = (u32, T)> + Clone) {
        self.islands.drain(..).for_each(|island| self.ranges[island as usize] = 0..0);
        items.clone().for_each(|(island, _)| {
            let count = &mut self.ranges[island as usize].end;
            if *count == 0 {
                self.islands.push(island);
            }
            *count += 1;
        });
        let mut total = 0;
        for &island in &self.islands {
            total += std::mem::replace(&mut self.ranges[island as usize], total..total).end;
        }
        self.items.clear();
        self.items.resize(total as usize, T::default());
        items.for_each(|(island, item)| {
            let end = &mut self.ranges[island as usize].end;
            self.items[*end as usize] = item;
            *end += 1;
        });
    }

    #[inline(always)]
    fn of(&self, island: u32) -> &[T] {
        let Range { start, end } = self.ranges[island as usize];
        &self.items[start as usize..end as usize]
    }
}

/// A bag, and a position in it.
type Reference = (u32, u32);

pub(super) struct Post {
    /// For each stride, what waits for its next window, the oldest first.
    held: [Vec<Mail>; 2],
    /// What the index is of.
    bags: Vec<Mail>,
    /// Empty bags. The last was used last.
    spare: Vec<Mail>,
    messages: Buckets<Reference>,
    credits: Buckets<Credit>,
}

impl Post {
    pub fn new(islands: usize) -> Post {
        let (messages, credits) = (Buckets::new(islands), Buckets::new(islands));
        Post { held: Default::default(), bags: Vec::new(), spare: Vec::new(), messages, credits }
    }

    /// Takes one sender's mail of one window, and leaves an empty bag. What was indexed has been delivered by now.
    pub fn receive(&mut self, stride: Stride, mail: &mut Mail) {
        if !mail.is_empty() {
            self.spare.append(&mut self.bags);
            let mut empty = self.spare.pop().unwrap_or_default();
            empty.clear();
            self.held[stride as usize].push(std::mem::replace(mail, empty));
        }
    }

    /// Indexes the mail for the islands of `stride`, and gives those that have any.
    pub fn sort(&mut self, stride: Stride, places: &[Place]) -> impl Iterator<Item = u32> {
        self.spare.append(&mut self.bags);
        self.bags.append(&mut self.held[stride as usize]);
        let bags = self.bags.iter();
        let references = bags.clone().zip(0..).flat_map(|(mail, bag)| {
            mail.islands.iter().zip(0..).map(move |(&island, position)| (island, (bag, position)))
        });
        self.messages.fill(references);
        self.credits.fill(bags.flat_map(|mail| &mail.credits).map(|credit| (places[credit.to.node()].island, *credit)));
        self.messages.islands.iter().chain(&self.credits.islands).copied()
    }

    #[inline(always)]
    fn envelope(&self, (bag, position): Reference) -> &Envelope {
        &self.bags[bag as usize].messages[position as usize]
    }

    /// Starts to fetch the index of an island's mail.
    #[inline(always)]
    pub fn prefetch_index(&self, island: u32) {
        prefetch(self.messages.of(island), PREFETCHED_ENVELOPES * size_of::<Reference>());
        prefetch(self.credits.of(island), PREFETCHED_ENVELOPES * size_of::<Credit>());
    }

    /// Starts to fetch an island's messages.
    #[inline(always)]
    pub fn prefetch_messages(&self, island: u32) {
        let references = self.messages.of(island).iter().take(PREFETCHED_ENVELOPES);
        references.for_each(|&reference| prefetch_line(self.envelope(reference)));
    }

    /// Puts an island's mail into its queues. `keys` is room to sort in.
    #[inline(always)]
    pub fn deliver(&self, island: &mut Island, places: &[Place], keys: &mut Vec<u64>) {
        for batch in self.messages.of(island.id).chunks(1 << POSITION_BITS) {
            keys.clear();
            for (position, &reference) in batch.iter().enumerate() {
                keys.push(sort_key(self.envelope(reference)) | position as u64);
            }
            keys.sort_unstable();
            let envelope = |key: &u64| self.envelope(batch[*key as usize % (1 << POSITION_BITS)]);
            let mut rest = &keys[..];
            while let [first, ..] = rest {
                let (mut last, mut length) = (envelope(first), 1);
                while let Some(next) = rest.get(length).map(envelope)
                    && next.to == last.to
                    && next.order() >= last.order()
                {
                    (last, length) = (next, length + 1);
                }
                let run;
                (run, rest) = rest.split_at(length);
                let to = envelope(&run[0]).to;
                island.deliver_messages(places[to.node()].member, to.port(), run.iter().map(envelope));
            }
        }
        for credit in self.credits.of(island.id) {
            island.deliver_credit(places[credit.to.node()].member, credit);
        }
    }
}

/// Ten bits for the input, twenty of the arrival, and the peer. Where those are too few, a batch only falls into more
/// runs, each of which is merged into its queue in the true order.
#[inline(always)]
fn sort_key(envelope: &Envelope) -> u64 {
    let input = (envelope.to.node() * 4 + envelope.to.port()) as u64;
    ((input << 20 | (envelope.arrival % (1 << 20))) << 16 | u64::from(envelope.peer)) << POSITION_BITS
}
