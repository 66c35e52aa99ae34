//! Parses, links, lowers and executes PTX.

pub mod machine;
