//! The built-in GPUs. `components/topologies` is a link to the project's folder, so that a packaged crate has them.

/// The name and the RON text of each built-in GPU.
pub const TOPOLOGIES: &[(&str, &str)] =
    &[("h100", include_str!("../topologies/h100.ron")), ("tiny", include_str!("../topologies/tiny.ron"))];
