//! PTX text with its name.

/// The most characters of a line that an excerpt shows.
const EXCERPT_CHARS: usize = 160;

/// The text of a module, kept for lazy parsing and for error messages.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// Names `text` for error messages.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// The name of the file or module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Line `line` (from 1), made short and safe to print. Takes time in proportion to `line`.
    pub fn excerpt(&self, line: u32) -> String {
        let text = self.text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut chars = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
        let mut excerpt: String = chars.by_ref().take(EXCERPT_CHARS).collect();
        if chars.next().is_some() {
            excerpt.push_str(" ...");
        }
        excerpt
    }
}
