use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// `fixtures/scale.cu`, built with `nvcc -fatbin -lineinfo` and the flags at the top of that file.
const CUDA_13_ZSTD: &[u8] = include_bytes!("fixtures/cuda13.fatbin");
const CUDA_12_LZ4: &[u8] = include_bytes!("fixtures/cuda12.fatbin");

fn cubin_of(image: &[u8]) -> Vec<u8> {
    FatBinary::parse(image).unwrap().best(EntryKind::Cubin, 90).unwrap().contents().unwrap().into_owned()
}

#[test]
fn picks_the_newest_ptx_that_the_device_can_run_or_else_the_oldest() {
    for image in [CUDA_13_ZSTD, CUDA_12_LZ4] {
        let code = DeviceCode::parse(image).unwrap();
        for (sm, target) in [(70, ".target sm_80"), (89, ".target sm_80"), (90, ".target sm_90")] {
            assert!(code.ptx(sm).unwrap()[0].text.contains(target), "sm_{sm} should get {target}");
        }
    }
}

#[test]
fn reads_the_figures_that_ptxas_printed() {
    for image in [CUDA_13_ZSTD, CUDA_12_LZ4] {
        let cubin = DeviceCode::parse(image).unwrap().cubin(90).unwrap().unwrap();
        assert_eq!((cubin.sm, cubin.constant_bytes, cubin.kernels.len()), (90, 16, 1));
        let kernel = &cubin.kernels["scale"];
        assert_eq!((kernel.registers, kernel.shared_bytes, kernel.parameter_bytes), (10, 512, 8));
        assert_eq!(kernel.max_threads, Some([128, 1, 1]));
    }
}

#[test]
fn a_cubin_with_line_information_gives_its_ptx() {
    let cubin = cubin_of(CUDA_13_ZSTD);
    assert!(DeviceCode::parse(&cubin).unwrap().ptx(90).unwrap()[0].text.contains(".entry scale"));
}

#[test]
#[expect(unsafe_code, reason = "it tests an unsafe function")]
fn an_image_in_memory_gets_its_length_from_its_headers() {
    let cubin = cubin_of(CUDA_12_LZ4);
    for (image, length) in [(CUDA_13_ZSTD, CUDA_13_ZSTD.len()), (&cubin, cubin.len()), (b"ab\0", 2)] {
        // SAFETY: each is a whole image.
        assert_eq!(unsafe { image_at(image.as_ptr().cast()) }.unwrap().len(), length);
    }
}

#[test]
fn an_entry_past_the_size_limit_is_refused_before_it_is_decompressed() {
    let mut entry = FatBinary::parse(CUDA_13_ZSTD).unwrap().best(EntryKind::Ptx, 90).unwrap().clone();
    entry.size = MAX_ENTRY_BYTES + 1;
    assert_eq!(entry.text(), Err(BinaryError::TooLarge(entry.size)));
}

#[test]
fn every_truncation_is_an_error() {
    for length in 0..CUDA_12_LZ4.len() {
        assert!(FatBinary::parse(&CUDA_12_LZ4[..length]).is_err());
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_bytes_are_read_or_refused_with_a_cause(
        image in prop::sample::select(vec![CUDA_13_ZSTD, CUDA_12_LZ4]),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..40),
    ) {
        let mut image = image.to_vec();
        for (place, byte) in changes {
            *place.get_mut(&mut image) = byte;
        }
        if let Err(error) = DeviceCode::parse(&image).and_then(|code| code.cubin(90).and(code.ptx(90))) {
            prop_assert!(error.to_string().contains("fat binary") || error.to_string().contains("cubin"));
        }
    }
}
