//! Input past a limit of `docs/limits.md` is refused by name, within a cap on memory and processor time.

use std::fs::File;
use std::process::Command;

use crate::session::{HEDDLE, Session};

const HEADER: &str = ".version 8.0\n.target sm_70\n.address_size 64\n";
/// Far deeper than a recursive parser's stack would go.
const DEEP: usize = 100_000;

#[track_caller]
fn assert_refused(session: &Session, words: &str, limit: &str) {
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -v 1048576 && ulimit -t 20 && exec \"$0\" \"$@\"", HEDDLE]).args(words.split(' '));
    // glibc reserves address space for each thread's heap.
    session.start(capped.env("MALLOC_ARENA_MAX", "1")).wait().fails_saying(&[limit]);
}

/// Launches the kernel `k` of `body` from a launch file with these further fields.
#[track_caller]
fn assert_launch_refused(body: &str, file_fields: &str, launch_fields: &str, limit: &str) {
    let session = Session::new();
    session.write("k.ptx", format!("{HEADER}{body}"));
    let launch = format!("(kernel: \"k\", grid: [1], block: [1], {launch_fields})");
    session.write("k.ron", format!("(format: 1, ptx: [\"k.ptx\"], launches: [{launch}], {file_fields})"));
    assert_refused(&session, "launch k.ron --gpu tiny --functional --threads 1", limit);
}

#[test]
fn the_size_of_a_file() {
    let session = Session::new();
    File::create(session.path("huge")).unwrap().set_len((512 << 20) + 1).unwrap();
    session.write("k.ron", "(format: 1, ptx: [\"huge\"], launches: [(kernel: \"k\", grid: [1], block: [1])])");
    for command in ["inspect huge", "launch k.ron --threads 1", "launch huge"] {
        assert_refused(&session, command, "512 MiB");
    }
    assert_refused(&session, "topology check ./huge", "1 MiB");
}

#[test]
fn the_nesting_of_ptx() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(DEEP), close.repeat(DEEP));
    for body in [
        format!(".entry k() {}{}", "{".repeat(DEEP), "}".repeat(DEEP)),
        format!(".global .u32 x = {};", nested("(", ")")),
        format!(".global .u32 x = {};", nested("~", "")),
        format!(".global .u32 x{};", "[1]".repeat(DEEP)),
    ] {
        assert_launch_refused(&body, "", "", "100 levels");
    }
}

#[test]
fn what_ptx_declares() {
    for (body, limit) in [
        (".global .u8 x[2][600000000] = {{1}, {1}};", "512 MiB"),
        (".global .u8 x[2000000000000];", "1099511627776 bytes"),
        (".global .align 33554432 .u8 x;", "16777216 bytes"),
        (".global .u8 x<1000000000>;", "262144 bytes of names"),
        (".entry k() { .local .u8 x[600000]; st.local.u8 [x], 1; }", "512 KiB"),
        (".entry k() { .shared .u8 x[20000000]; st.shared.u8 [x], 1; }", "16 MiB"),
        (".entry k(.param .u8 x[40000]) { ret; }", "32 KiB"),
    ] {
        let session = Session::new();
        session.write("k.ptx", format!("{HEADER}{body}"));
        assert_refused(&session, "inspect k.ptx", limit);
    }
}

#[test]
fn the_decompressed_size_of_a_fat_binary() {
    let mut image = include_bytes!("../../cuda-frontend/src/binary/fixtures/cuda13.fatbin").to_vec();
    // The first entry is compressed PTX for sm_80. Its header follows the file's, and has the size at 56.
    image[16 + 56..][..8].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    let session = Session::new();
    session.write("bomb.fatbin", image);
    assert_refused(&session, "inspect bomb.fatbin --max-sm 80", "the limit is 1073741824");
}

#[test]
fn the_depth_of_calls() {
    let endless = ".func f() { call f; ret; } .entry k() { call f; ret; }";
    assert_launch_refused(endless, "", "", "cudaLimitStackSize is 1024");
    assert_launch_refused(endless, "", "stack_bytes: 500000", "at most 16384 deep");
}

#[test]
fn simulated_memory() {
    let buffer = "buffers: [(name: \"a\", type: U64, count: 1000000000000000)]";
    assert_launch_refused(".entry k() { ret; }", buffer, "", "out of simulated memory");
    assert_launch_refused(".global .u8 x[900000000000]; .entry k() { ret; }", "", "", "out of simulated memory");
    assert_refused(&Session::new(), "demo --threads 1 --set memory_size=800GiB", "limit of 512 GiB");
}

#[test]
fn the_size_and_nesting_of_a_machine() {
    let session = Session::new();
    session.write("deep.ron", format!("(format: 1, parameters: (x: {}", "[".repeat(DEEP)));
    assert_refused(&session, "topology check deep.ron", "32 deep");
    assert_refused(&session, "topology check h100 --set sms=1000000000", "100000 components");
    assert_refused(&session, "topology check h100 --set sms=70000", "65535 peers");
    for level in 0..20 {
        session.write(&format!("{level}.ron"), format!("(format: 1, extends: \"{}.ron\")", level + 1));
    }
    assert_refused(&session, "topology check 0.ron", "16");
}
