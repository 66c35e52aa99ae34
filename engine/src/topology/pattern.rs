//! Regular patterns of wiring.

use crate::config::{Kind, Value};
use crate::{Error, Parameter, Reader, Result, ensure};

const NAMES: [&str; 7] = ["AllToAll", "OneToOne", "Blocks", "Interleaved", "Ring", "Rows", "Columns"];

#[derive(Clone, Copy)]
pub(super) enum Pattern {
    AllToAll,
    OneToOne,
    Blocks,
    Interleaved,
    Ring { step: usize },
    Rows { columns: usize },
    Columns { columns: usize },
}

impl Pattern {
    pub fn read(value: &Value, reader: Reader) -> Result<Pattern> {
        let value = reader.scope.resolve(value);
        let (name, fields) = value.variant()?;
        let fields = value.with(Kind::Record(None, fields.to_vec()));
        let plain = |pattern| fields.only_fields("field", &[]).map(|()| pattern);
        let number = |field: &str, default: Option<usize>| {
            fields.only_fields("field", &[field])?;
            let number = fields.field(field).map(|number| usize::read(number, reader)).transpose()?.or(default);
            number
                .filter(|&number| number > 0)
                .ok_or_else(|| value.error(format!("`{name}` needs `{field}` above zero")))
        };
        match name {
            "AllToAll" => plain(Pattern::AllToAll),
            "OneToOne" => plain(Pattern::OneToOne),
            "Blocks" => plain(Pattern::Blocks),
            "Interleaved" => plain(Pattern::Interleaved),
            "Ring" => Ok(Pattern::Ring { step: number("step", Some(1))? }),
            "Rows" => Ok(Pattern::Rows { columns: number("columns", None)? }),
            "Columns" => Ok(Pattern::Columns { columns: number("columns", None)? }),
            _ => Err(Error::unknown("pattern", name, NAMES).at(&value.origin)),
        }
    }

    /// Calls `connect` for each pair of ports that the pattern joins.
    pub fn wire<P: Copy + PartialEq>(
        self,
        from: &[P],
        to: &[P],
        mut connect: impl FnMut(P, P) -> Result<()>,
    ) -> Result<()> {
        let (sources, targets) = (from.len(), to.len());
        if sources == 0 || targets == 0 {
            return Ok(());
        }
        let larger = sources.max(targets);
        let is_uneven = matches!(self, Pattern::AllToAll | Pattern::Blocks | Pattern::Interleaved);
        ensure!(
            is_uneven || sources == targets,
            "this pattern needs equal sides, but `from` has {sources} ports and `to` has {targets}"
        );
        let mut join = |source: usize, target: usize| connect(from[source], to[target]);
        match self {
            // A set that is wired to itself has one connection for each pair.
            Pattern::AllToAll if from == to => {
                (0..sources).try_for_each(|i| (i + 1..targets).try_for_each(|j| join(i, j)))
            }
            Pattern::AllToAll => (0..sources).try_for_each(|i| (0..targets).try_for_each(|j| join(i, j))),
            Pattern::OneToOne | Pattern::Interleaved => (0..larger).try_for_each(|i| join(i % sources, i % targets)),
            Pattern::Blocks => (0..larger).try_for_each(|i| join(i * sources / larger, i * targets / larger)),
            Pattern::Ring { step } => (0..larger).try_for_each(|i| join(i, (i + step % larger) % larger)),
            Pattern::Rows { columns } => (1..larger).filter(|i| i % columns != 0).try_for_each(|i| join(i - 1, i)),
            Pattern::Columns { columns } => (columns..larger).try_for_each(|i| join(i - columns, i)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(pattern: Pattern, from: &str, to: &str) -> String {
        let mut pairs = Vec::new();
        let result = pattern.wire(from.as_bytes(), to.as_bytes(), |a, b| {
            pairs.push(format!("{}{}", a as char, b as char));
            Ok(())
        });
        result.map_or_else(|error| error.to_string(), |()| pairs.join(" "))
    }

    #[test]
    fn each_pattern_joins_its_pairs() {
        assert_eq!(pairs(Pattern::AllToAll, "ab", "12"), "a1 a2 b1 b2");
        assert_eq!(pairs(Pattern::AllToAll, "abc", "abc"), "ab ac bc");
        assert_eq!(pairs(Pattern::Blocks, "abcde", "12"), "a1 b1 c1 d2 e2");
        assert_eq!(pairs(Pattern::Interleaved, "ab", "123"), "a1 b2 a3");
        assert_eq!(pairs(Pattern::Ring { step: 1 }, "abc", "123"), "a2 b3 c1");
        assert_eq!(pairs(Pattern::Rows { columns: 2 }, "abcd", "1234"), "a2 c4");
        assert_eq!(pairs(Pattern::Columns { columns: 2 }, "abcd", "1234"), "a3 b4");
        assert!(pairs(Pattern::OneToOne, "ab", "123").contains("`from` has 2 ports and `to` has 3"));
    }
}
