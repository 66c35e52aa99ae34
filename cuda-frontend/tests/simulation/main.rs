//! The Rust API, and the page that lists the C one.

mod library;
mod reference;
