//! The statements of a function's body.

use super::ast::{BodyText, Guard, Instruction, Registers, SourceLocation, Statement};
use super::lexer::Token;
use super::parser::Parser;
use super::variable::state_space;
use super::{Source, StateSpace};
use crate::Result;

pub(super) fn parse<'a>(source: &'a Source, text: &BodyText) -> Result<Vec<Statement<'a>>> {
    let inside = &source.text()[..text.bytes.end - 1];
    let mut parser = Parser::new(source, inside, text.bytes.start + 1, text.line)?;
    let mut statements = Vec::new();
    let mut location = None;
    let mut depth = 0;
    loop {
        let line = parser.line();
        match parser.token {
            Token::End if depth == 0 => return Ok(statements),
            Token::Mark(b'{') => {
                parser.advance()?;
                depth += 1;
                parser.check_nesting(depth)?;
                statements.push(Statement::Open);
            }
            Token::Mark(b'}') if depth > 0 => {
                parser.advance()?;
                depth -= 1;
                statements.push(Statement::Close);
            }
            Token::Mark(b';') => _ = parser.advance()?,
            Token::Mark(b'@') => {
                parser.advance()?;
                let guard = Guard { negated: parser.eat(b'!')?, predicate: parser.word("a predicate")? };
                let opcode = parser.word("an instruction")?;
                statements.push(parser.instruction(Some(guard), opcode, line, location)?);
            }
            Token::Word(word) => {
                parser.advance()?;
                let labelled = parser.eat(b':')?;
                statements.push(if labelled {
                    parser.labelled(word, line)?
                } else {
                    parser.instruction(None, word, line, location)?
                });
            }
            Token::Dotted("loc") => {
                parser.advance()?;
                let (here, call) = parser.location()?;
                statements.extend(call.map(|call| Statement::Inlined { location: here, call }));
                location = Some(here);
            }
            Token::Dotted("file") => {
                parser.advance()?;
                parser.file()?;
            }
            Token::Dotted("pragma") => {
                parser.advance()?;
                statements.extend(parser.pragmas()?.into_iter().map(Statement::Pragma));
            }
            _ => parser.declaration(&mut statements)?,
        }
    }
}

impl<'a> Parser<'a> {
    /// What follows `.loc`: a place, and that of its call if it is inlined.
    pub fn location(&mut self) -> Result<(SourceLocation, Option<SourceLocation>)> {
        let (location, mut call) = (self.file_line_column()?, None);
        while self.eat(b',')? {
            match self.advance()? {
                Token::Word("inlined_at") => call = Some(self.file_line_column()?),
                Token::Word("function_name") if matches!(self.token, Token::Word(_) | Token::Dotted(_)) => {
                    self.advance()?;
                    self.displacement()?;
                }
                other => return Err(self.error(format!("unexpected {other} in `.loc`"))),
            }
        }
        Ok((location, call))
    }

    fn file_line_column(&mut self) -> Result<SourceLocation> {
        let (file, line) = (self.count("a file number")?, self.count("a line number")?);
        Ok(SourceLocation { file, line, column: self.count("a column number")? })
    }

    fn declaration(&mut self, statements: &mut Vec<Statement<'a>>) -> Result<()> {
        let linkage = self.linkage()?;
        if state_space(self.token).is_none() && self.token != Token::Dotted("align") {
            return Err(self.expected("an instruction, a label or a declaration"));
        }
        let prefix = self.prefix()?;
        if prefix.space != StateSpace::Reg {
            let variables = self.variables(prefix, linkage)?;
            statements.extend(variables.into_iter().map(|variable| Statement::Variable(Box::new(variable))));
            return Ok(());
        }
        statements.extend(self.separated(|parser| {
            let (line, name) = (parser.line(), parser.word("a register's name")?);
            let count = parser.name_count()?;
            Ok(Statement::Registers(Registers { name, count, ty: prefix.ty, vector: prefix.vector, line }))
        })?);
        self.expect(b';')
    }

    /// What follows `name:`.
    fn labelled(&mut self, name: &'a str, line: u32) -> Result<Statement<'a>> {
        Ok(if self.accept(Token::Dotted("callprototype"))? {
            let (_, signature) = self.signature()?;
            self.function_directives()?;
            self.expect(b';')?;
            Statement::Prototype { name, signature }
        } else if self.accept(Token::Dotted("branchtargets"))? {
            Statement::BranchTargets { name, targets: self.targets()? }
        } else if self.accept(Token::Dotted("calltargets"))? {
            Statement::CallTargets { name, targets: self.targets()? }
        } else {
            Statement::Label { name, line }
        })
    }

    fn targets(&mut self) -> Result<Vec<String>> {
        let groups = self.list(b';', |parser| {
            let name = parser.word("a target")?;
            Ok(parser.numbered_names(name)?.unwrap_or_else(|| vec![name.to_owned()]))
        })?;
        Ok(groups.concat())
    }

    fn instruction(
        &mut self,
        guard: Option<Guard<'a>>,
        opcode: &'a str,
        line: u32,
        location: Option<SourceLocation>,
    ) -> Result<Statement<'a>> {
        let mut modifiers = Vec::new();
        while let Token::Dotted(modifier) = self.token {
            modifiers.push(modifier);
            self.advance()?;
        }
        let operands = self.list(b';', if opcode == "call" { Self::call_operand } else { Self::operand })?;
        Ok(Statement::Instruction(Instruction { guard, opcode, modifiers, operands, line, location }))
    }
}
