//! `heddle run` gets into a program however it is linked or started, and reports however it ends.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use heddle_tests::Program;
use serde_json::json;

use crate::session::{Session, per_kernel, wait_until};

const COUNTED: &str = "2016 cudaSuccess\n";

fn count(flags: &[&str]) -> PathBuf {
    Program::new("entering", "count").with_flags(flags).build()
}

fn host() -> PathBuf {
    Program::new("entering", "host").build()
}

#[test]
fn output_and_status_pass_through_and_statistics_are_written_without_cuda() {
    let session = Session::new();
    let outcome = session.heddle_on("run --quiet --stats s.json", "sh", &["-c", "echo \"$0\"; exit 7", "a 'b' $c"]);
    assert_eq!((outcome.status.code(), &*outcome.stdout, &*outcome.stderr), (Some(7), "a 'b' $c\n", ""));
    let statistics = session.statistics("s.json");
    assert_eq!(
        [&statistics["format"], &statistics["kernels"], &statistics["exit_code"]],
        [&json!(1), &json!([]), &json!(7)]
    );
}

#[test]
fn a_missing_program_is_named_and_old_statistics_are_kept() {
    let session = Session::new();
    session.write("s.json", "old");
    session.heddle("run --stats s.json -- ./absent").fails_saying(&["./absent", "No such file"]);
    assert_eq!(session.read("s.json"), "old");
}

#[test]
fn what_is_mistaken_for_a_program_gets_advice() {
    let session = Session::new();
    for (file, advice) in [("mine", "./mine"), ("mine.cu", "nvcc"), ("mine.ron", "heddle launch")] {
        session.write(file, "");
        session.heddle(&format!("run {file}")).fails_saying(&[advice]);
    }
}

#[test]
fn mistakes_are_reported_before_the_program_runs() {
    let session = Session::new();
    session.write("bad.ron", "(\n  oops");
    for (flags, message) in [
        ("--stats absent/s.json", "absent/s.json"),
        ("--threads 0", "--threads"),
        ("--functionl", "--functional"),
        ("--ptx absent", "absent"),
        ("--gpu h1000", "h100"),
        ("--gpu bad.ron", "bad.ron:2"),
        ("--set no_such_thing=1", "no_such_thing"),
    ] {
        session.heddle(&format!("run {flags} -- touch ran")).fails_saying(&[message]);
        assert!(!session.path("ran").exists(), "{flags}");
    }
}

#[test]
fn runs_that_start_at_once_share_one_unpacked_library() {
    let (session, cache) = (Session::new(), tempfile::tempdir().unwrap());
    let start = || session.start(session.command("run --quiet -- true").env("XDG_CACHE_HOME", cache.path()));
    for run in [start(), start(), start()] {
        assert_eq!(run.wait().succeeds().stderr, "");
    }
    assert_eq!(cache.path().join("heddle/libraries").read_dir().unwrap().count(), 1);
}

#[test]
fn a_cache_folder_that_is_of_no_use_does_no_harm() {
    let session = Session::new();
    for cache in ["/dev/null".into(), session.path("with a space")] {
        let mut command = session.command("run --quiet -- grep -c libheddle.so /proc/self/maps");
        assert_eq!(session.start(command.env("XDG_CACHE_HOME", cache)).wait().succeeds().stderr, "");
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_static_runtime_is_redirected_in_programs_and_libraries() {
    let session = Session::new();
    for flags in [&["-cudart=static"][..], &["-cudart=static", "-Xcompiler=-no-pie"]] {
        assert_eq!(session.heddle_on("run", count(flags), &[]).succeeds().stdout, COUNTED);
    }
    for runtime in ["-cudart=static", "-cudart=shared"] {
        let library = count(&[runtime, "-shared", "-Xcompiler=-fPIC", "-DLIBRARY"]);
        let outcome = session.heddle_on("run", host(), &["open", library.to_str().unwrap()]).succeeds();
        assert_eq!(outcome.stdout, COUNTED.repeat(2));
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_program_that_heddle_cannot_run_is_told_how_to_rebuild() {
    let session = Session::new();
    let stripped = count(&["-cudart=static", "-Xlinker=-s"]);
    session.heddle_on("run", stripped, &[]).fails_saying(&["/count", "stripped", "-cudart shared"]);
    let machine_code_only = count(&["-gencode=arch=compute_90,code=sm_90"]);
    session.heddle_on("run", machine_code_only, &[]).fails_saying(&["/count", "machine code only"]);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn every_name_of_the_libraries_opens() {
    let names = ["libcuda.so", "cuInit", "libcuda.so.1", "cuInit", "libcudart.so.9.2", "cudaLaunch"];
    let outcome = Session::new().heddle_on("run", host(), &[&["look-up"], &names[..]].concat()).succeeds();
    assert_eq!(outcome.stdout, "");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn each_process_of_a_script_or_a_fork_has_its_own_gpu() {
    let session = Session::new();
    let (count, host) = (count(&[]), host());
    let script = ["-c", "cd / && \"$0\" && \"$1\" fork", count.to_str().unwrap(), host.to_str().unwrap()];
    session.heddle_on("run --stats s.json", "sh", &script).succeeds().says(&["add_thread_numbers", "total"]);
    let statistics = session.statistics("s.json");
    assert_eq!(
        per_kernel(&statistics, "name"),
        ["_Z18add_thread_numbersPi", "_Z12child_kernelv", "_Z13parent_kernelv"]
    );
    assert_eq!(per_kernel(&statistics, "process"), [0, 1, 2]);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_crash_or_an_interrupt_keeps_the_statistics_so_far() {
    let session = Session::new();
    let crashed = session.heddle_on("run --stats crash.json", host(), &["crash"]);
    let mut running = session.start(&mut session.command_on("run --stats spin.json", host(), &["spin"]));
    running.wait_for_output("spinning");
    running.signal_heddle(libc::SIGUSR1);
    wait_until("it says where it is", || running.stderr().contains("0 of 1 blocks done"));
    wait_until("it warns", || {
        running.stderr().lines().any(|line| line.contains("to spin") && line.contains("at line"))
    });
    running.signal_group(libc::SIGINT);
    for (outcome, file, signal) in [(crashed, "crash.json", libc::SIGABRT), (running.wait(), "spin.json", libc::SIGINT)]
    {
        assert_eq!(outcome.status.signal(), Some(signal));
        assert_eq!(per_kernel(&session.statistics(file), "name"), ["_Z13parent_kernelv"]);
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn a_store_to_host_memory_faults_and_changes_nothing() {
    let outcome = Session::new().heddle_on("run", host(), &["fault"]).succeeds().says(&["store", "thread", "0x7f"]);
    assert_eq!(outcome.stdout, "cudaErrorIllegalAddress 2\n");
}
