//! Executable graphs: making, launching and updating them.

use super::copy_shapes::{CopyKind, DriverCopy, Fill, RuntimeCopy};
use super::node_parameters::{AnyNode, DriverKernelNode, HostNode, KernelNode, Parameters};
use crate::driver::{Command, EventId, StreamId};
use crate::error::{Code, Result};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::Call;
use crate::ffi::version::runtime_version;
use crate::graph::{ExecutableId, GraphId, NodeId};
use crate::memory::Pointer;

/// A `cudaGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: StreamId,
    failed_node: NodeId,
    result: u32,
}

/// A `cudaGraphExecUpdateResultInfo`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct UpdateResult {
    result: u32,
    failed_node: NodeId,
    failed_dependency: NodeId,
}

impl Call {
    fn instantiate(&mut self, executable: Out<ExecutableId>, graph: GraphId, flags: u64) -> Result {
        const DEVICE_LAUNCH: u64 = 4;
        self.context()?;
        if flags & DEVICE_LAUNCH != 0 {
            return Err(Code::NotSupported.because("launching a graph from the device is not supported"));
        }
        executable.with(|| self.graphs.instantiate(graph, flags))
    }

    fn update(&mut self, executable: ExecutableId, graph: GraphId, report: impl FnOnce(UpdateResult)) -> Result {
        let mismatch = self.graphs.update(executable, graph)?;
        let result =
            mismatch.map(|(why, failed_node)| UpdateResult { result: why as u32, failed_node, ..Default::default() });
        report(result.unwrap_or_default());
        Code::GraphUpdateFailure.unless(mismatch.is_none())
    }

    /// Updates as the call did before CUDA 12.
    fn update_in_parts(
        &mut self,
        executable: ExecutableId,
        graph: GraphId,
        node: Out<NodeId>,
        result: Out<u32>,
    ) -> Result {
        self.update(executable, graph, |outcome| {
            node.offer(outcome.failed_node);
            result.offer(outcome.result);
        })
    }

    fn patch(&mut self, executable: ExecutableId, node: NodeId, command: Command) -> Result {
        self.check_command(&command).and_then(|()| self.graphs.update_node(executable, node, command))
    }

    fn patch_to(&mut self, executable: ExecutableId, node: NodeId, parameters: impl Parameters) -> Result {
        parameters.command(self).and_then(|command| self.patch(executable, node, command))
    }
}

