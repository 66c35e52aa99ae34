//! Embeds a package's shared library in its executable, since `cargo install` copies executables alone.

use std::path::Path;

use proc_macro::TokenStream;

/// Expands to the bytes of the shared library that Cargo built for the named crate, as a `&'static [u8]`.
///
/// The crate's `crate-type` must be `["cdylib", "rlib"]`. Under `cargo check`, which links nothing, the slice is empty.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    // Cargo hands rustc `--extern NAME=PATH.rlib`, and writes the shared library beside that file.
    let prefix = format!("{name}=");
    let rlib = std::env::args().find_map(|argument| Some(argument.strip_prefix(&prefix)?.to_owned()));
    let library = rlib.filter(|path| path.ends_with(".rlib")).map(|path| Path::new(&path).with_extension("so"));
    let expansion = match library.map(std::fs::canonicalize) {
        Some(Ok(path)) => format!("include_bytes!({path:?})"),
        Some(Err(_)) => format!("compile_error!(\"give {name} the crate types `cdylib` and `rlib`\")"),
        None => "&[]".to_owned(),
    };
    expansion.parse().expect("each expansion is a Rust expression")
}
