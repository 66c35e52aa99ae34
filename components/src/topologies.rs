//! The built-in GPUs. `components/topologies` is a link to the project's folder, so that a packaged crate has them.

/// The name and the RON text of each built-in GPU.
pub const TOPOLOGIES: &[(&str, &str)] = &[
    ("v100", include_str!("../topologies/v100.ron")),
    ("a100", include_str!("../topologies/a100.ron")),
    ("h100", include_str!("../topologies/h100.ron")),
    ("h200", include_str!("../topologies/h200.ron")),
    ("chiplet", include_str!("../topologies/chiplet.ron")),
    ("mesh", include_str!("../topologies/mesh.ron")),
    ("tiny", include_str!("../topologies/tiny.ron")),
];
