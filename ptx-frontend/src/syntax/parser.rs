//! A cursor over tokens, on which the other files of this module build the grammar.

use std::fmt::Display;

use super::lexer::{Lexer, Token};
use super::{Source, limits};
use crate::{Error, Result};

pub(super) struct Parser<'a> {
    source: &'a Source,
    lexer: Lexer<'a>,
    /// The next token.
    pub token: Token<'a>,
    /// The line of the token before it.
    previous_line: u32,
    depth: usize,
    /// What the declarations so far have used of their limits.
    pub initializer_bytes: u64,
    pub numbered_name_bytes: u64,
}

impl<'a> Parser<'a> {
    /// Reads `text`, a prefix of the source, from `offset`, which is on `line`.
    pub fn new(source: &'a Source, text: &'a str, offset: usize, line: u32) -> Result<Self> {
        let lexer = Lexer::new(text, offset, line);
        let mut parser = Self {
            source,
            lexer,
            token: Token::End,
            previous_line: line,
            depth: 0,
            initializer_bytes: 0,
            numbered_name_bytes: 0,
        };
        parser.advance()?;
        Ok(parser)
    }

    /// The line of the next token.
    pub fn line(&self) -> u32 {
        self.lexer.line
    }

    /// The offset just past the next token.
    pub fn offset(&self) -> usize {
        self.lexer.offset
    }

    /// Takes the next token.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        self.previous_line = self.lexer.line;
        let next = self.lexer.next().map_err(|error| error.at(self.source, self.lexer.line))?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    /// Takes the next token if it is `token`.
    pub fn accept(&mut self, token: Token) -> Result<bool> {
        let found = self.token == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// Takes the next token if it is `mark`.
    pub fn eat(&mut self, mark: u8) -> Result<bool> {
        self.accept(Token::Mark(mark))
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark)? {
            return Ok(());
        }
        // What is missing belongs after the last token, which may be on an earlier line.
        Err(self.error(format!("expected {}, found {}", Token::Mark(mark), self.token)))
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        let Token::Word(word) = self.token else { return Err(self.expected(what)) };
        self.advance()?;
        Ok(word)
    }

    pub fn string(&mut self) -> Result<&'a str> {
        let Token::Text(text) = self.token else { return Err(self.expected("a string")) };
        self.advance()?;
        Ok(text)
    }

    /// One or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(4);
        loop {
            items.push(item(self)?);
            if !self.eat(b',')? {
                return Ok(items);
            }
        }
    }

    /// Any number of items with commas between them, and the mark that ends them.
    pub fn list<T>(&mut self, end: u8, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.token == Token::Mark(end) { Vec::new() } else { self.separated(item)? };
        self.expect(end)?;
        Ok(items)
    }

    /// Parses something that can contain itself, within the limit on nesting.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        self.check_nesting(self.depth)?;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    pub fn check_nesting(&self, depth: usize) -> Result<()> {
        if depth > limits::NESTING {
            return Err(self.place(Error::limit(format!("nesting is limited to {} levels", limits::NESTING))));
        }
        Ok(())
    }

    /// Skips a `{ ... }` that starts at the next token, and gives the offset just past it.
    pub fn skip_braces(&mut self) -> Result<usize> {
        if self.token != Token::Mark(b'{') {
            return Err(self.expected("`{`"));
        }
        self.lexer.skip_braces().map_err(|error| error.at(self.source, self.lexer.line))?;
        let end = self.lexer.offset;
        self.advance()?;
        Ok(end)
    }

    /// Places an error at the last token taken.
    pub fn place(&self, error: Error) -> Error {
        error.at(self.source, self.previous_line)
    }

    /// An error about the last token taken.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        self.place(Error::invalid(cause))
    }

    /// An error about the next token.
    pub fn expected(&self, what: impl Display) -> Error {
        let line = if self.token == Token::End { self.previous_line } else { self.line() };
        Error::invalid(format!("expected {what}, found {}", self.token)).at(self.source, line)
    }
}
