//! Graphs and their edges.
//!
//! Every edge is a full dependency. A program may attach data that asks for less, which is then more than met.

use std::fmt::Write;

use super::pools::reset_peak;
use crate::driver::{Command, ContextId};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Out, Text, Word};
use crate::ffi::call::Call;
use crate::ffi::version::runtime_version;
use crate::graph::{GraphId, Graphs, NodeId};

/// The `cudaGraphEdgeData` of as many ordinary edges as a capture's frontier can report.
pub(super) static NO_EDGE_DATA: [u64; 4096] = [0; 4096];

/// Whether the runtime's calls take edge data, as those with `_v2` in their names did before CUDA 13.
pub(super) fn has_edge_data() -> bool {
    runtime_version() >= 13000
}

/// The edge data and the count among the last two arguments of a listing call of the runtime.
fn edges_and_count(first: Word, second: Word) -> (Array<u64>, Out<usize>) {
    if has_edge_data() { (first.array(), second.output()) } else { (Array::default(), first.output()) }
}

fn list_nodes(list: Array<NodeId>, edges: Array<u64>, count: Out<usize>, nodes: &[NodeId]) -> Result {
    list.list(count, nodes)?;
    if list.is_null() || edges.is_null() { Ok(()) } else { edges.write(&vec![0; count.get()?]) }
}

type EdgeChange = fn(&mut Graphs, GraphId, NodeId, NodeId) -> Result;

impl Call {
    fn list_edges(
        &self,
        graph: GraphId,
        from: Array<NodeId>,
        to: Array<NodeId>,
        edges: Array<u64>,
        count: Out<usize>,
    ) -> Result {
        let (sources, targets): (Vec<_>, Vec<_>) = self.graphs.edges(graph)?.into_iter().unzip();
        require(from.is_null() == to.is_null())?;
        from.list(count, &sources).and_then(|()| list_nodes(to, edges, count, &targets))
    }

    fn change_edges(
        &mut self,
        change: EdgeChange,
        graph: GraphId,
        from: Array<NodeId>,
        to: Array<NodeId>,
        count: usize,
    ) -> Result {
        let edges = from.read(count)?.into_iter().zip(to.read(count)?);
        { edges }.try_for_each(|(from, to)| change(&mut self.graphs, graph, from, to))
    }

    fn give_condition(
        &mut self,
        handle: Out<u64>,
        graph: GraphId,
        context: ContextId,
        initial: u32,
        flags: u32,
    ) -> Result {
        const ASSIGN_DEFAULT: u32 = 1;
        let context = self.context_or_current(context)?;
        let device = self.contexts.get(context)?.device;
        require(flags <= ASSIGN_DEFAULT)?;
        handle.with(|| self.add_condition(graph, device, (flags == ASSIGN_DEFAULT).then_some(initial)))
    }

    /// A graph in Graphviz's language.
    fn dot(&self, graph: GraphId) -> Result<String> {
        let mut dot = String::from("digraph dot {\n");
        for &node in &self.graphs.graphs.get(graph)?.nodes {
            let label = match &self.graphs.nodes.get(node)?.command {
                Command::Kernel(call) => self.modules.functions.get(call.function)?.kernel.name(),
                Command::Copy(_) => "MEMCPY",
                Command::Fill(_) => "MEMSET",
                Command::Host(_) => "HOST",
                Command::Child(_) => "GRAPH",
                Command::Branch(_) => "CONDITIONAL",
                Command::Empty => "EMPTY",
                Command::AwaitEvent(_) => "EVENT_WAIT",
                Command::RecordEvent(_) => "EVENT_RECORD",
                Command::Allocate(_) => "MEM_ALLOC",
                Command::Free(_) => "MEM_FREE",
                Command::AwaitValue(_) => "BATCH_MEM_OP",
            };
            let _ = writeln!(dot, "\"{node:?}\" [label={label:?}];");
        }
        for (from, to) in self.graphs.edges(graph)? {
            let _ = writeln!(dot, "\"{from:?}\" -> \"{to:?}\";");
        }
        Ok(dot + "}\n")
    }
}

