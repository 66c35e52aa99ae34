//! The `heddle` command, as the tests and the benchmark run it.

fn main() -> std::process::ExitCode {
    heddle::main(heddle::shared_library!(heddle))
}
