//! Parses, links, lowers and executes PTX.
