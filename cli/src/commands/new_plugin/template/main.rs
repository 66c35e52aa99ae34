//! The `heddle` command, with this crate's plug-ins in it.

use my_plugin as _;

fn main() -> std::process::ExitCode {
    heddle::main(heddle::shared_library!(my_plugin))
}
