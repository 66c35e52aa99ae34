//! A run that is stopped anywhere, and resumed, ends as an unbroken one does.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use heddle_tests::Program;

use crate::session::{HEDDLE, Session, per_kernel, wait_until};

const SAVING: &str = "--gpu tiny --checkpoint saved --resume";

/// The same fractions on every run, spread evenly over 0 to 1.
fn fractions(seed: &str) -> impl Iterator<Item = f64> {
    let start = f64::from(crc32fast::hash(seed.as_bytes())) / f64::from(u32::MAX);
    (0..).map(move |step| (start + f64::from(step) * 0.618_034).fract())
}

/// Stops at three cycles and resumes, each time on another number of threads.
fn resumes_from_any_cycle(suite: &str, name: &str, arguments: &[&str]) {
    let (session, program) = (Session::new(), Program::new(suite, name).build());
    let unbroken = session.heddle_on("run --stats unbroken.json", &program, arguments).succeeds();
    let statistics = session.statistics("unbroken.json");
    // Kernels may overlap, so only half of their cycles are sure to pass.
    let cycles = per_kernel(&statistics, "cycles").iter().filter_map(|cycles| cycles.as_f64()).sum::<f64>() / 2.0;
    let mut stops: Vec<u64> = fractions(name).take(3).map(|fraction| (fraction * cycles) as u64 + 1).collect();
    stops.sort();
    for (stop, threads) in stops.into_iter().zip([1, 3, 2]) {
        let flags = format!("run --checkpoint saved --resume --max-cycles {stop} --threads {threads}");
        session.heddle_on(&flags, &program, arguments).succeeds().says(&["stopped at the limit"]);
    }
    let resumed =
        session.heddle_on("run --checkpoint saved --resume --threads 1 --stats resumed.json", &program, arguments);
    assert_eq!(resumed.succeeds().stdout, unbroken.stdout);
    assert!(session.statistics("resumed.json") == statistics, "the statistics differ");
}

macro_rules! resumes {
    ($($test:ident: $suite:literal, $name:literal $(, $size:literal)?;)*) => {$(
        #[test]
        #[cfg_attr(not(nvcc), ignore = "needs nvcc")]
        fn $test() {
            resumes_from_any_cycle($suite, $name, &[$($size)?]);
        }
    )*};
}

resumes! {
    with_atomics: "workloads", "kmeans", "small";
    with_textures: "workloads", "zoom_blur", "small";
    with_barriers: "workloads", "scan", "small";
    with_calls: "workloads", "ray_trace", "small";
    with_asynchronous_copies_and_tensor_cores: "workloads", "gemm_mma", "small";
    with_launches_from_the_device: "simt", "cdp_tail_launch";
    with_concurrent_streams: "long", "streams";
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_sampled_run_resumes_with_the_lines_that_it_had_yet_to_warm() {
    let (session, program) = (Session::new(), Program::new("long", "training").build());
    let run = |flags: &str| session.heddle_on(&format!("run --sample {flags}"), &program, &["small"]).succeeds();
    run("--gpu tiny --threads 1 --stats unbroken.json");
    run(&format!("{SAVING} --max-kernels 500"));
    run(&format!("{SAVING} --threads 3 --stats resumed.json"));
    assert!(session.statistics("resumed.json") == session.statistics("unbroken.json"), "the statistics differ");
}

/// A session with the demo's files, and the statistics of an unbroken run.
fn demo() -> (Session, serde_json::Value, Duration) {
    let session = Session::with_small_demo();
    let start = Instant::now();
    session.heddle("launch demo.ron --gpu tiny --stats unbroken.json").succeeds();
    let statistics = session.statistics("unbroken.json");
    (session, statistics, start.elapsed())
}

#[track_caller]
fn finishes_as(session: &Session, unbroken: &serde_json::Value) {
    session.heddle(&format!("launch demo.ron {SAVING} --stats resumed.json")).succeeds().says(&["checks passed"]);
    assert!(session.statistics("resumed.json") == *unbroken, "the statistics differ");
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() })
        .collect()
}

#[test]
fn a_kill_at_any_moment_loses_only_time() {
    let (session, unbroken, length) = demo();
    for fraction in fractions("kill").take(6) {
        let mut running =
            session.start(&mut session.command(&format!("launch demo.ron {SAVING} --checkpoint-every 0.01")));
        sleep(length.mul_f64(fraction / 2.0));
        running.signal_group(libc::SIGKILL);
        assert!(matches!(running.wait().status.code(), None | Some(0)));
    }
    finishes_as(&session, &unbroken);
}

