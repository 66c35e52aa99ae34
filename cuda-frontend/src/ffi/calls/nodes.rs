//! Adding nodes to a graph, and reading and changing what they do.

use super::copy_shapes::{CopyKind, DriverCopy, Fill, RuntimeCopy};
use super::graphs::has_edge_data;
use super::launch_attributes::{AttributeValue, CLUSTER_DIMENSION, COOPERATIVE, PRIORITY, apply_attribute};
use super::node_parameters::{AllocationNode, AnyNode, DriverKernelNode, HostNode, KernelNode, Parameters};
use crate::driver::{Command, EventId};
use crate::error::{Code, Result};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::Call;
use crate::graph::{GraphId, NodeId};
use crate::memory::Pointer;
use crate::module::{KernelCall, Shape};

/// The nodes that a new one depends on.
type Nodes = Array<NodeId>;
/// The two pointers to a kernel's arguments, as a node gives them back.
type GivenArguments = [*const usize; 2];

/// Gives a part of a node's command, if the node is of the type in the pattern.
macro_rules! part_of {
    ($call:ident, $node:ident, $pattern:pat => $part:expr) => {
        match &$call.graphs.nodes.get($node)?.command {
            $pattern => $part,
            _ => return Err(Code::InvalidValue.into()),
        }
    };
}

impl Call {
    /// The command that a node keeps: checked, and with its own copy of a child graph.
    fn adopt(&mut self, command: Command) -> Result<Command> {
        self.check_command(&command)?;
        if let Command::Child(child) = command { self.graphs.duplicate(child).map(Command::Child) } else { Ok(command) }
    }

    fn add(&mut self, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, command: Command) -> Result {
        node.with(|| self.adopt(command).and_then(|command| self.graphs.add_node(graph, after.read(count)?, command)))
    }

    fn add_as(
        &mut self,
        node: Out<NodeId>,
        graph: GraphId,
        after: Nodes,
        count: usize,
        parameters: impl Parameters,
    ) -> Result {
        parameters.command(self).and_then(|command| self.add(node, graph, after, count, command))
    }

    fn change(&mut self, node: NodeId, command: Command) -> Result {
        self.adopt(command).and_then(|command| self.graphs.set_command(node, command))
    }

    fn change_to(&mut self, node: NodeId, parameters: impl Parameters) -> Result {
        parameters.command(self).and_then(|command| self.change(node, command))
    }

    fn shape_of(&mut self, node: NodeId) -> Result<&mut Shape> {
        match &mut self.graphs.nodes.get_mut(node)?.command {
            Command::Kernel(call) => Ok(&mut call.shape),
            _ => Err(Code::InvalidValue.into()),
        }
    }

    /// A kernel node's parameters. The pointers in them hold until the node changes.
    fn kernel_node(&mut self, node: NodeId) -> Result<KernelNode<GivenArguments>> {
        let KernelCall { function, shape, arguments, declared_as } =
            part_of!(self, node, Command::Kernel(call) => call.clone());
        let parameters = self.modules.functions.get(function)?.kernel.parameters();
        let addresses =
            parameters.iter().map(|parameter| arguments[parameter.offset..].as_ptr().expose_provenance()).collect();
        let kept = &mut self.graphs.nodes.get_mut(node)?.argument_addresses;
        if *kept != addresses {
            *kept = addresses;
        }
        let Shape { grid, block, shared_bytes, .. } = shape;
        let arguments = [kept.as_ptr(), std::ptr::null()];
        Ok(KernelNode { function: declared_as, grid, block, shared_bytes: shared_bytes as u32, arguments })
    }
}

