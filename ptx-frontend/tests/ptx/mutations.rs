//! Damaged PTX gets an error or is lowered; it never makes the parser, the linker or lowering panic.
//!
//! For a longer search, set `HEDDLE_MUTATIONS` to the number of damaged copies of each form.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use heddle_ptx::memory::Memory;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::samples;
use crate::vectors::{VECTORS, assert_none};

const ODDITIES: &str = "0 -1 1 3 255 65536 4294967295 0x7fffffffffffffff -0x8000000000000000 1.5 0f7fc00000 _ !p p h r f d q \
    pair pair.w k end table global local argument function texture %tid %tid.x %clock64 {} {r} {r,r,r} (r) () [d] [r+-1] [0] \
    [global+0x7fffffff] [d,{r}] r|p d+1 global[-1] .pred .b8 .u16 .s32 .f16x2 .f64 .b128 .e4m3 .texref .v2 .v4 .v8 .param \
    .local .const .shared .extern .reg .align { } ; , @p é \" /*";

/// Words, modifiers and single marks, with the white space before them.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || "_%$:".contains(c);
    let pairs = text.char_indices().skip(1).zip(text.chars());
    let starts = pairs
        .filter(|&((_, c), before)| !before.is_whitespace() && !(is_word(c) && (is_word(before) || before == '.')));
    let bounds: Vec<_> = [0].into_iter().chain(starts.map(|((index, _), _)| index)).chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

fn mutate(text: &str, donor: &str, rng: &mut TestRng) -> String {
    let mut below = |limit: usize| rng.next_u32() as usize % limit;
    let (mut pieces, donated): (Vec<String>, _) = (tokens(text).into_iter().map(String::from).collect(), tokens(donor));
    let oddities: Vec<_> = ODDITIES.split_whitespace().collect();
    for _ in 0..1 + below(3) / 2 {
        let (place, other) = (below(pieces.len()), below(pieces.len()));
        let modifier = pieces[place].starts_with('.');
        let alike = |token: &&str| token.starts_with('.') == modifier;
        match below(8) {
            0 => pieces[place].clear(),
            1 => pieces.swap(place, other),
            2 => pieces.insert(place, donated[below(donated.len())].to_owned()),
            3 => pieces[place..(place + 2).min(other.max(place))].fill(String::new()),
            4 => {
                pieces[place] =
                    donated.iter().copied().cycle().skip(other).take(99).find(alike).unwrap_or("").to_owned()
            }
            _ => {
                pieces[place] =
                    format!(" {}", oddities.iter().copied().cycle().skip(below(oddities.len())).find(alike).unwrap())
            }
        }
    }
    pieces.concat()
}

#[test]
fn damaged_ptx_never_panics() {
    let copies = std::env::var("HEDDLE_MUTATIONS").map_or(3, |copies| copies.parse().unwrap());
    let mut forms: Vec<_> = samples::instructions().into_iter().flat_map(|instruction| instruction.forms).collect();
    let registers = ["%i0", "%i1", "%i2", "%i3", "%o0", "%o1"];
    let computations = VECTORS.iter().step_by(7).map(|vector| &vector.ptx);
    forms
        .extend(computations.map(|ptx| registers.iter().fold(ptx.clone(), |ptx, register| ptx.replace(register, "r"))));

    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let memory = Arc::new(Memory::new(1 << 30));
    assert_none(forms.iter().cycle().take(copies * forms.len()).filter_map(|form| {
        let donor = &forms[rng.next_u32() as usize % forms.len()];
        let text = match rng.next_u32() % 4 {
            0 => mutate(&samples::module_text(form), donor, &mut rng),
            _ => samples::module_text(&mutate(form, donor, &mut rng)),
        };
        let clean = samples::module_text("");
        let changed = || text.lines().filter(|line| !clean.contains(line)).collect::<String>();
        match catch_unwind(AssertUnwindSafe(|| samples::lower(&text, &memory).map(drop))) {
            Err(_) => Some(format!("panic: {}", changed())),
            Ok(Err(error)) if error.line().is_none() => Some(format!("no line in \"{error}\": {}", changed())),
            Ok(_) => None,
        }
    }));
}