#[test]
fn sigterm_saves_in_the_middle_of_a_kernel() {
    let session = Session::new();
    session.write("spin.ptx", ".version 7.0\n.target sm_70\n.address_size 64\n.entry spin() {\nagain: bra again;\n}");
    session.write("spin.ron", r#"(format: 1, ptx: ["spin.ptx"], launches: [(kernel: "spin", grid: [1], block: [1])])"#);
    let mut running = session.start(&mut session.command(&format!("launch spin.ron {SAVING}")));
    // The journal is buffered, so the kernel has long been running when any of it shows.
    wait_until("the kernel runs", || {
        session.path("saved/process-0/journal").metadata().is_ok_and(|file| file.len() > 0)
    });
    running.signal_group(libc::SIGTERM);
    assert_eq!(running.wait().says(&["saved a checkpoint"]).status.signal(), Some(libc::SIGTERM));

    session.heddle(&format!("launch spin.ron {SAVING} --max-instructions 1 --stats s.json")).succeeds();
    let cycles = per_kernel(&session.statistics("s.json"), "cycles");
    assert!(cycles[0].as_u64() > Some(1_000_000), "it started afresh: {cycles:?}");
}

#[test]
fn a_full_disk_is_an_error_and_keeps_the_last_checkpoint() {
    let (session, unbroken, _) = demo();
    session.heddle(&format!("launch demo.ron {SAVING} --max-cycles 8000")).succeeds();
    // No file can grow past 128 KiB, which the statistics don't need and the pages do.
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("trap '' XFSZ; ulimit -f 256; exec \"$0\" launch demo.ron {SAVING}"), HEDDLE]);
    session.start(&mut limited).wait().fails_saying(&["can't save a checkpoint", "checks passed"]);
    finishes_as(&session, &unbroken);
}

#[test]
fn a_damaged_or_newer_file_is_refused_by_name_and_left_alone() {
    let (session, ..) = demo();
    session.heddle(&format!("launch demo.ron {SAVING} --max-cycles 8000")).succeeds();
    let saved = files_in(&session.path("saved"));
    let page = saved.keys().find(|path| path.parent().unwrap().ends_with("pages")).unwrap().clone();
    let named = ["run.json", "process-0/checkpoint", "process-0/journal"].map(|name| session.path("saved").join(name));
    for path in named.iter().chain([&page]) {
        let whole = &saved[path];
        let mut altered = whole.clone();
        altered[whole.len() / 2] ^= 1;
        let mut cases = vec![(whole[..whole.len() - 1].to_vec(), "damaged"), (altered, "damaged")];
        if *path != page {
            let mut newer = whole.clone();
            newer[whole.iter().position(|&byte| byte == b'1').unwrap()] = b'2';
            cases.push((newer, "has format 2"));
        }
        for (bytes, cause) in cases {
            fs::write(path, bytes).unwrap();
            let before = files_in(&session.path("saved"));
            session.heddle(&format!("launch demo.ron {SAVING}")).fails_saying(&[path.to_str().unwrap(), cause]);
            assert!(files_in(&session.path("saved")) == before);
        }
        fs::write(path, whole).unwrap();
    }
}

#[test]
fn another_run_is_refused_with_what_differs() {
    let session = Session::new();
    session.heddle(&format!("run {SAVING} -- echo a")).succeeds();
    for (words, difference) in [
        (format!("run {SAVING} -- echo b"), r#"command: ["echo","a"] then, ["echo","b"] now"#),
        (format!("run {SAVING} -- true a"), "file contents"),
        (format!("run {SAVING} --functional -- echo a"), "functional: false then, true now"),
        ("run --checkpoint saved --resume --gpu a100 -- echo a".into(), r#"gpu: "tiny" then, "a100" now"#),
        ("run --checkpoint saved --gpu tiny -- echo a".into(), "add --resume"),
    ] {
        assert_eq!(session.heddle(&words).fails_saying(&[difference]).stdout, "");
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_program_that_takes_another_path_is_stopped_there() {
    let (session, program) = (Session::new(), Program::new("long", "streams").build());
    let run = |input, flags| {
        session.write("input", input);
        session.heddle_on(&format!("run {SAVING} {flags}"), &program, &[])
    };
    run("4 1", "--max-kernels 9").succeeds();
    run("2 1", "").fails_saying(&["another path", "after 6 kernels", "draw_tickets"]);
    run("4 2", "").fails_saying(&["another path", "after 0 kernels", "other data"]);
    run("4 2", "--ignore-changed-data").succeeds();
}

/// The fixture was made by `heddle launch sums.ron --gpu tiny --checkpoint saved`, stopped in its last kernel.
#[test]
fn a_checkpoint_of_the_first_release_resumes_from_its_kernel_boundary() {
    let session = Session::with_fixture("checkpoint-1");
    session
        .heddle(&format!("launch sums.ron {SAVING} --stats s.json"))
        .succeeds()
        .says(&["kernel boundary after 2 of", "check passed"]);
    assert_eq!(per_kernel(&session.statistics("s.json"), "index"), [0, 1, 2]);
}
