//! PTX from clang, Triton and CUDA 5: see `ptx/README.md`.

use super::Argument::{Buffer, Value};
use super::{Argument, Job, WAYS};

/// The first buffer after each way to run.
fn results(ptx: &str, [blocks, threads, shared_bytes]: [u32; 3], arguments: Vec<Argument>) -> [Vec<u32>; 3] {
    let job = Job { ptx, blocks, threads, shared_bytes, arguments };
    WAYS.map(|way| job.run(way).unwrap_or_else(|error| panic!("{way:?}: {error}")).swap_remove(0))
}

#[test]
fn cuda_5s_dialect() {
    let words: Vec<u32> = (0..64).map(|index| index * index % 23).collect();
    let expected = |index: usize| {
        let warp = &words[index / 32 * 32..][..32];
        3 * warp[..=index % 32].iter().sum::<u32>() + warp.iter().map(|word| word % 2).sum::<u32>()
    };
    for result in results(include_str!("ptx/cuda5_scan.ptx"), [1, 64, 0], vec![Buffer(words.clone())]) {
        assert_eq!(result, (0..64).map(expected).collect::<Vec<_>>());
    }
}

#[test]
fn clangs_cpp() {
    /// For each case, a checksum of what 96 threads give, from g++ on the host.
    const EXPECTED: [u32; 9] = [
        0xb00b_0d6e,
        0x4f15_a5b2,
        0xeea1_f27e,
        0x8cfe_00c3,
        0xa252_b3de,
        0xaf09_2da4,
        0x1b23_08cc,
        0xec42_31e0,
        0xce57_9bca,
    ];
    for result in results(include_str!("ptx/clang_language.ptx"), [1, 96, 0], vec![Buffer(vec![0; 96 * 9])]) {
        let checksum = |case| result.chunks(9).fold(0u32, |sum, row| sum.wrapping_mul(31).wrapping_add(row[case]));
        assert_eq!(std::array::from_fn(checksum), EXPECTED);
    }
}

#[test]
fn tritons_softmax() {
    const COLUMNS: usize = 200;
    let values: Vec<f32> = (0..3 * COLUMNS).map(|index| (index * 37 % 101) as f32 / 16.0).collect();
    let arguments =
        vec![Buffer(vec![0; values.len()]), Buffer(bytemuck::cast_slice(&values).to_vec()), Value(COLUMNS as u64)];
    for result in results(include_str!("ptx/triton_softmax.ptx"), [3, 128, 16], arguments) {
        for (row, got) in values.chunks(COLUMNS).zip(result.chunks(COLUMNS)) {
            let sum: f32 = row.iter().map(|value| value.exp()).sum();
            assert!(
                row.iter().zip(got).all(|(value, &got)| (f32::from_bits(got) * sum / value.exp() - 1.0).abs() < 1e-5)
            );
        }
    }
}

#[test]
fn tritons_pipelined_matrix_product() {
    const SIDE: usize = 64;
    const DEPTH: usize = 256;
    let (a, b) = (|index: usize| (index * 7 % 11) as f32 - 5.0, |index: usize| (index * 5 % 13) as f32 - 6.0);
    let halves = |element: fn(usize) -> f32| {
        let bits: Vec<u16> = (0..SIDE * DEPTH).map(|index| half::f16::from_f32(element(index)).to_bits()).collect();
        Buffer(bytemuck::pod_collect_to_vec(&bits))
    };
    let arguments = vec![Buffer(vec![0; SIDE * SIDE]), halves(a), halves(b), Value(DEPTH as u64), Value(SIDE as u64)];
    let dot = |index: usize| (0..DEPTH).map(|k| a(index / SIDE * DEPTH + k) * b(k * SIDE + index % SIDE)).sum::<f32>();
    let expected: Vec<f32> = (0..SIDE * SIDE).map(dot).collect();
    for result in results(include_str!("ptx/triton_matmul.ptx"), [1, 128, 49152], arguments) {
        assert!(bytemuck::cast_slice::<u32, f32>(&result) == expected);
    }
}