entry_points! {
    fn cudaGraphAddKernelNode | cuGraphAddKernelNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, kernel: In<KernelNode>,
    ) {
        call.add_as(node, graph, after, count, kernel)
    }
    fn cuGraphAddKernelNode_v2(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, kernel: In<DriverKernelNode>,
    ) {
        call.add_as(node, graph, after, count, kernel)
    }
    fn cudaGraphKernelNodeSetParams | cuGraphKernelNodeSetParams(call, node: NodeId, kernel: In<KernelNode>) {
        call.change_to(node, kernel)
    }
    fn cuGraphKernelNodeSetParams_v2(call, node: NodeId, kernel: In<DriverKernelNode>) { call.change_to(node, kernel) }
    fn cudaGraphKernelNodeGetParams | cuGraphKernelNodeGetParams(
        call, node: NodeId, kernel: Out<KernelNode<GivenArguments>>,
    ) {
        kernel.set(call.kernel_node(node)?)
    }
    fn cuGraphKernelNodeGetParams_v2(call, node: NodeId, kernel: Out<DriverKernelNode<GivenArguments>>) {
        kernel.set(DriverKernelNode { node: call.kernel_node(node)?, kernel: 0, context: 0 })
    }
    fn cudaGraphKernelNodeSetAttribute | cuGraphKernelNodeSetAttribute(
        call, node: NodeId, id: u32, value: In<AttributeValue>,
    ) {
        let mut kernel = part_of!(call, node, Command::Kernel(kernel) => kernel.clone());
        apply_attribute(&mut kernel.shape, id, &value.get()?);
        let checked = call.kernel_call(kernel.function, kernel.shape, kernel.arguments)?.shape;
        call.shape_of(node).map(|shape| *shape = checked)
    }
    fn cudaGraphKernelNodeGetAttribute | cuGraphKernelNodeGetAttribute(
        call, node: NodeId, id: u32, value: Out<[u32; 8]>,
    ) {
        let shape = call.shape_of(node)?;
        let [first, second, third] = match id {
            COOPERATIVE => [shape.is_cooperative.into(), 0, 0],
            CLUSTER_DIMENSION => shape.cluster.unwrap_or_default(),
            PRIORITY => [shape.priority.unwrap_or_default().cast_unsigned(), 0, 0],
            _ => [0; 3],
        };
        value.set([first, second, third, 0, 0, 0, 0, 0])
    }
    fn cudaGraphKernelNodeCopyAttributes | cuGraphKernelNodeCopyAttributes(call, to: NodeId, from: NodeId) {
        let priority = call.shape_of(from)?.priority;
        call.shape_of(to).map(|shape| shape.priority = priority)
    }

    fn cudaGraphAddMemcpyNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, copy: In<RuntimeCopy>,
    ) {
        call.add_as(node, graph, after, count, copy)
    }
    fn cuGraphAddMemcpyNode(call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, copy: In<DriverCopy>) {
        call.add_as(node, graph, after, count, copy)
    }
    fn cudaGraphAddMemcpyNode1D(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, to: Pointer, from: Pointer, bytes: u64,
        kind: CopyKind,
    ) {
        call.add(node, graph, after, count, Command::Copy(kind.linear(to, from, bytes)?))
    }
    fn cudaGraphAddMemcpyNodeToSymbol(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, symbol: Word, from: Pointer, bytes: u64,
        offset: u64, kind: CopyKind,
    ) {
        let request = call.copy_to_symbol(symbol.bits(), from, bytes, offset, kind)?;
        call.add(node, graph, after, count, Command::Copy(request))
    }
    fn cudaGraphAddMemcpyNodeFromSymbol(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, to: Pointer, symbol: Word, bytes: u64,
        offset: u64, kind: CopyKind,
    ) {
        let request = call.copy_from_symbol(to, symbol.bits(), bytes, offset, kind)?;
        call.add(node, graph, after, count, Command::Copy(request))
    }
    fn cudaGraphMemcpyNodeSetParams(call, node: NodeId, copy: In<RuntimeCopy>) { call.change_to(node, copy) }
    fn cuGraphMemcpyNodeSetParams(call, node: NodeId, copy: In<DriverCopy>) { call.change_to(node, copy) }
    fn cudaGraphMemcpyNodeSetParams1D(call, node: NodeId, to: Pointer, from: Pointer, bytes: u64, kind: CopyKind) {
        call.change(node, Command::Copy(kind.linear(to, from, bytes)?))
    }
    fn cudaGraphMemcpyNodeSetParamsToSymbol(
        call, node: NodeId, symbol: Word, from: Pointer, bytes: u64, offset: u64, kind: CopyKind,
    ) {
        let request = call.copy_to_symbol(symbol.bits(), from, bytes, offset, kind)?;
        call.change(node, Command::Copy(request))
    }
    fn cudaGraphMemcpyNodeSetParamsFromSymbol(
        call, node: NodeId, to: Pointer, symbol: Word, bytes: u64, offset: u64, kind: CopyKind,
    ) {
        let request = call.copy_from_symbol(to, symbol.bits(), bytes, offset, kind)?;
        call.change(node, Command::Copy(request))
    }
    fn cudaGraphMemcpyNodeGetParams(call, node: NodeId, copy: Out<RuntimeCopy>) {
        copy.set(part_of!(call, node, Command::Copy(request) => RuntimeCopy::of(call, *request)?))
    }
    fn cuGraphMemcpyNodeGetParams(call, node: NodeId, copy: Out<DriverCopy>) {
        copy.set(part_of!(call, node, Command::Copy(request) => DriverCopy::of(*request)))
    }

    fn cudaGraphAddMemsetNode | cuGraphAddMemsetNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, fill: In<Fill>,
    ) {
        call.add_as(node, graph, after, count, fill)
    }
    fn cudaGraphMemsetNodeSetParams | cuGraphMemsetNodeSetParams(call, node: NodeId, fill: In<Fill>) {
        call.change_to(node, fill)
    }
    fn cudaGraphMemsetNodeGetParams | cuGraphMemsetNodeGetParams(call, node: NodeId, fill: Out<Fill>) {
        fill.set(part_of!(call, node, Command::Fill(request) => Fill::of(*request)))
    }

    fn cudaGraphAddHostNode | cuGraphAddHostNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, host: In<HostNode>,
    ) {
        call.add_as(node, graph, after, count, host)
    }
    fn cudaGraphHostNodeSetParams | cuGraphHostNodeSetParams(call, node: NodeId, host: In<HostNode>) {
        call.change_to(node, host)
    }
    fn cudaGraphHostNodeGetParams | cuGraphHostNodeGetParams(call, node: NodeId, host: Out<[usize; 2]>) {
        host.set(part_of!(call, node, Command::Host(function) => function.declaration))
    }

    fn cudaGraphAddEmptyNode | cuGraphAddEmptyNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize,
    ) {
        call.add(node, graph, after, count, Command::Empty)
    }
    fn cudaGraphAddChildGraphNode | cuGraphAddChildGraphNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, child: GraphId,
    ) {
        call.add(node, graph, after, count, Command::Child(child))
    }
    fn cudaGraphChildGraphNodeGetGraph | cuGraphChildGraphNodeGetGraph(call, node: NodeId, graph: Out<GraphId>) {
        graph.set(part_of!(call, node, Command::Child(child) => *child))
    }

    fn cudaGraphAddEventRecordNode | cuGraphAddEventRecordNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, event: EventId,
    ) {
        call.add(node, graph, after, count, Command::RecordEvent(event))
    }
    fn cudaGraphEventRecordNodeSetEvent | cuGraphEventRecordNodeSetEvent(call, node: NodeId, event: EventId) {
        call.change(node, Command::RecordEvent(event))
    }
    fn cudaGraphEventRecordNodeGetEvent | cuGraphEventRecordNodeGetEvent(call, node: NodeId, event: Out<EventId>) {
        event.set(part_of!(call, node, Command::RecordEvent(event) => *event))
    }
    fn cudaGraphAddEventWaitNode | cuGraphAddEventWaitNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, event: EventId,
    ) {
        call.add(node, graph, after, count, Command::AwaitEvent(event))
    }
    fn cudaGraphEventWaitNodeSetEvent | cuGraphEventWaitNodeSetEvent(call, node: NodeId, event: EventId) {
        call.change(node, Command::AwaitEvent(event))
    }
    fn cudaGraphEventWaitNodeGetEvent | cuGraphEventWaitNodeGetEvent(call, node: NodeId, event: Out<EventId>) {
        event.set(part_of!(call, node, Command::AwaitEvent(event) => *event))
    }

    fn cudaGraphAddMemAllocNode | cuGraphAddMemAllocNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, allocation: Out<AllocationNode>,
    ) {
        call.add_as(node, graph, after, count, allocation)
    }
    fn cudaGraphMemAllocNodeGetParams | cuGraphMemAllocNodeGetParams(
        call, node: NodeId, parameters: Out<AllocationNode>,
    ) {
        parameters.set(part_of!(call, node, Command::Allocate(allocation) => AllocationNode::of(allocation)))
    }
    fn cudaGraphAddMemFreeNode | cuGraphAddMemFreeNode(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, address: Word,
    ) {
        call.add(node, graph, after, count, Command::Free(address.bits()))
    }
    fn cudaGraphMemFreeNodeGetParams | cuGraphMemFreeNodeGetParams(call, node: NodeId, address: Out<u64>) {
        address.set(part_of!(call, node, Command::Free(address) => *address))
    }

    fn cudaGraphAddNode(call, node: Out<NodeId>, graph: GraphId, after: Nodes, fourth: Word, fifth: Word, sixth: Word) {
        let (count, parameters) = if has_edge_data() { (fifth, sixth) } else { (fourth, fifth) };
        call.add_as(node, graph, after, count.bits() as usize, parameters.array::<AnyNode>())
    }
    fn cuGraphAddNode(call, node: Out<NodeId>, graph: GraphId, after: Nodes, count: usize, parameters: Array<AnyNode>) {
        call.add_as(node, graph, after, count, parameters)
    }
    fn cudaGraphAddNode_v2 | cuGraphAddNode_v2(
        call, node: Out<NodeId>, graph: GraphId, after: Nodes, _edges: Word, count: usize, parameters: Array<AnyNode>,
    ) {
        call.add_as(node, graph, after, count, parameters)
    }
    fn cudaGraphNodeSetParams | cuGraphNodeSetParams(call, node: NodeId, parameters: Array<AnyNode>) {
        call.change_to(node, parameters)
    }
}