entry_points! {
    fn cudaGraphInstantiate(call, executable: Out<ExecutableId>, graph: GraphId, flags: u64) {
        // Before CUDA 12 the third argument began the place for a diagnosis.
        call.instantiate(executable, graph, if runtime_version() >= 12000 { flags } else { 0 })
    }
    fn cuGraphInstantiate | cuGraphInstantiate_v2(call, executable: Out<ExecutableId>, graph: GraphId) {
        call.instantiate(executable, graph, 0)
    }
    fn cudaGraphInstantiateWithFlags | cuGraphInstantiateWithFlags(
        call, executable: Out<ExecutableId>, graph: GraphId, flags: u64,
    ) {
        call.instantiate(executable, graph, flags)
    }
    fn cudaGraphInstantiateWithParams/ptsz | cuGraphInstantiateWithParams/ptsz(
        call, executable: Out<ExecutableId>, graph: GraphId, parameters: Out<Instantiation>,
    ) {
        let given = parameters.get()?;
        let outcome = call.instantiate(executable, graph, given.flags);
        parameters.offer(Instantiation { failed_node: NodeId::NULL, result: outcome.is_err().into(), ..given });
        outcome
    }
    fn cudaGraphExecDestroy | cuGraphExecDestroy(call, executable: ExecutableId) {
        call.graphs.executables.remove(executable).map(drop)
    }
    fn cudaGraphExecGetFlags | cuGraphExecGetFlags(call, executable: ExecutableId, flags: Out<u64>) {
        flags.set(call.graphs.executables.get(executable)?.flags)
    }
    fn cudaGraphLaunch/ptsz | cuGraphLaunch/ptsz(call, executable: ExecutableId, stream: StreamId) {
        call.stream(stream).and_then(|stream| call.launch_graph(executable, stream))
    }
    fn cudaGraphUpload/ptsz | cuGraphUpload/ptsz(call, executable: ExecutableId, stream: StreamId) {
        call.stream(stream).and(call.graphs.executables.get(executable)).map(drop)
    }

    fn cudaGraphExecUpdate(call, executable: ExecutableId, graph: GraphId, third: Word, fourth: Word) {
        if runtime_version() < 12000 {
            return call.update_in_parts(executable, graph, third.output(), fourth.output());
        }
        call.update(executable, graph, |outcome| third.output().offer(outcome))
    }
    fn cuGraphExecUpdate(call, executable: ExecutableId, graph: GraphId, node: Out<NodeId>, result: Out<u32>) {
        call.update_in_parts(executable, graph, node, result)
    }
    fn cuGraphExecUpdate_v2(call, executable: ExecutableId, graph: GraphId, result: Out<UpdateResult>) {
        call.update(executable, graph, |outcome| result.offer(outcome))
    }
    fn cudaGraphNodeSetEnabled | cuGraphNodeSetEnabled(call, executable: ExecutableId, node: NodeId, enabled: u32) {
        call.graphs.is_enabled(executable, node).map(|switch| *switch = enabled != 0)
    }
    fn cudaGraphNodeGetEnabled | cuGraphNodeGetEnabled(
        call, executable: ExecutableId, node: NodeId, enabled: Out<u32>,
    ) {
        enabled.set((*call.graphs.is_enabled(executable, node)?).into())
    }

    fn cudaGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams(
        call, executable: ExecutableId, node: NodeId, kernel: In<KernelNode>,
    ) {
        call.patch_to(executable, node, kernel)
    }
    fn cuGraphExecKernelNodeSetParams_v2(call, executable: ExecutableId, node: NodeId, kernel: In<DriverKernelNode>) {
        call.patch_to(executable, node, kernel)
    }
    fn cudaGraphExecMemcpyNodeSetParams(call, executable: ExecutableId, node: NodeId, copy: In<RuntimeCopy>) {
        call.patch_to(executable, node, copy)
    }
    fn cuGraphExecMemcpyNodeSetParams(call, executable: ExecutableId, node: NodeId, copy: In<DriverCopy>) {
        call.patch_to(executable, node, copy)
    }
    fn cudaGraphExecMemcpyNodeSetParams1D(
        call, executable: ExecutableId, node: NodeId, to: Pointer, from: Pointer, bytes: u64, kind: CopyKind,
    ) {
        call.patch(executable, node, Command::Copy(kind.linear(to, from, bytes)?))
    }
    fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
        call, executable: ExecutableId, node: NodeId, symbol: Word, from: Pointer, bytes: u64, offset: u64,
        kind: CopyKind,
    ) {
        let request = call.copy_to_symbol(symbol.bits(), from, bytes, offset, kind)?;
        call.patch(executable, node, Command::Copy(request))
    }
    fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        call, executable: ExecutableId, node: NodeId, to: Pointer, symbol: Word, bytes: u64, offset: u64,
        kind: CopyKind,
    ) {
        let request = call.copy_from_symbol(to, symbol.bits(), bytes, offset, kind)?;
        call.patch(executable, node, Command::Copy(request))
    }
    fn cudaGraphExecMemsetNodeSetParams | cuGraphExecMemsetNodeSetParams(
        call, executable: ExecutableId, node: NodeId, fill: In<Fill>,
    ) {
        call.patch_to(executable, node, fill)
    }
    fn cudaGraphExecHostNodeSetParams | cuGraphExecHostNodeSetParams(
        call, executable: ExecutableId, node: NodeId, host: In<HostNode>,
    ) {
        call.patch_to(executable, node, host)
    }
    fn cudaGraphExecChildGraphNodeSetParams | cuGraphExecChildGraphNodeSetParams(
        call, executable: ExecutableId, node: NodeId, child: GraphId,
    ) {
        call.patch(executable, node, Command::Child(child))
    }
    fn cudaGraphExecEventRecordNodeSetEvent | cuGraphExecEventRecordNodeSetEvent(
        call, executable: ExecutableId, node: NodeId, event: EventId,
    ) {
        call.patch(executable, node, Command::RecordEvent(event))
    }
    fn cudaGraphExecEventWaitNodeSetEvent | cuGraphExecEventWaitNodeSetEvent(
        call, executable: ExecutableId, node: NodeId, event: EventId,
    ) {
        call.patch(executable, node, Command::AwaitEvent(event))
    }
    fn cudaGraphExecNodeSetParams | cuGraphExecNodeSetParams(
        call, executable: ExecutableId, node: NodeId, parameters: Array<AnyNode>,
    ) {
        call.patch_to(executable, node, parameters)
    }
}
