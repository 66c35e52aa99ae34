//! What the recorded programs cannot show of the CUDA API: old runtimes, several devices, simulated time, the trace.

use std::path::{Path, PathBuf};
use std::process::Command;

use heddle_tests::{Program, programs};
use serde_json::json;

use crate::session::{Session, per_kernel};

fn program(name: &str) -> PathBuf {
    Program::new("host", name).build()
}

/// Builds a C program against an empty library with the name and the symbol version of an old runtime.
pub fn link_to_old_runtime(session: &Session, file: &str, soname: &str, defines: &[String]) -> PathBuf {
    let source = programs().join("host").join(file);
    let text = std::fs::read_to_string(&source).unwrap();
    let declared = text
        .lines()
        .filter(|line| !line.starts_with([' ', '/', 's']))
        .filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next().filter(|name| name.contains("cuda")));
    session.write("empty.c", declared.map(|name| format!("void {name}(void) {{}}\n")).collect::<String>());
    session.write("versions", format!("{soname} {{ global: *; }};"));
    let linker = format!("-Wl,-soname,{soname},--version-script=versions");
    session.start(Command::new("cc").args(["-shared", "empty.c", &linker, "-o", "empty.so"])).wait().succeeds();
    session.start(Command::new("cc").arg(source).args(defines).args(["empty.so", "-o", "old"])).wait().succeeds();
    session.path("old")
}

