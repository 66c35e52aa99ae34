//! The attributes of a launch, and the configuration that carries them.

use heddle_ptx::Dimensions;

use super::launch_arguments::Arguments;
use crate::driver::{EventId, StreamId};
use crate::error::Result;
use crate::ffi::arguments::Array;
use crate::ffi::call::Call;
use crate::module::Shape;

/// A `cudaLaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    value: AttributeValue,
}

/// A `cudaLaunchAttributeValue`.
pub(super) type AttributeValue = [u64; 8];

pub(super) const COOPERATIVE: u32 = 2;
pub(super) const CLUSTER_DIMENSION: u32 = 4;
pub(super) const PRIORITY: u32 = 8;
/// These record an event at some point of a launch. Its end is the latest that is allowed.
const EVENT_ATTRIBUTES: [u32; 2] = [7, 12];

/// A `cudaLaunchConfig_t`, or with `u32` a `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Config<SharedBytes> {
    grid: Dimensions,
    block: Dimensions,
    shared_bytes: SharedBytes,
    stream: StreamId,
    attributes: Array<Attribute>,
    attribute_count: u32,
}

impl<SharedBytes: Copy + Into<u64>> Config<SharedBytes> {
    pub(super) fn shape(&self) -> Result<Shape> {
        let mut shape = Shape::new(self.grid, self.block, self.shared_bytes.into());
        for Attribute { id, value } in self.attributes.read(self.attribute_count as usize)? {
            apply_attribute(&mut shape, id, &value);
        }
        Ok(shape)
    }

    pub(super) fn launch(&self, call: &mut Call, function: u64, arguments: Arguments) -> Result {
        call.launch(function, self.shape()?, arguments, self.stream)?;
        for Attribute { id, value } in self.attributes.read(self.attribute_count as usize)? {
            if EVENT_ATTRIBUTES.contains(&id) {
                let stream = call.stream(self.stream)?;
                call.record_event(EventId::from_bits(value[0]), stream)?;
            }
        }
        Ok(())
    }
}

/// Attributes that are only hints change nothing.
pub(super) fn apply_attribute(shape: &mut Shape, id: u32, value: &AttributeValue) {
    let [first, second, third, ..]: [u32; 16] = bytemuck::cast(*value);
    match id {
        COOPERATIVE => shape.is_cooperative = first != 0,
        CLUSTER_DIMENSION => shape.cluster = Some([first, second, third]),
        PRIORITY => shape.priority = Some(first.cast_signed()),
        _ => {}
    }
}
