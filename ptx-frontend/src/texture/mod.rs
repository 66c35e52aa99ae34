//! Textures and surfaces: what is bound to a launch, and the instructions that use it.

mod bindings;
mod image;
mod sampler;

pub use bindings::{Binding, TextureBindings, reference_handle};
pub use image::{ChannelKind, Format, Image, Level, Shape};
pub use sampler::{AddressMode, Filter, Sampler};
