//! Splits text into tokens, and skips what need not be read yet.

use std::fmt;

use crate::{Error, Result};

/// A token, which borrows its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// An identifier, or `_`.
    Word(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    /// Something that starts with a digit.
    Number(&'a str),
    /// A string, without its quotes.
    Text(&'a str),
    /// One character of punctuation.
    Mark(u8),
    /// An operator of two characters.
    Operator(&'a str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Number(text) | Self::Operator(text) => write!(f, "`{text:.80}`"),
            Self::Dotted(text) => write!(f, "`.{text:.80}`"),
            Self::Text(_) => f.write_str("a string"),
            Self::Mark(mark) => write!(f, "`{}`", char::from(*mark)),
            Self::End => f.write_str("the end of the text"),
        }
    }
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$')
}

fn count_lines(bytes: &[u8]) -> u32 {
    memchr::memchr_iter(b'\n', bytes).count() as u32
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    /// Just past the last token.
    pub offset: usize,
    /// The line at `offset`.
    pub line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, offset: usize, line: u32) -> Self {
        Self { text, offset, line }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    /// Takes the next token. An error has no place yet.
    pub fn next(&mut self) -> Result<Token<'a>> {
        self.skip_blanks()?;
        let start = self.offset;
        Ok(match *self.rest() {
            [] => Token::End,
            [b'0'..=b'9', ..] => Token::Number(self.number()),
            [b'.', next, ..] if is_word_byte(next) => Token::Dotted(self.modifier()),
            [first, ..] if is_word_byte(first) => Token::Word(self.word(start)),
            [b'%', next, ..] if is_word_byte(next) => {
                self.offset += 1;
                Token::Word(self.word(start))
            }
            [b'"', ..] => Token::Text(self.string()?),
            [b'<', b'<' | b'=', ..]
            | [b'>', b'>' | b'=', ..]
            | [b'=' | b'!', b'=', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..] => {
                self.offset += 2;
                Token::Operator(&self.text[start..self.offset])
            }
            [mark, ..] if mark.is_ascii_punctuation() => {
                self.offset += 1;
                Token::Mark(mark)
            }
            _ => {
                let character = self.text[start..].chars().next().unwrap_or_default();
                return Err(Error::invalid(format!("unexpected character {character:?}")));
            }
        })
    }

    /// Skips white space, comments, the preprocessor's line markers and old debug records.
    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\x0b' | b'\x0c', ..] => self.offset += 1,
                [b'\n', ..] => {
                    self.offset += 1;
                    self.line += 1;
                }
                [b'/', b'/', ..] | [b'@', b'@', b'D', ..] => self.skip_line(),
                [b'#', b' ', b'0'..=b'9', ..] | [b'#', b'l', b'i', b'n', b'e', b' ', ..] => self.skip_line(),
                [b'/', b'*', ..] => {
                    let length = self.block_comment_length()?;
                    self.line += count_lines(&self.rest()[..length]);
                    self.offset += length;
                }
                _ => return Ok(()),
            }
        }
    }

    fn skip_line(&mut self) {
        self.offset += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
    }

    fn block_comment_length(&self) -> Result<usize> {
        let end = memchr::memmem::find(&self.rest()[2..], b"*/");
        end.map(|end| end + 4).ok_or_else(|| Error::invalid("this comment is never closed"))
    }

    fn word(&mut self, start: usize) -> &'a str {
        let bytes = self.text.as_bytes();
        while self.offset < bytes.len() && is_word_byte(bytes[self.offset]) {
            self.offset += 1;
        }
        &self.text[start..self.offset]
    }

    fn modifier(&mut self) -> &'a str {
        self.offset += 1;
        let start = self.offset;
        loop {
            let text = self.word(start);
            if !matches!(self.rest(), [b':', b':', ..]) {
                return text;
            }
            self.offset += 2;
        }
    }

    fn number(&mut self) -> &'a str {
        let start = self.offset;
        let mut text = self.word(start);
        if self.rest().first() == Some(&b'.') {
            self.offset += 1;
            text = self.word(start);
        }
        let ends_in_exponent = || {
            let mantissa = text.strip_suffix(['e', 'E']);
            mantissa.is_some_and(|digits| digits.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
        };
        if matches!(self.rest(), [b'+' | b'-', b'0'..=b'9', ..]) && ends_in_exponent() {
            self.offset += 1;
            text = self.word(start);
        }
        text
    }

    fn string(&mut self) -> Result<&'a str> {
        let start = self.offset + 1;
        let mut escaped = false;
        for (length, &byte) in self.rest()[1..].iter().enumerate().take_while(|(_, byte)| **byte != b'\n') {
            if byte == b'"' && !escaped {
                self.offset = start + length + 1;
                return Ok(&self.text[start..start + length]);
            }
            escaped = byte == b'\\' && !escaped;
        }
        Err(Error::invalid("this string is never closed"))
    }

    /// Moves past the `}` that matches the `{` just taken, without making tokens. On an error, `line` is that of the `{`.
    pub fn skip_braces(&mut self) -> Result<()> {
        let start = self.offset;
        let mut depth = 1usize;
        // The next brace or slash, kept while strings before it are skipped.
        let mut mark = None;
        while depth > 0 {
            let next_mark = || memchr::memchr3(b'{', b'}', b'/', self.rest()).map(|found| self.offset + found);
            mark = mark.filter(|&mark| mark >= self.offset).or_else(next_mark);
            let distance = mark.ok_or_else(|| Error::invalid("this `{` is never closed"))? - self.offset;
            self.offset += memchr::memchr(b'"', &self.rest()[..distance]).unwrap_or(distance);
            match self.rest() {
                [b'{', ..] => (depth, self.offset) = (depth + 1, self.offset + 1),
                [b'}', ..] => (depth, self.offset) = (depth - 1, self.offset + 1),
                [b'/', b'/', ..] => self.skip_line(),
                [b'/', b'*', ..] => self.offset += self.block_comment_length()?,
                [b'"', ..] => _ = self.string()?,
                _ => self.offset += 1,
            }
        }
        self.line += count_lines(&self.text.as_bytes()[start..self.offset]);
        Ok(())
    }
}
