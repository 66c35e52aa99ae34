//! The faces of a cubemap: +x, -x, +y, -y, +z, -z.

/// The face that a direction points at. Of equal components, the last wins.
pub(super) fn face_of(direction: [f32; 3]) -> u32 {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    2 * axis as u32 + u32::from(direction[axis] < 0.0)
}

/// A vector's components across a face, down it, and out of it.
pub(super) fn on_face(face: u32, [x, y, z]: [f32; 3]) -> [f32; 3] {
    match face {
        0 => [-z, -y, x],
        1 => [z, -y, -x],
        2 => [x, z, y],
        3 => [x, -z, -y],
        4 => [x, -y, z],
        _ => [-x, -y, -z],
    }
}

/// The inverse of [`on_face`].
fn in_space(face: u32, [across, down, out]: [f32; 3]) -> [f32; 3] {
    match face {
        0 => [out, -down, -across],
        1 => [-out, -down, across],
        2 => [across, out, down],
        3 => [across, -out, -down],
        4 => [across, -down, out],
        _ => [-across, -down, -out],
    }
}

/// The face and texel that lie at (`x`, `y`), one step over an edge of `face`.
pub(super) fn over_the_edge(face: u32, x: i32, y: i32, side: i32) -> (u32, i32, i32) {
    // In units of half a texel from the cube's centre, the step folds over to just below the face.
    let centred = |index: i32| (2 * index + 1 - side).clamp(-side, side) as f32;
    let point = in_space(face, [centred(x), centred(y), (side - 1) as f32]);
    let neighbour = face_of(point);
    let [across, down, _] = on_face(neighbour, point).map(|centred| (centred as i32 + side - 1) / 2);
    (neighbour, across.clamp(0, side - 1), down.clamp(0, side - 1))
}
