use bytemuck::Zeroable;
use proptest::prelude::*;

use super::dot::{COLUMNS, Column, Factors, Rule, Span, power_of_two};
use super::element::Element;
use super::product::{narrow, widen};
use crate::isa::{Row, SimdLevel};

#[test]
fn every_half_widens_exactly_and_narrows_back() {
    for bits in 0..=u16::MAX {
        let ([wide], expected) = (widen(&[u32::from(bits) << 16], Element::F16, 1, false), half::f16::from_bits(bits));
        if expected.is_nan() {
            assert!(f32::from_bits(wide).is_nan() && narrow(wide) == 0x7fff, "{bits:#x}");
        } else {
            assert_eq!((wide, narrow(wide)), (expected.to_f32().to_bits(), bits.into()));
        }
    }
}

#[test]
fn e4m3_has_no_infinity() {
    let values = [0x01, 0x7e, 0xf8, 0x7f].map(|bits| f32::from_bits(widen(&[bits], Element::E4m3, 0, false)[0]));
    assert_eq!(values[..3], [power_of_two(-9), 448.0, -256.0]);
    assert!(values[3].is_nan());
}

/// Floats of at most `bits` significant bits, whose scales lie within `spread` binades.
fn floats(count: usize, bits: u32, spread: i32) -> impl Strategy<Value = Vec<u32>> {
    let float = (-(1 << bits)..1 << bits, 0..=spread)
        .prop_map(|(whole, scale): (i32, i32)| (whole as f32 * power_of_two(-scale)).to_bits());
    prop::collection::vec(float, count)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_vector_routes_add_as_the_rule_reads(
        (a, b, c) in (1..11u32, 0..14).prop_flat_map(|(bits, spread)| (floats(256, bits, spread), floats(128, bits, spread), floats(128, bits, spread))),
        fraction_bits in prop::sample::select(&[13, 25][..]),
        half_sums: bool,
    ) {
        let rule = Rule { fraction_bits, half_sums, least_normal: [power_of_two(-14); 2] };
        let mut operands = <([[Column; 4]; 4], [Row; 4], [Column; COLUMNS])>::zeroed();
        bytemuck::cast_slice_mut(&mut operands.0).copy_from_slice(&a);
        bytemuck::cast_slice_mut(&mut operands.1).copy_from_slice(&b);
        bytemuck::cast_slice_mut(&mut operands.2).copy_from_slice(&c);
        let (a, b, addends) = &operands;
        let mut expected = *addends;
        rule.add_extremes(a.as_flattened(), b, &mut expected, &|_, _| true);
        for level in SimdLevel::available() {
            let (factors, mut sums) = (Factors { a, a_span: &Span::of(a.as_flattened(), rule.least_normal[0]), b }, *addends);
            level.run(#[inline(always)] || rule.accumulate(factors, &mut sums, &|_, _| true));
            prop_assert_eq!(sums, expected);
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_short_route_gives_the_general_one_s_bits_or_declines() {
    use super::product::{Product, Tile};

    let (mut state, mut served) = (1u64, 0);
    let mut below = |bound: u32| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as u32 % bound
    };
    for case in 0..3000 {
        let scales = [below(36) as i32 - 24, below(36) as i32 - 24];
        let (bits, addend_bits, addend_shift) = (below(11), below(25), below(4) as i32 - 1);
        let mut value = |bits: u32, scale: i32| {
            let special = [f32::NAN, f32::INFINITY, 3e38, 1e-42].get(below(20_000) as usize).copied();
            let magnitude = special.unwrap_or(below((1 << bits) + 1) as f32 * power_of_two(scale));
            magnitude.to_bits() | below(2) << 31
        };
        let mut halves =
            |scale| Row(std::array::from_fn(|_| narrow(value(bits, scale)) | narrow(value(bits, scale)) << 16));
        let (a, b) = ([scales[0]; 4].map(&mut halves), [scales[1]; 2].map(&mut halves));
        let sums = [(); 4].map(|()| Row([(); 32].map(|()| value(addend_bits, scales[0] + scales[1] + addend_shift))));
        let mut tile = [Tile { b: [b[0], b[1], Row::default(), Row::default()], sums }];
        Product::COMMON.apply(&a, None, &mut tile);
        let mut short = [Row::default(); 4];
        if super::exact::multiply_add(SimdLevel::best(), a.each_ref(), b.each_ref(), sums.each_ref(), &mut short) {
            assert_eq!(short, tile[0].sums, "case {case}");
            served += 1;
        }
    }
    assert!(!SimdLevel::best().has_avx512() || (500..2500).contains(&served), "it served {served}");
}
