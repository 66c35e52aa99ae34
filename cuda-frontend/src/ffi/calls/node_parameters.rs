//! The structures in which programs describe graph nodes, and the commands that they stand for.

use heddle_ptx::Dimensions;

use super::copy_shapes::{DriverCopy, Fill, RuntimeCopy};
use super::launch_arguments::Arguments;
use super::pools::{Access, PoolProperties};
use super::streams::{HostFn, host_function};
use crate::driver::{Command, EventId};
use crate::error::{Code, Result};
use crate::ffi::arguments::{Array, In, Out};
use crate::ffi::call::Call;
use crate::ffi::status::Face;
use crate::graph::{Control, GraphAllocation, GraphId};
use crate::module::Shape;

/// Describes one type of node.
pub(super) trait Parameters: Copy {
    fn command(self, call: &mut Call) -> Result<Command>;
}

impl<T: Parameters> Parameters for In<T> {
    fn command(self, call: &mut Call) -> Result<Command> {
        self.get()?.command(call)
    }
}

/// A `cudaKernelNodeParams` or a `CUDA_KERNEL_NODE_PARAMS_v1`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct KernelNode<A = Arguments> {
    pub function: u64,
    pub grid: Dimensions,
    pub block: Dimensions,
    pub shared_bytes: u32,
    pub arguments: A,
}

impl Parameters for KernelNode {
    fn command(self, call: &mut Call) -> Result<Command> {
        let shape = Shape::new(self.grid, self.block, self.shared_bytes.into());
        call.checked_call(self.function, shape, self.arguments).map(Command::Kernel)
    }
}

/// A `CUDA_KERNEL_NODE_PARAMS_v2`, which may name a library's kernel in place of a function.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverKernelNode<A = Arguments> {
    pub node: KernelNode<A>,
    pub kernel: u64,
    pub context: u64,
}

impl Parameters for DriverKernelNode {
    fn command(self, call: &mut Call) -> Result<Command> {
        KernelNode { function: if self.node.function == 0 { self.kernel } else { self.node.function }, ..self.node }
            .command(call)
    }
}

impl Parameters for RuntimeCopy {
    fn command(self, call: &mut Call) -> Result<Command> {
        self.request(call).map(Command::Copy)
    }
}

impl Parameters for DriverCopy {
    fn command(self, call: &mut Call) -> Result<Command> {
        self.request(call).map(Command::Copy)
    }
}

impl Parameters for Fill {
    fn command(self, _: &mut Call) -> Result<Command> {
        Ok(Command::Fill(self.request()))
    }
}

/// A `cudaHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct HostNode(HostFn, usize);

impl Parameters for HostNode {
    fn command(self, _: &mut Call) -> Result<Command> {
        host_function(self.0, self.1).map(Command::Host)
    }
}

/// A `cudaMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct AllocationNode {
    properties: PoolProperties,
    accesses: Array<Access>,
    access_count: usize,
    bytes: u64,
    address: u64,
}

impl AllocationNode {
    pub(super) fn of(allocation: &GraphAllocation) -> Self {
        let (properties, accesses) = (PoolProperties::of_device(allocation.device), Array::default());
        Self { properties, accesses, access_count: 0, bytes: allocation.bytes, address: allocation.address }
    }
}

/// The call that adds the node writes its address back.
impl Parameters for Out<AllocationNode> {
    fn command(self, call: &mut Call) -> Result<Command> {
        let node = self.get()?;
        let device = node.properties.location.device(call)?;
        call.grant(device, &node.accesses.read(node.access_count)?)?;
        let allocation = call.allocate_for_graph(device, node.bytes)?;
        self.set(AllocationNode { address: allocation.address, ..node }).map(|()| Command::Allocate(allocation))
    }
}

/// A `cudaConditionalNodeParams`, or the start of the driver's.
#[derive(Clone, Copy)]
#[repr(C)]
struct ConditionalNode {
    handle: u64,
    control: u32,
    body_count: u32,
    bodies: *const GraphId,
}

/// The call that adds the node writes back where its bodies are.
impl Parameters for Out<ConditionalNode> {
    fn command(self, call: &mut Call) -> Result<Command> {
        let node = self.get()?;
        let control =
            *[Control::If, Control::While, Control::Switch].get(node.control as usize).ok_or(Code::InvalidValue)?;
        let branch = call.new_branch(node.handle, control, node.body_count)?;
        self.set(ConditionalNode { bodies: branch.bodies.as_ptr(), ..node }).map(|()| Command::Branch(branch))
    }
}

/// The start of a `cudaGraphNodeParams`: the type that says what follows.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct AnyNode([u32; 4]);

/// A copy's parameters in a `cudaGraphNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FlaggedCopy<T>([u32; 4], T);

impl Parameters for Array<AnyNode> {
    fn command(self, call: &mut Call) -> Result<Command> {
        let (AnyNode([node_type, ..]), body) = (self.element(0).get()?, self.element(1));
        match (node_type, call.face) {
            (0, Face::Runtime) => body.cast::<KernelNode>().get()?.command(call),
            (0, Face::Driver) => body.cast::<DriverKernelNode>().get()?.command(call),
            (1, Face::Runtime) => body.cast::<FlaggedCopy<RuntimeCopy>>().get()?.1.command(call),
            (1, Face::Driver) => body.cast::<FlaggedCopy<DriverCopy>>().get()?.1.command(call),
            (2, _) => body.cast::<Fill>().get()?.command(call),
            (3, _) => body.cast::<HostNode>().get()?.command(call),
            (4, _) => body.cast::<GraphId>().get().map(Command::Child),
            (5, _) => Ok(Command::Empty),
            (6, _) => body.cast::<EventId>().get().map(Command::AwaitEvent),
            (7, _) => body.cast::<EventId>().get().map(Command::RecordEvent),
            (10, _) => body.cast::<AllocationNode>().command(call),
            (11, _) => body.cast::<u64>().get().map(Command::Free),
            (13, _) => body.cast::<ConditionalNode>().command(call),
            _ => Err(Code::NotSupported.because(format!("graph nodes of type {node_type} are not supported"))),
        }
    }
}
