//! The `heddle` command, with the example plug-ins in it.

use heddle_examples as _;

fn main() -> std::process::ExitCode {
    heddle::main(heddle::shared_library!(heddle_examples))
}