entry_points! {
    fn cudaGraphCreate | cuGraphCreate(call, graph: Out<GraphId>, flags: u32) {
        graph.with(|| require(flags == 0).map(|()| call.graphs.create()))
    }
    fn cudaGraphDestroy | cuGraphDestroy(call, graph: GraphId) { call.graphs.destroy(graph) }
    fn cudaGraphClone | cuGraphClone(call, clone: Out<GraphId>, original: GraphId) {
        clone.with(|| call.graphs.duplicate(original))
    }
    fn cudaGraphNodeFindInClone | cuGraphNodeFindInClone(call, twin: Out<NodeId>, original: NodeId, clone: GraphId) {
        twin.set(call.graphs.find_in_clone(original, clone)?)
    }
    fn cudaGraphDestroyNode | cuGraphDestroyNode(call, node: NodeId) { call.graphs.destroy_node(node) }
    fn cudaGraphNodeGetType | cuGraphNodeGetType(call, node: NodeId, kind: Out<u32>) {
        kind.set(call.graphs.nodes.get(node)?.command.node_type())
    }
    fn cudaGraphConditionalHandleCreate(call, handle: Out<u64>, graph: GraphId, initial: u32, flags: u32) {
        call.give_condition(handle, graph, ContextId::NULL, initial, flags)
    }
    fn cuGraphConditionalHandleCreate(
        call, handle: Out<u64>, graph: GraphId, context: ContextId, initial: u32, flags: u32,
    ) {
        call.give_condition(handle, graph, context, initial, flags)
    }
    fn cudaGraphDebugDotPrint | cuGraphDebugDotPrint(call, graph: GraphId, path: Text, _flags: u32) {
        std::fs::write(path.path()?, call.dot(graph)?)
            .map_err(|error| Code::OperatingSystem.because(format!("cannot write {path:?}: {error}")))
    }

    fn cudaGraphGetNodes | cuGraphGetNodes(call, graph: GraphId, nodes: Array<NodeId>, count: Out<usize>) {
        nodes.list(count, &call.graphs.graphs.get(graph)?.nodes)
    }
    fn cudaGraphGetRootNodes | cuGraphGetRootNodes(call, graph: GraphId, nodes: Array<NodeId>, count: Out<usize>) {
        nodes.list(count, &call.graphs.roots(graph)?)
    }
    fn cudaGraphGetEdges(call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, fourth: Word, fifth: Word) {
        let (edges, count) = edges_and_count(fourth, fifth);
        call.list_edges(graph, from, to, edges, count)
    }
    fn cuGraphGetEdges(call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, count: Out<usize>) {
        call.list_edges(graph, from, to, Array::default(), count)
    }
    fn cudaGraphGetEdges_v2 | cuGraphGetEdges_v2(
        call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, edges: Array<u64>, count: Out<usize>,
    ) {
        call.list_edges(graph, from, to, edges, count)
    }
    fn cudaGraphNodeGetDependencies(call, node: NodeId, nodes: Array<NodeId>, third: Word, fourth: Word) {
        let (edges, count) = edges_and_count(third, fourth);
        list_nodes(nodes, edges, count, &call.graphs.nodes.get(node)?.dependencies)
    }
    fn cuGraphNodeGetDependencies(call, node: NodeId, nodes: Array<NodeId>, count: Out<usize>) {
        nodes.list(count, &call.graphs.nodes.get(node)?.dependencies)
    }
    fn cudaGraphNodeGetDependencies_v2 | cuGraphNodeGetDependencies_v2(
        call, node: NodeId, nodes: Array<NodeId>, edges: Array<u64>, count: Out<usize>,
    ) {
        list_nodes(nodes, edges, count, &call.graphs.nodes.get(node)?.dependencies)
    }
    fn cudaGraphNodeGetDependentNodes(call, node: NodeId, nodes: Array<NodeId>, third: Word, fourth: Word) {
        let (edges, count) = edges_and_count(third, fourth);
        list_nodes(nodes, edges, count, &call.graphs.dependents(node)?)
    }
    fn cuGraphNodeGetDependentNodes(call, node: NodeId, nodes: Array<NodeId>, count: Out<usize>) {
        nodes.list(count, &call.graphs.dependents(node)?)
    }
    fn cudaGraphNodeGetDependentNodes_v2 | cuGraphNodeGetDependentNodes_v2(
        call, node: NodeId, nodes: Array<NodeId>, edges: Array<u64>, count: Out<usize>,
    ) {
        list_nodes(nodes, edges, count, &call.graphs.dependents(node)?)
    }

    fn cudaGraphAddDependencies(
        call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, fourth: usize, fifth: usize,
    ) {
        call.change_edges(Graphs::add_edge, graph, from, to, if has_edge_data() { fifth } else { fourth })
    }
    fn cuGraphAddDependencies(call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, count: usize) {
        call.change_edges(Graphs::add_edge, graph, from, to, count)
    }
    fn cudaGraphAddDependencies_v2 | cuGraphAddDependencies_v2(
        call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, _edges: Word, count: usize,
    ) {
        call.change_edges(Graphs::add_edge, graph, from, to, count)
    }
    fn cudaGraphRemoveDependencies(
        call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, fourth: usize, fifth: usize,
    ) {
        call.change_edges(Graphs::remove_edge, graph, from, to, if has_edge_data() { fifth } else { fourth })
    }
    fn cuGraphRemoveDependencies(call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, count: usize) {
        call.change_edges(Graphs::remove_edge, graph, from, to, count)
    }
    fn cudaGraphRemoveDependencies_v2 | cuGraphRemoveDependencies_v2(
        call, graph: GraphId, from: Array<NodeId>, to: Array<NodeId>, _edges: Word, count: usize,
    ) {
        call.change_edges(Graphs::remove_edge, graph, from, to, count)
    }

    // The four attributes are the used memory, its peak, and the same two for reserved memory.
    fn cudaDeviceGetGraphMemAttribute | cuDeviceGetGraphMemAttribute(
        call, device: i32, attribute: u32, value: Out<u64>,
    ) {
        let usage = call.graphs.memory.usage.get(&call.ordinal(device)?).copied().unwrap_or_default();
        value.set(*[usage.current, usage.high].repeat(2).get(attribute as usize).ok_or(Code::InvalidValue)?)
    }
    fn cudaDeviceSetGraphMemAttribute | cuDeviceSetGraphMemAttribute(call, device: i32, attribute: u32, value: Word) {
        let device = call.ordinal(device)?;
        require(matches!(attribute, 1 | 3))
            .and_then(|()| reset_peak(call.graphs.memory.usage.entry(device).or_default(), value))
    }
    fn cudaDeviceGraphMemTrim | cuDeviceGraphMemTrim(call, device: i32) {
        call.ordinal(device).map(|_| call.trim_graph_memory())
    }
}
