//! The built-in ways to pick an SM for a block.

use heddle_engine::{Cycle, Policy, Result, register_policy};
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

use super::{BlockDispatch, Placement};

type RoundRobin = InTurn<1>;
type Contiguous = InTurn<0>;

/// Looks for room from `STEP` SMs past the last one used.
#[derive(Serialize, Deserialize)]
struct InTurn<const STEP: usize> {
    next: usize,
}

impl<const STEP: usize> Policy<dyn BlockDispatch> for InTurn<STEP> {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self { next: 0 })
    }
}

impl<const STEP: usize> BlockDispatch for InTurn<STEP> {
    fn choose(&mut self, _: Cycle, placement: &Placement) -> Option<(LaunchId, usize)> {
        let grid = placement.first_waiting()?;
        let sm = placement.next_with_room(grid, self.next)?;
        self.next = sm + STEP * grid.cluster_blocks() as usize;
        Some((grid.id(), sm))
    }
}

register_policy!(RoundRobin as dyn BlockDispatch, "Gives each block to the next SM that has room.");
register_policy!(Contiguous as dyn BlockDispatch, "Fills one SM with consecutive blocks before it moves to the next.");

#[cfg(test)]
mod tests {
    use heddle_engine::Choice;

    use super::*;
    use crate::dispatch::placement::tests::shape;
    use crate::gpu::h100_sm;

    fn sms_chosen(policy: &str) -> Vec<usize> {
        let mut policy = Choice::<dyn BlockDispatch>::named(policy).build(&()).unwrap();
        let mut placement = Placement::new(h100_sm(), 3);
        placement.add(shape(0, 1024, 100));
        let place_one = || {
            let (launch, sm) = policy.choose(0, &placement)?;
            placement.place(launch, sm, &mut Vec::new()).then_some(sm)
        };
        std::iter::from_fn(place_one).collect()
    }

    #[test]
    fn both_policies_fill_the_device_in_their_own_order() {
        assert_eq!(sms_chosen("RoundRobin"), [0, 1, 2, 0, 1, 2]);
        assert_eq!(sms_chosen("Contiguous"), [0, 0, 1, 1, 2, 2]);
    }
}
