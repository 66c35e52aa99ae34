//! Every program prints what it printed on an H100, timed and functional, and on any number of threads.

use heddle_tests::Program;

use crate::session::{Session, per_kernel};

const MODES: [(&str, &str); 2] = [("", "cycles"), ("--functional", "warp_instructions")];

#[track_caller]
pub fn check(session: &Session, program: &Program, size: Option<&str>, flags: &str) {
    let outcome = session.heddle_on(&format!("run {flags}"), program.build(), size.as_slice()).succeeds();
    if let Err(difference) = program.compare(size, &outcome.stdout) {
        panic!("with flags {flags:?}: {difference}\n{}", outcome.stderr);
    }
}

fn conforms(program: &Program) {
    for (mode, _) in MODES {
        check(&Session::new(), program, None, mode);
    }
}

fn agrees_with_the_host(program: &Program) {
    for (mode, _) in MODES {
        let printed = Session::new().heddle_on(&format!("run {mode}"), program.build(), &[]).succeeds().stdout;
        assert!(!printed.is_empty() && printed.lines().all(|line| line.ends_with(": ok")), "{printed}");
    }
}

fn is_right_and_deterministic(workload: &Program) {
    let session = Session::new();
    for (mode, figure) in MODES {
        let [alone, others @ ..] = [1, 2, 5].map(|threads| {
            check(&session, workload, Some("small"), &format!("{mode} --threads {threads} --stats stats.json"));
            session.statistics("stats.json")
        });
        let figures = per_kernel(&alone, figure);
        assert!(!figures.is_empty() && figures.iter().all(|value| value.as_u64() > Some(0)), "{figure}: {figures:?}");
        assert!(others.iter().all(|other| *other == alone), "the statistics depend on the thread count ({mode})");
    }
}

/// A module with a test for each program of `$suite`, from the list that `build.rs` wrote.
macro_rules! suite {
    ($module:ident, $suite:literal, $tool:ident, $missing:literal, $test:expr) => {
        mod $module {
            use super::*;

            macro_rules! program {
                ($name:ident) => {
                    #[test]
                    #[cfg_attr(not($tool), ignore = $missing)]
                    fn $name() {
                        let test: fn(Program, &str) = $test;
                        test(Program::new($suite, stringify!($name)), stringify!($name));
                    }
                };
            }
            include!(concat!(env!("OUT_DIR"), "/", $suite, ".rs"));
        }
    };
}

suite!(workloads, "workloads", nvcc, "needs nvcc", |program, _| is_right_and_deterministic(&program));
suite!(simt, "simt", nvcc, "needs nvcc", |program, _| conforms(&program));
suite!(mirrored, "mirrored", nvcc, "needs nvcc", |program, _| agrees_with_the_host(&program));
suite!(api, "api", nvcc, "needs nvcc", |program, _| conforms(&program));
suite!(api_with_cuda_12, "api", nvcc12, "needs NVCC12", |program, name| match name {
    // CUDA 12.6 can't build one of its architectures, so it is built for the others.
    "binary_several_ptx" => conforms(&program.without_flag_for("compute_100").with_cuda_12()),
    "error_launch" => reports_bad_shapes_as_cuda_12_does(program),
    _ => conforms(&program.with_cuda_12()),
});

/// A bad grid or block shape is `cudaErrorInvalidConfiguration` in CUDA 12, and `cudaErrorInvalidValue` in 13.
fn reports_bad_shapes_as_cuda_12_does(program: Program) {
    let session = Session::new();
    let [old, new] = [program.clone().with_cuda_12(), program]
        .map(|program| session.heddle_on("run", program.build(), &[]).succeeds().stdout);
    let merged = |text: &str| text.replace("cudaErrorInvalidConfiguration", "cudaErrorInvalidValue");
    assert_ne!(old, new);
    assert_eq!(merged(&old), merged(&new));
}
