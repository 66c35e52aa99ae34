//! Reads a `gpgpusim.config`: `-option value` pairs, with `#` comments and quotes that may span lines.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

struct Entry {
    value: String,
    line: usize,
    used: bool,
}

/// The options of one file. A later one replaces an earlier.
pub(super) struct Options {
    file: String,
    entries: BTreeMap<String, Entry>,
    /// The options that were read since the last [`Options::sources`].
    read: Vec<&'static str>,
}

impl Options {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or_default());
        let mut words =
            lines.zip(1..).flat_map(|(text, line)| text.split_whitespace().map(move |word| (word, line))).peekable();
        let is_option = |word: &str| word.strip_prefix('-').is_some_and(|name| name.starts_with(char::is_alphabetic));
        let mut entries = BTreeMap::new();
        while let Some((name, line)) = words.next() {
            ensure!(is_option(name), "{file}:{line}: expected an option such as `-gpgpu_n_clusters`, found `{name}`");
            // A flag with no value is on.
            let mut value = words.next_if(|(word, _)| !is_option(word)).map_or("1", |(word, _)| word).to_owned();
            while value.starts_with('"') && (value.len() == 1 || !value.ends_with('"')) {
                let Some((word, _)) = words.next() else {
                    bail!("{file}:{line}: the quote after `{name}` is never closed")
                };
                value += word;
            }
            entries
                .insert(name[1..].to_owned(), Entry { value: value.trim_matches('"').to_owned(), line, used: false });
        }
        Ok(Self { file: file.to_owned(), entries, read: Vec::new() })
    }

    pub fn text(&mut self, name: &'static str) -> Option<String> {
        let entry = self.entries.get_mut(name)?;
        entry.used = true;
        self.read.push(name);
        Some(entry.value.clone())
    }

    /// The option's value as `convert` reads it, which gives `None` if it isn't `expected`.
    pub fn parsed<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        convert: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let place = || format!("{}:{}: `-{name}` needs {expected}, not `{text}`", self.file, self.entries[name].line);
        convert(&text).with_context(place).map(Some)
    }

    /// At least `count` numbers, separated by commas or colons.
    pub fn numbers(&mut self, name: &'static str, count: usize) -> Result<Option<Vec<f64>>> {
        let expected = if count == 1 { "a number".to_owned() } else { format!("{count} numbers") };
        self.parsed(name, &expected, |text| {
            let numbers: Option<Vec<f64>> = text.split([',', ':']).map(number).collect();
            numbers.filter(|numbers| numbers.len() >= count)
        })
    }

    pub fn number(&mut self, name: &'static str) -> Result<Option<f64>> {
        Ok(self.numbers(name, 1)?.map(|numbers| numbers[0]))
    }

    /// Takes back the reading of an option whose value has no counterpart.
    pub fn leave(&mut self, name: &str) {
        self.read.retain(|read| *read != name);
        self.entries.get_mut(name).into_iter().for_each(|entry| entry.used = false);
    }

    /// The options that were read since the last call.
    pub fn sources(&mut self) -> Vec<&'static str> {
        std::mem::take(&mut self.read)
    }

    /// The options that nothing read, with their values, in the order of the file.
    pub fn unused(&self) -> Vec<String> {
        let mut unused: Vec<_> = self.entries.iter().filter(|(_, entry)| !entry.used).collect();
        unused.sort_by_key(|(_, entry)| entry.line);
        unused.into_iter().map(|(name, entry)| format!("-{name} {}", entry.value)).collect()
    }
}

pub(super) fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}
