//! Executable graphs: snapshots of a graph, in an order in which their commands can be submitted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use super::conditional::Condition;
use super::{Branch, Finalizer, GraphId, Graphs, NodeId};
use crate::driver::{Command, Host, Origin, State, StreamId, Work};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};
use crate::timeline::Ticket;

pub(crate) type ExecutableId = Handle<Executable>;

/// `CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH`.
const AUTO_FREE_ON_LAUNCH: u64 = 1;

pub(crate) struct Executable {
    pub flags: u64,
    source: GraphId,
    plan: Arc<Plan>,
    /// Launches of one executable never overlap.
    last_launch: Option<Ticket>,
}

impl Resource for Executable {
    const KIND: Kind = Kind::Executable;
    const INVALID: Code = Code::InvalidValue;
}

/// A graph's commands, ready to be submitted.
#[derive(Clone)]
pub(crate) struct Plan {
    /// Each comes after those that it depends on.
    steps: Vec<PlanStep>,
    resources: Vec<Arc<Finalizer>>,
    /// Those of the graph and of all graphs inside it.
    conditions: Vec<Condition>,
}

#[derive(Clone)]
struct PlanStep {
    node: NodeId,
    command: Command,
    /// What stands for the graphs inside the command.
    inner: Arc<[Plan]>,
    /// Indices of earlier steps.
    dependencies: Vec<usize>,
    has_dependents: bool,
    is_enabled: bool,
}

/// Why an executable cannot take on the parameters of a graph, as a `CUgraphExecUpdateResult`.
#[derive(Clone, Copy)]
pub(crate) enum Mismatch {
    Topology = 2,
    NodeType = 3,
}

impl PlanStep {
    fn adopt(&mut self, command: Command, inner: &[Plan]) {
        self.command = command;
        for (old, new) in Arc::make_mut(&mut self.inner).iter_mut().zip(inner) {
            old.adopt(new);
        }
    }
}

impl Plan {
    /// The first difference between the shapes of two plans, and the node of `other` at which it is.
    fn mismatch(&self, other: &Self) -> Option<(Mismatch, NodeId)> {
        if self.steps.len() != other.steps.len() {
            return Some((Mismatch::Topology, NodeId::NULL));
        }
        self.steps.iter().zip(&other.steps).find_map(|(old, new)| {
            if old.dependencies != new.dependencies {
                Some((Mismatch::Topology, new.node))
            } else if old.command.node_type() != new.command.node_type() {
                Some((Mismatch::NodeType, new.node))
            } else {
                Self::inner_mismatch(&old.inner, &new.inner)
            }
        })
    }

    fn inner_mismatch(old: &[Self], new: &[Self]) -> Option<(Mismatch, NodeId)> {
        let difference = old.iter().zip(new).find_map(|(old, new)| old.mismatch(new));
        difference.or((old.len() != new.len()).then_some((Mismatch::Topology, NodeId::NULL)))
    }

    /// Takes the commands of a plan of the same shape. Steps still answer to the nodes that they were made from.
    fn adopt(&mut self, other: &Self) {
        self.resources.clone_from(&other.resources);
        self.conditions.clone_from(&other.conditions);
        for (step, new) in self.steps.iter_mut().zip(&other.steps) {
            step.adopt(new.command.clone(), &new.inner);
        }
    }

    fn step_mut(&mut self, node: NodeId) -> Option<&mut PlanStep> {
        self.steps.iter_mut().find_map(|step| {
            if step.node == node {
                Some(step)
            } else {
                Arc::make_mut(&mut step.inner).iter_mut().find_map(|plan| plan.step_mut(node))
            }
        })
    }
}

