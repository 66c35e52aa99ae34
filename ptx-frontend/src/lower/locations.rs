//! Which line of the program's own source each instruction belongs to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::exec::code::Locations;
use crate::syntax::ast::{SourceLocation, Statement};

/// What is in the paths of CUDA's and the system's headers. nvcc reaches its own from its `bin` folder.
const TOOLKIT_PATHS: [&str; 4] = ["/bin/../", "-linux/include/", "/usr/local/cuda", "/usr/include/"];

/// Code inlined from the toolkit, such as `atomicAdd`, belongs to the line that calls it.
pub(super) fn of(statements: &[Statement<'_>], files: &BTreeMap<u32, String>) -> Locations {
    let mut toolkit_files = FxHashMap::default();
    let mut is_toolkit = |at: SourceLocation| {
        let has_mark = |path: &String| TOOLKIT_PATHS.iter().any(|mark| path.contains(mark));
        *toolkit_files.entry(at.file).or_insert_with(|| files.get(&at.file).is_some_and(has_mark))
    };
    let (mut locations, mut own_calls) = (Locations::new(), FxHashMap::default());
    for statement in statements {
        match statement {
            &Statement::Inlined { location, call } if is_toolkit(location) => {
                let call = own_calls.get(&call).copied().unwrap_or(call);
                own_calls.insert(location, if is_toolkit(call) || call.line == 0 { location } else { call });
            }
            Statement::Instruction(instruction) => {
                let own = instruction.location.map(|at| own_calls.get(&at).copied().unwrap_or(at));
                let location = own.filter(|at| at.line != 0);
                if locations.last().and_then(|last| last.1) != location {
                    locations.push((instruction.line, location));
                }
            }
            _ => {}
        }
    }
    locations
}
