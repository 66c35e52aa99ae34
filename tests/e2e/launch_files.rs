//! `heddle demo`, `heddle launch` and `heddle record`.

use std::fs;

use heddle_tests::Program;

use crate::session::{Session, per_kernel};

const SCALE_PTX: &str = "
.version 7.0
.target sm_70
.address_size 64
.const .f32 offset;
.entry scale(.param .u64 values, .param .f32 factor) {
    .reg .u64 %address; .reg .u32 %thread; .reg .f32 %value, %factor, %offset;
    ld.param.u64 %address, [values];
    ld.param.f32 %factor, [factor];
    ld.const.f32 %offset, [offset];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %address, %thread, 4, %address;
    ld.global.f32 %value, [%address];
    fma.rn.f32 %value, %value, %factor, %offset;
    st.global.f32 [%address], %value;
}";

pub const SCALE_RON: &str = r#"(
    format: 1,
    ptx: ["scale.ptx"],
    buffers: [
        (name: "values", type: F32, count: 4, fill: Ramp(start: 1, step: 0.5)),
        (name: "offset", type: F32, count: 1, place: Variable, fill: Repeat([1])),
    ],
    launches: [(kernel: "scale", grid: [1], block: [4], arguments: [Buffer("values"), F32(2)], repeat: 2)],
    checks: [(buffer: "values", equals: Repeat([7, 9, 11, 13.01]), tolerance: 0.001)],
    save: [(buffer: "values", file: "values.bin")],
)"#;

pub fn with_scale() -> Session {
    let session = Session::new();
    session.write("scale.ptx", SCALE_PTX);
    session.write("scale.ron", SCALE_RON);
    session
}

#[test]
fn the_demo_checks_its_result_and_shows_that_tiles_are_faster() {
    let session = Session::new();
    let outcome =
        session.heddle("demo --stats s.json").succeeds().says(&["all 2 checks passed", "transpose_tiled", "cycles"]);
    let cycles = per_kernel(&session.statistics("s.json"), "cycles");
    assert!(outcome.stdout.is_empty() && cycles[0].as_u64() > cycles[1].as_u64(), "{cycles:?}");
}

#[test]
fn a_file_runs_and_saves_however_an_editor_wrote_it() {
    let session = with_scale();
    session.write("scale.ptx", format!("\u{feff}{}", SCALE_PTX.replace('\n', "\r\n")));
    session.write("scale.ron", format!("\u{feff}// A title\r\n\r\n{}", SCALE_RON.replace('\n', "\r\n")));
    session.heddle("launch scale.ron --gpu tiny").succeeds().says(&["the check passed"]);
    assert_eq!(
        fs::read(session.path("values.bin")).unwrap(),
        [7_f32, 9.0, 11.0, 13.0].map(f32::to_le_bytes).as_flattened()
    );
}

#[test]
fn each_mistake_is_named() {
    let session = with_scale();
    session.write("short.bin", [0; 5]);
    for (right, wrong, message) in [
        ("format: 1", "format: 2", "it has format 2"),
        ("format: 1,", "", "`format`"),
        ("count: 4", "cuont: 4", "bad.ron:5:"),
        ("grid: [1]", "grid: []", "one to three sizes"),
        ("scale.ptx", "absent.ptx", "absent.ptx"),
        ("kernel: \"scale\"", "kernel: \"scael\"", "the module has: scale"),
        ("Buffer(\"values\")", "Buffer(\"valeus\")", "no buffer `valeus`"),
        ("F32(2)", "F64(2)", "[8, 4] bytes, not [8, 8]"),
        ("block: [4]", "block: [2000]", "cannot launch scale"),
        ("count: 4", "count: 1000000000000000000", "buffer `values`"),
        ("F32, count: 4", "U32, count: 4", "element 0 is not a value of U32"),
        ("Ramp(start: 1, step: 0.5)", "File(\"short.bin\")", "take 16 bytes, but the data has 5"),
        ("13.01", "13.1", "element 3 is 13.0"),
        ("values.bin", "absent/values.bin", "can't write"),
        ("Buffer(\"values\")", "U64(256)", "line 13 of scale.ptx"),
        ("format: 1", "format: 1, parts: [\"bad.ron\"]", "parts of its own"),
    ] {
        session.write("bad.ron", SCALE_RON.replace(right, wrong));
        session.heddle("launch bad.ron --gpu tiny").fails_saying(&[message]);
    }
    session.write("scale.ptx", SCALE_PTX.replace("fma.rn", "fam.rn"));
    session.heddle("launch scale.ron --gpu tiny").fails_saying(&["scale.ptx:14", "fam"]);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_replayed_launch_takes_the_cycles_of_the_original() {
    // Linked lists, a texture, constant memory, calls, and a sequence of launches.
    for name in ["list_walk", "zoom_blur", "convolution", "ray_trace", "scan"] {
        let (session, program) = (Session::new(), Program::new("workloads", name).build());
        session.heddle_on("run --cold-caches --stats original.json", &program, &["small"]).succeeds();
        session.heddle_on("record --out recorded", &program, &["small"]).succeeds();
        fs::rename(session.path("recorded"), session.path("moved")).unwrap();
        session.heddle("launch --cold-caches --stats replayed.json moved/launches.ron").succeeds();
        for key in ["name", "warp_instructions", "cycles"] {
            let [original, replayed] =
                ["original.json", "replayed.json"].map(|file| per_kernel(&session.statistics(file), key));
            assert_eq!(original, replayed, "{name}");
        }
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn recording_takes_the_chosen_launches_and_only_the_memory_that_they_reach() {
    let (session, program) = (Session::new(), Program::new("long", "training").build());
    session
        .heddle_on("record --out r --kernel absent --max-kernels 9", &program, &["small"])
        .fails_saying(&["no launch was chosen"]);
    session
        .heddle_on("record --out r --kernel rectify --max-kernels 9", &program, &["small"])
        .succeeds()
        .says(&["recorded: 3"]);
    // Of seven allocations: the arguments', and the one that the first of those may point just past.
    assert_eq!(["r/launch-0.ron", "r/launch-1.ron"].map(|file| session.read(file).matches("place:").count()), [2, 3]);
    session.heddle_on("record --out r", &program, &["small"]).fails_saying(&["not empty"]);
}

/// The fixture is a launch of `blend.cu`, which is beside it, to which a check of its result was added.
#[test]
fn a_recording_of_the_first_release_still_runs() {
    Session::with_fixture("recording-1")
        .heddle("launch launches.ron --gpu tiny")
        .succeeds()
        .says(&["the check passed"]);
}
