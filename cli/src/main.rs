//! The `heddle` command.

fn main() -> std::process::ExitCode {
    heddle::main(heddle::shared_library!(heddle))
}