impl Graphs {
    /// Sorts a graph's nodes by their dependencies, and else by age.
    fn plan(&self, graph: GraphId) -> Result<Plan> {
        let source = self.graphs.get(graph)?;
        let mut dependents: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
        let mut blockers: BTreeMap<NodeId, usize> = BTreeMap::new();
        for (from, to) in self.edges(graph)? {
            dependents.entry(from).or_default().push(to);
            *blockers.entry(to).or_default() += 1;
        }
        let mut ready: BinaryHeap<_> = self.roots(graph)?.into_iter().map(Reverse).collect();
        let (mut steps, mut indices) = (Vec::new(), BTreeMap::new());
        while let Some(Reverse(id)) = ready.pop() {
            let node = self.nodes.get(id)?;
            indices.insert(id, steps.len());
            steps.push(PlanStep {
                node: id,
                command: node.command.clone(),
                inner: self.plans_inside(&node.command)?,
                dependencies: node.dependencies.iter().map(|dependency| indices[dependency]).collect(),
                has_dependents: dependents.contains_key(&id),
                is_enabled: true,
            });
            for dependent in dependents.remove(&id).unwrap_or_default() {
                if *blockers.entry(dependent).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.push(Reverse(dependent));
                }
            }
        }
        // The nodes of a cycle never become ready.
        require(steps.len() == source.nodes.len())?;
        let inner = steps.iter().flat_map(|step: &PlanStep| step.inner.iter()).flat_map(|plan| &plan.conditions);
        let conditions = source.conditions.iter().chain(inner).cloned().collect();
        Ok(Plan { steps, resources: source.resources.clone(), conditions })
    }

    fn plans_inside(&self, command: &Command) -> Result<Arc<[Plan]>> {
        command.graphs().iter().map(|&graph| self.plan(graph)).collect()
    }

    pub(crate) fn instantiate(&mut self, graph: GraphId, flags: u64) -> Result<ExecutableId> {
        if self.require_no_addresses(graph).is_err() {
            Code::NotSupported.unless(self.executables.select(|other| other.source == graph).is_empty())?;
        }
        let plan = Arc::new(self.plan(graph)?);
        Ok(self.executables.insert(Executable { flags, source: graph, plan, last_launch: None }))
    }

    /// Gives later launches the parameters of `graph`, unless its shape differs.
    pub(crate) fn update(&mut self, executable: ExecutableId, graph: GraphId) -> Result<Option<(Mismatch, NodeId)>> {
        let new = self.plan(graph)?;
        let plan = &mut self.executables.get_mut(executable)?.plan;
        let mismatch = plan.mismatch(&new);
        if mismatch.is_none() {
            Arc::make_mut(plan).adopt(&new);
        }
        Ok(mismatch)
    }

    /// Changes what one node does in later launches. A child graph stays the program's.
    pub(crate) fn update_node(&mut self, executable: ExecutableId, node: NodeId, command: Command) -> Result {
        let inner = self.plans_inside(&command)?;
        let step = self.step_mut(executable, node)?;
        require(step.command.node_type() == command.node_type())?;
        require(Plan::inner_mismatch(&step.inner, &inner).is_none())?;
        step.adopt(command, &inner);
        Ok(())
    }

    /// The switch that says whether a kernel, copy or fill runs.
    pub(crate) fn is_enabled(&mut self, executable: ExecutableId, node: NodeId) -> Result<&mut bool> {
        let step = self.step_mut(executable, node)?;
        require(matches!(step.command, Command::Kernel(_) | Command::Copy(_) | Command::Fill(_)))?;
        Ok(&mut step.is_enabled)
    }

    fn step_mut(&mut self, executable: ExecutableId, node: NodeId) -> Result<&mut PlanStep> {
        let plan = Arc::make_mut(&mut self.executables.get_mut(executable)?.plan);
        plan.step_mut(node).ok_or_else(|| Code::InvalidValue.into())
    }
}

impl State {
    /// Puts a plan on the timeline behind `predecessors`, and gives the task that ends it.
    pub(crate) fn add_plan(&mut self, origin: Origin, plan: &Plan, predecessors: &[Ticket]) -> Result<Ticket> {
        let mut tickets: Vec<Ticket> = Vec::with_capacity(plan.steps.len());
        for step in &plan.steps {
            let dependencies: Vec<_> = step.dependencies.iter().map(|&index| tickets[index].clone()).collect();
            let after = if dependencies.is_empty() { predecessors } else { &dependencies };
            tickets.push(match &step.command {
                Command::Child(_) => self.add_plan(origin, &step.inner[0], after)?,
                &Command::Branch(Branch { handle, control, .. }) => {
                    let branch = Branch { handle, control, bodies: Arc::clone(&step.inner) };
                    self.add_task(origin, Work::Branch(branch), after)
                }
                command if step.is_enabled => self.add_command(origin, command, after)?,
                _ => self.add_task(origin, Work::Marker, after),
            });
        }
        let leaves = plan.steps.iter().zip(tickets).filter(|(step, _)| !step.has_dependents).map(|(_, ticket)| ticket);
        let ends: Vec<_> = leaves.chain(predecessors.iter().cloned()).collect();
        let end = if plan.resources.is_empty() { Work::Marker } else { Work::Hold(plan.resources.clone()) };
        Ok(self.add_task(origin, end, &ends))
    }

    /// Deals with what an earlier launch allocated and nobody has freed.
    fn settle_allocations(&mut self, plan: &Plan, may_free: bool) -> Result {
        for step in &plan.steps {
            if let Command::Allocate(allocation) = &step.command
                && self.is_alive(allocation)
            {
                require(may_free)?;
                self.retire_graph_allocation(allocation.address)?;
            }
        }
        Ok(())
    }
}

impl Host<'_> {
    pub(crate) fn launch_graph(&mut self, id: ExecutableId, stream: StreamId) -> Result {
        let Executable { flags, plan, last_launch, .. } = self.graphs.executables.get(id)?;
        let (may_free, plan, last_launch) = (flags & AUTO_FREE_ON_LAUNCH != 0, Arc::clone(plan), last_launch.clone());
        if self.live_frontier(stream)?.is_some() {
            return Err(self.break_capture(stream, Code::CaptureUnsupported));
        }
        self.settle_allocations(&plan, may_free)?;
        self.enqueue(stream, |state, origin, predecessors| {
            let mut predecessors: Vec<_> = predecessors.iter().cloned().chain(last_launch).collect();
            for reset in plan.conditions.iter().filter_map(Condition::reset) {
                predecessors = vec![state.add_command(origin, &Command::Fill(reset), &predecessors)?];
            }
            let end = state.add_plan(origin, &plan, &predecessors)?;
            state.graphs.executables.get_mut(id)?.last_launch = Some(end.clone());
            Ok(end)
        })
        .map(drop)
    }
}
