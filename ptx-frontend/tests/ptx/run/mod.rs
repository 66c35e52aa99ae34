//! Small kernels, run from their PTX.

mod calls;
mod control;
mod device;
mod errors;
mod memory;
mod synchronization;
mod tangles;
