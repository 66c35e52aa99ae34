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

#[test]
fn a_journal_that_leaves_a_kernel_running_at_a_boundary_is_refused() {
    let session = crate::session::Session::with_fixture("checkpoint-1");
    let sound = str::from_utf8(seed!("fuzz/seeds/checkpoint/two_of_three_kernels")).unwrap();
    let damaged = sound.replace(r#""finished":[1,"#, r#""finished":[7,"#);
    targets::write_checkpoint(damaged.as_bytes(), &session.path("saved/process-0")).unwrap();
    session.heddle("launch sums.ron --gpu tiny --checkpoint saved --resume").fails_saying(&["journal is damaged"]);
}