#[test]
fn old_runtimes_have_their_own_launches_numbers_and_layouts() {
    let runtimes = [("8.0", 8000, 648, [1, 11]), ("9.2", 9020, 680, [1, 11]), ("11.0", 11000, 728, [52, 1])];
    for (name, version, properties_bytes, [unconfigured, invalid]) in runtimes {
        let session = Session::new();
        let defines = [format!("-DVERSION={version}"), format!("-DSIZE_OF_PROPERTIES={properties_bytes}")];
        let program = link_to_old_runtime(&session, "old_stubs.c", &format!("libcudart.so.{name}"), &defines);
        let expected = format!(
            "outer 103, inner 205, threads 8\n{unconfigured} __global__ function call is not configured\n\
             {invalid} invalid argument\nversion {version}: sm_90, 132 SMs, no overrun: #\n"
        );
        assert_eq!(session.heddle_on("run", program, &[]).succeeds().stdout, expected);
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn devices_have_their_own_state_and_reach_each_other() {
    let session = Session::new();
    let outcome = session.heddle_on("run --gpus 2 --stats s.json", program("devices"), &[]).succeeds();
    let expected = "devices: cudaSuccess 2 cudaSuccess 1\nanother device's stream: cudaErrorInvalidResourceHandle\n\
        enabled twice: cudaErrorPeerAccessAlreadyEnabled\nresult: 22 26 30\n\
        without peer access: cudaErrorIllegalAddress\nthe other device goes on: 11 13 15\n";
    assert_eq!(outcome.stdout, expected);
    let statistics = session.statistics("s.json");
    assert_eq!(per_kernel(&statistics, "device"), [1, 1, 0, 0]);
    assert_eq!(statistics["devices"].as_array().unwrap().len(), 2);
    assert!(statistics["copies"].as_array().unwrap().iter().any(|copy| copy["direction"] == "peer_to_peer"));
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn copies_overlap_kernels_and_a_slow_host_changes_no_time() {
    let session = Session::new();
    let [quick, slow] = ["0", "120"].map(|pause| session.heddle_on("run", program("overlap"), &[pause]).succeeds());
    assert_eq!(quick.stdout, slow.stdout);
    let times: Vec<f64> = quick.stdout.lines().map(|line| line.parse().unwrap()).collect();
    let [kernel, copy, both] = times[..] else { panic!("{times:?}") };
    assert!(kernel > 20.0 && copy > 20.0 && both < kernel.max(copy) + 5.0, "{times:?}");
}

#[test]
#[cfg_attr(not(all(nvcc, python)), ignore = "needs nvcc and HEDDLE_TEST_PYTHON")]
fn ranges_are_recorded_and_kernels_left_at_exit_are_counted() {
    let session = Session::new();
    session.heddle_on("run --stats s.json", session.marked_program(), &[]).succeeds();
    let statistics = session.statistics("s.json");
    let ranges = statistics["ranges"].as_array().unwrap().iter();
    let ranges: Vec<_> =
        ranges.map(|range| json!([range["name"], range["launches"]["start"], range["launches"]["end"]])).collect();
    assert_eq!(
        json!(ranges),
        json!([["inner", 1, 2], ["outer", 0, 2], ["wide <\"é\">", 2, 3], ["cudaProfilerStart", 1, 3]])
    );
    assert_eq!(per_kernel(&statistics, "name").len(), 4);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn an_unsupported_call_says_so_once_and_the_trace_shows_every_call() {
    let outcome = Session::new().heddle_on("run --trace-api", program("unsupported"), &[]).succeeds();
    assert_eq!(
        outcome.stdout,
        "twice: cudaErrorNotSupported cudaErrorNotSupported\nlast error: cudaErrorNotSupported\n"
    );
    assert_eq!(outcome.stderr.matches("cudaIpcGetMemHandle is not supported").count(), 1);
    assert_eq!(outcome.stderr.matches("cudaIpcGetMemHandle() = cudaErrorNotSupported").count(), 2);
    outcome.says(&["[1.000 us] cudaMalloc(address: &0x", "bytes: 4) = cudaSuccess"]);
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn max_sm_caps_the_choice_of_ptx() {
    let program = Program::new("api", "binary_several_ptx").build();
    let outcome = Session::new().heddle_on("run --max-sm 86", program, &[]).succeeds();
    assert_eq!(outcome.stdout, "__CUDA_ARCH__: 800\nPTX, binary version: 80 90\n");
}

#[test]
#[cfg_attr(not(all(nvcc, nvcc12)), ignore = "needs nvcc and NVCC12")]
fn every_symbol_of_the_toolkits_resolves() {
    let session = Session::new();
    let toolkits = [(option_env!("FOUND_NVCC"), "libcudart.so.13"), (option_env!("FOUND_NVCC12"), "libcudart.so.12")];
    for (nvcc, runtime) in toolkits {
        let libraries = Path::new(nvcc.unwrap()).ancestors().nth(2).unwrap().join("targets/x86_64-linux/lib");
        for (file, soname) in [(runtime, runtime), ("stubs/libcuda.so", "libcuda.so.1")] {
            let listing =
                session.start(Command::new("nm").arg("-D").arg(libraries.join(file))).wait().succeeds().stdout;
            let symbols = listing.lines().filter_map(|line| line.split_once(" T ")?.1.split('@').next());
            let arguments: Vec<_> =
                ["look-up"].into_iter().chain(symbols.flat_map(|symbol| [soname, symbol])).collect();
            assert!(arguments.len() > 800);
            let host = Program::new("entering", "host").build();
            assert_eq!(session.heddle_on("run", host, &arguments).succeeds().stdout, "");
        }
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn kernels_decide_which_bodies_of_a_graph_run() {
    let outcome = Session::new().heddle_on("run", program("branches"), &[]).succeeds();
    assert_eq!(outcome.stdout, "log: 12190\nlog: 121902190\n");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn what_the_host_has_seen_run_is_finished() {
    assert_eq!(Session::new().heddle_on("run", program("observed"), &[]).succeeds().stdout, "query: cudaSuccess\n");
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn code_that_the_hardware_would_refuse_too_is_the_programs_business() {
    for code in ["arch=compute_80,code=sm_80", "arch=compute_100,code=compute_100"] {
        let program = Program::new("api", "binary_compress_none").with_flags(&["-gencode", code]);
        let outcome = Session::new().heddle_on("run", program.build(), &[]).succeeds().says(&["binary_compress_none"]);
        assert!(outcome.stdout.starts_with("launch: cudaErrorNoKernelImageForDevice"), "{}", outcome.stdout);
    }
}
