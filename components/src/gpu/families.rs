//! The order in which launches may start, and when each is complete.
//!
//! A launch is complete once its own blocks and all the launches that they made are.

use std::collections::{BTreeMap, VecDeque};

use heddle_ptx::exec::DeviceStream;
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
struct Member {
    parent: Option<(LaunchId, DeviceStream)>,
    has_run: bool,
    /// Incomplete children other than tail launches.
    children: usize,
    /// The incomplete children of each stream that orders them. Only the first may have started.
    streams: BTreeMap<DeviceStream, VecDeque<LaunchId>>,
    tail_has_started: bool,
}

/// The incomplete launches.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Families {
    members: BTreeMap<LaunchId, Member>,
    /// Launches that may start, in order.
    pub startable: VecDeque<LaunchId>,
}

impl Families {
    pub fn parent(&self, id: LaunchId) -> Option<LaunchId> {
        Some(self.members.get(&id)?.parent?.0)
    }

    pub fn add(&mut self, id: LaunchId, parent: Option<(LaunchId, DeviceStream)>) {
        self.members.insert(id, Member { parent, ..Member::default() });
        let Some((parent, stream)) = parent.and_then(|(parent, stream)| Some((self.members.get_mut(&parent)?, stream)))
        else {
            return self.startable.push_back(id);
        };
        parent.children += usize::from(stream != DeviceStream::Tail);
        if stream == DeviceStream::FireAndForget {
            return self.startable.push_back(id);
        }
        let queue = parent.streams.entry(stream).or_default();
        queue.push_back(id);
        if queue.len() == 1 && stream != DeviceStream::Tail {
            self.startable.push_back(id);
        }
    }

    /// Notes that the blocks of `id` have ended. Returns the launches that this completes, each with its parent.
    pub fn has_run(&mut self, id: LaunchId) -> Vec<(LaunchId, Option<LaunchId>)> {
        self.members.entry(id).and_modify(|member| member.has_run = true);
        let (mut completed, mut next) = (Vec::new(), Some(id));
        while let Some(id) = next.take()
            && let Some(member) = self.members.get_mut(&id).filter(|member| member.has_run && member.children == 0)
        {
            if let Some(&tail) = member.streams.get(&DeviceStream::Tail).and_then(VecDeque::front) {
                if !std::mem::replace(&mut member.tail_has_started, true) {
                    self.startable.push_back(tail);
                }
                break;
            }
            let parent = member.parent;
            self.members.remove(&id);
            next = parent.map(|(parent, _)| parent);
            completed.push((id, next));
            parent.into_iter().for_each(|(parent, stream)| self.child_completed(parent, stream));
        }
        completed
    }

    fn child_completed(&mut self, parent: LaunchId, stream: DeviceStream) {
        let Some(parent) = self.members.get_mut(&parent) else { return };
        let following = parent.streams.get_mut(&stream).and_then(|queue| {
            queue.pop_front();
            queue.front().copied()
        });
        if stream == DeviceStream::Tail {
            parent.tail_has_started = false;
        } else {
            parent.children -= 1;
            self.startable.extend(following);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs launch 0, which makes launches 1, 2, .. in `streams`, one launch at a time and the latest startable first.
    fn order_of(streams: &[DeviceStream]) -> (Vec<u32>, Vec<u32>) {
        let mut families = Families::default();
        families.add(LaunchId(0), None);
        (1..).zip(streams).for_each(|(id, &stream)| families.add(LaunchId(id), Some((LaunchId(0), stream))));
        let (mut started, mut completed) = (Vec::new(), Vec::new());
        while let Some(id) = families.startable.pop_back() {
            started.push(id.0);
            completed.extend(families.has_run(id).iter().map(|(id, _)| id.0));
        }
        (started, completed)
    }

    #[test]
    fn a_stream_keeps_its_order() {
        let streams = [DeviceStream::Ordered(5), DeviceStream::Ordered(5), DeviceStream::FireAndForget];
        assert_eq!(order_of(&streams), (vec![3, 1, 2, 0], vec![3, 1, 2, 0]));
    }

    #[test]
    fn tails_follow_the_parent_and_its_other_children() {
        let streams = [DeviceStream::Tail, DeviceStream::FireAndForget, DeviceStream::Tail];
        assert_eq!(order_of(&streams), (vec![2, 0, 1, 3], vec![2, 1, 3, 0]));
    }
}
