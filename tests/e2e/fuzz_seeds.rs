//! The fuzz targets build, and their seeds and past findings get the outcome that they should.

#[path = "../../fuzz/src/lib.rs"]
mod targets;

macro_rules! seed {
    ($path:literal) => {
        include_bytes!(concat!("../../", $path))
    };
}

#[test]
fn sound_seeds_run_to_their_end() {
    targets::ptx(seed!("cli/demo/transpose.ptx")).unwrap();
    targets::binary(seed!("cuda-frontend/src/binary/fixtures/cuda13.fatbin")).unwrap();
    targets::topology(seed!("topologies/tiny.ron")).unwrap();
    targets::launch_file(seed!("fuzz/seeds/launch_file/every_field.ron")).unwrap();
    targets::checkpoint(seed!("fuzz/seeds/checkpoint/two_of_three_kernels")).unwrap();
}
