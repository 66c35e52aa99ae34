//! What no recording shows of textures: OpenGL, the old runtime's references, and what follows the manual alone.

use heddle_tests::Program;

use crate::host_api::link_to_old_runtime;
use crate::session::{Outcome, Session};

fn run(name: &str) -> Outcome {
    Session::new().heddle_on("run", Program::new("host", name).build(), &[]).succeeds()
}

#[test]
#[cfg_attr(not(all(nvcc, mesa)), ignore = "needs nvcc and Mesa's EGL")]
fn what_a_kernel_writes_reaches_an_opengl_buffer() {
    let expected = "\
no context: cudaErrorInvalidGraphicsContext
no such buffer: cudaErrorInvalidValue
not mapped: cudaErrorNotMapped
written: 10 20 30 40
read only: 10 20 30 40
older calls: 100 200 30 40
bindings kept, error: yes 0
";
    assert_eq!(run("opengl_buffers").stdout, expected);
}

#[test]
fn the_old_runtime_binds_references() {
    let session = Session::new();
    let program = link_to_old_runtime(&session, "old_textures.c", "libcudart.so.11.0", &[]);
    let expected = "\
array: 3 5
filtered without binding again: 3 4.75
pitched: 3 8.75
offset 8, unasked 1
unbound 19, unregistered 18
";
    assert_eq!(session.heddle_on("run", program, &[]).succeeds().stdout, expected);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn queries_views_and_formatted_stores_follow_the_manual() {
    let expected = "\
3D: 6 4 8 0 1 0 0 0 surface 6 4 8 0
2D layered: 6 4 3 3 1 0 0 0 surface 6 4 3 3
cubemaps: 4 4 12 2 1 0 0 0 surface 4 4 12 2
mipmapped: 12 4 8 0 3 0 6 4
layers: 16 0 4 16 16
view of layers: 12 8 12 12 12
view of bytes: 1 2 3 4
missing channels: 67305985 0 0 0
normalized format: cudaSuccess
read as: 0 cudaErrorInvalidNormSetting
read as: 1 cudaSuccess 0 1045220557 1056997505 1065353216
formatted uchar4: 286331153 4294967047 255 286331153
formatted short2: 286331153 2147483646 32767 286331153
formatted float2: 286331153 286331153 1056964608 5 5 0 286331153 286331153
formatted half2: 286331153 2080390145 31744 286331153
read across texels: 2 0 1284 0 0 256 513
reduced: 592 -5 -1 1027 1620 -5
copied across rows: 592 7 8 9 10 -5
misaligned: cudaErrorMisalignedAddress
";
    assert_eq!(run("texture_queries").says(&["byte 2 of a surface's row is not aligned"]).stdout, expected);
}
