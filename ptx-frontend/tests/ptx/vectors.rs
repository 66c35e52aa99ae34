//! Reads what an H100 computed for each register-to-register form: see `tests/isa/README.md`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use heddle_ptx::syntax::Type;
use serde::{Deserialize, Deserializer};

pub const CASES: usize = 128;

pub static VECTORS: LazyLock<Vec<Vector>> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/isa/vectors");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let lines = paths.iter().flat_map(|path| BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines());
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
});

#[derive(Deserialize)]
pub struct Vector {
    pub name: String,
    /// Reads `%i0`, `%i1`, ... and writes `%o0`, `%o1`, ...
    pub ptx: String,
    rule: Rule,
    pub inputs: Vec<Column>,
    pub outputs: Vec<Column>,
}

/// A register, and its value in each case.
#[derive(Deserialize)]
pub struct Column {
    #[serde(rename = "type", deserialize_with = "type_name")]
    pub ty: Type,
    #[serde(deserialize_with = "hexadecimal")]
    pub values: Vec<u64>,
}

#[derive(Deserialize)]
struct Rule {
    format: Option<String>,
    /// By case and element; only approximations have it.
    tolerance: Option<Vec<Vec<f64>>>,
}

fn type_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    Ok(Type::from_name(<&str>::deserialize(deserializer)?).unwrap())
}

fn hexadecimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
    Ok(Vec::<&str>::deserialize(deserializer)?.iter().map(|text| u64::from_str_radix(text, 16).unwrap()).collect())
}

impl Vector {
    /// The first case in which `results`, a list for each output, differ from the H100's.
    ///
    /// This is stricter than the recorded rules: even a NaN must have the H100's bits.
    pub fn mismatch(&self, results: &[Vec<u64>]) -> Option<String> {
        let at = |columns: &[Column], case: usize| columns.iter().map(|column| column.values[case]).collect::<Vec<_>>();
        (0..CASES).find_map(|case| {
            let mut pairs = self.outputs.iter().zip(results);
            if pairs.all(|(output, got)| self.accepts(case, output.values[case], got[case])) {
                return None;
            }
            let got: Vec<_> = results.iter().map(|column| column[case]).collect();
            let (inputs, expected) = (at(&self.inputs, case), at(&self.outputs, case));
            Some(format!("{}: {inputs:x?} gives {got:x?}, not {expected:x?}", self.name))
        })
    }

    fn accepts(&self, case: usize, expected: u64, got: u64) -> bool {
        let (Some(format), Some(tolerance)) = (&self.rule.format, &self.rule.tolerance) else { return expected == got };
        let (width, value): (u32, fn(u64) -> f64) = match format.as_str() {
            "f16" => (16, |bits| half::f16::from_bits(bits as u16).into()),
            "bf16" => (16, |bits| half::bf16::from_bits(bits as u16).into()),
            "f32" => (32, |bits| f32::from_bits(bits as u32).into()),
            "e11m20" => (32, |bits| f64::from_bits(bits << 32)),
            _ => (64, f64::from_bits),
        };
        tolerance[case].iter().zip(0..).all(|(&tolerance, element)| {
            let [want, have] = [expected, got].map(|bits| bits >> (element * width) & (u64::MAX >> (64 - width)));
            want == have || (tolerance > 0.0 && (value(want) - value(have)).abs() <= tolerance)
        })
    }
}

/// Fails with every mismatch, not only the first.
pub fn assert_none(mismatches: impl Iterator<Item = String>) {
    let mismatches: Vec<_> = mismatches.collect();
    assert!(mismatches.is_empty(), "{} mismatches:\n{}", mismatches.len(), mismatches.join("\n"));
}
