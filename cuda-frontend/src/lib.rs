//! The CUDA runtime and driver APIs over a simulated GPU.
