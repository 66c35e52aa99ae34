//! A GPU that is saved and restored in the middle of its kernels ends as one that ran unbroken.

use heddle_components::gpu::{KernelRecord, LaunchOptions, Mode};
use heddle_engine::Time;

use super::{BUSY, Bench, finished};

/// Two concurrent launches, moved to a new GPU with another thread count at each of `pauses`.
fn run(mode: Mode, pauses: &[u64]) -> (Vec<KernelRecord>, Vec<u8>) {
    let new_bench = |threads| {
        let bench = Bench::with(&[], |options| (options.threads, options.observe.lines) = (threads, true));
        let kernels = [bench.kernel(24, 256, BUSY), bench.kernel(50, 64, BUSY)];
        (bench, kernels)
    };
    let (mut bench, kernels) = new_bench(1);
    let mut options = LaunchOptions::default();
    options.mode = mode;
    for kernel in kernels {
        bench.gpu.launch(kernel, options).unwrap();
    }
    let mut records = Vec::new();
    for (threads, &nanoseconds) in (2..).zip(pauses) {
        records.extend(bench.gpu.advance(Time::from_nanoseconds(nanoseconds)).unwrap().into_iter().map(finished));
        assert!(!bench.gpu.is_idle(), "the pause at {nanoseconds} ns comes too late");
        let (state, bytes, kernels) = (bench.gpu.save().unwrap(), bench.bytes(), new_bench(threads));
        bench = kernels.0;
        bench.memory.write(bench.buffer, &bytes).unwrap();
        bench.gpu.restore(&state, &|launch| kernels.1.get(launch.0 as usize).cloned()).unwrap();
    }
    records.extend(bench.finish().unwrap());
    (records, bench.bytes())
}

#[test]
fn timed() {
    assert!(run(Mode::Timed, &[100, 4400, 4700, 5100, 6000, 9000]) == run(Mode::Timed, &[]));
}

#[test]
fn functional() {
    assert!(run(Mode::Functional, &[1, 2000, 4000]) == run(Mode::Functional, &[]));
}
