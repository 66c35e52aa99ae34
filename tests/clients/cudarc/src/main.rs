//! Squares some numbers on the GPU through cudarc.

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

const PTX: &str = "
.version 8.0
.target sm_90
.address_size 64
.visible .entry square(.param .u64 values) {
    .reg .u64 %base, %offset;
    .reg .u32 %index, %value;
    ld.param.u64 %base, [values];
    mov.u32 %index, %tid.x;
    mul.wide.u32 %offset, %index, 4;
    add.u64 %base, %base, %offset;
    ld.global.u32 %value, [%base];
    mul.lo.u32 %value, %value, %value;
    st.global.u32 [%base], %value;
    ret;
}";

fn main() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let square = context.load_module(Ptx::from_src(PTX))?.load_function("square")?;
    let mut values = stream.clone_htod(&[1_u32, 2, 3, 4])?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (4, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the kernel takes one pointer, and touches one element for each of its four threads.
    unsafe { stream.launch_builder(&square).arg(&mut values).launch(config) }?;
    println!("{} {:?}", context.name()?, stream.clone_dtoh(&values)?);
    Ok(())
}
