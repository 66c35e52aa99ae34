//! Declarations of variables and parameters.

use super::ast::{Initializer, Linkage, Signature, Variable};
use super::lexer::Token;
use super::parser::Parser;
use super::{Class, StateSpace, Type, limits};
use crate::{Error, Result};

/// What a declaration says before its first name.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    pub space: StateSpace,
    pub ty: Type,
    pub vector: u32,
    align: Option<u32>,
    managed: bool,
}

impl Prefix {
    fn element_bytes(&self) -> u32 {
        self.ty.bytes() * self.vector
    }

    fn variable(&self, name: String, linkage: Linkage, line: u32) -> Variable {
        Variable {
            name,
            space: self.space,
            linkage,
            ty: self.ty,
            vector: self.vector,
            size: self.element_bytes().into(),
            align: self.align.unwrap_or(1).max(self.element_bytes()),
            managed: self.managed,
            initializer: Initializer::default(),
            line,
        }
    }
}

/// The state space that a token names. `.shared::cta` is `.shared`.
pub(super) fn state_space(token: Token) -> Option<StateSpace> {
    let Token::Dotted(name) = token else { return None };
    StateSpace::from_name(name.split(':').next()?)
}

impl<'a> Parser<'a> {
    /// Any `.extern`, `.visible`, `.weak` or `.common`.
    pub fn linkage(&mut self) -> Result<Linkage> {
        let linkage = match self.token {
            Token::Dotted("extern") => Linkage::Extern,
            Token::Dotted("visible") => Linkage::Visible,
            Token::Dotted("weak") => Linkage::Weak,
            Token::Dotted("common") => Linkage::Common,
            _ => return Ok(Linkage::Local),
        };
        self.advance()?;
        Ok(linkage)
    }

    /// The state space, type and attributes of a declaration.
    pub fn prefix(&mut self) -> Result<Prefix> {
        let (mut space, mut ty, mut vector, mut align, mut managed) = (None, None, 1, None, false);
        // After `.ptr`, a space and an alignment describe what a parameter points to.
        let mut pointer = false;
        while let Token::Dotted(word) = self.token {
            let token = self.advance()?;
            match (word, state_space(token), Type::from_name(word)) {
                ("tex", ..) if !pointer => (space, ty) = (Some(StateSpace::Global), Some(Type::TexRef)),
                (_, Some(named), _) if space.is_none() => space = Some(named),
                (_, Some(_), _) if pointer => {}
                (.., Some(named)) if ty.is_none() => ty = Some(named),
                ("u32" | "u64", ..) if ty == Some(Type::TexRef) => {}
                ("texref" | "samplerref" | "surfref", ..) if pointer => {}
                ("v2", ..) => vector = 2,
                ("v4", ..) => vector = 4,
                ("v8", ..) => vector = 8,
                ("ptr", ..) => pointer = true,
                ("align", ..) if pointer => _ = self.alignment()?,
                ("align", ..) => align = Some(self.alignment()?),
                ("attribute", ..) => managed |= self.attributes()?,
                _ => return Err(self.error(format!("unexpected {token} in a declaration"))),
            }
        }
        let space = space.ok_or_else(|| self.expected("a state space"))?;
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        if ty == Type::Pred && (space != StateSpace::Reg || vector > 1) {
            return Err(self.error("a predicate must be a scalar register"));
        }
        Ok(Prefix { space, ty, vector, align, managed })
    }

    fn alignment(&mut self) -> Result<u32> {
        match self.count::<u32>("an alignment")? {
            align if !align.is_power_of_two() => Err(self.error(format!("alignment {align} is not a power of two"))),
            align if align > limits::ALIGNMENT => {
                Err(self.place(Error::limit(format!("alignment is limited to {} bytes", limits::ALIGNMENT))))
            }
            align => Ok(align),
        }
    }

    /// What follows `.attribute`; says whether `.managed` is among it.
    pub fn attributes(&mut self) -> Result<bool> {
        self.expect(b'(')?;
        let attributes = self.list(b')', |parser| match parser.advance()? {
            Token::Dotted("managed") => Ok(true),
            Token::Dotted("unified") => {
                parser.expect(b'(')?;
                parser.list(b')', Self::integer).map(|_| false)
            }
            other => Err(parser.error(format!("unknown attribute {other}"))),
        })?;
        Ok(attributes.contains(&true))
    }

    /// The `<count>` that may follow a name.
    pub fn name_count(&mut self) -> Result<Option<u32>> {
        if !self.eat(b'<')? {
            return Ok(None);
        }
        let count = self.count("a number of names")?;
        self.expect(b'>')?;
        Ok(Some(count))
    }

    /// The names that `name` stands for, if a `<count>` follows it.
    pub fn numbered_names(&mut self, name: &str) -> Result<Option<Vec<String>>> {
        let Some(count) = self.name_count()? else { return Ok(None) };
        self.numbered_name_bytes += u64::from(count) * name.len() as u64;
        if self.numbered_name_bytes > limits::NUMBERED_NAME_BYTES {
            let cause =
                format!("numbered variables and labels are limited to {} bytes of names", limits::NUMBERED_NAME_BYTES);
            return Err(self.place(Error::limit(cause)));
        }
        Ok(Some((0..count).map(|index| format!("{name}{index}")).collect()))
    }

    /// The names of a declaration of variables in memory, up to its `;`.
    pub fn variables(&mut self, prefix: Prefix, linkage: Linkage) -> Result<Vec<Variable>> {
        let groups = self.separated(|parser| {
            let line = parser.line();
            let name = parser.word("a variable's name")?;
            Ok(match parser.numbered_names(name)? {
                Some(names) => names.into_iter().map(|name| prefix.variable(name, linkage, line)).collect(),
                None => vec![parser.declarator(prefix, prefix.variable(name.to_owned(), linkage, line))?],
            })
        })?;
        self.expect(b';')?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// The dimensions and the initializer that may follow a name.
    fn declarator(&mut self, prefix: Prefix, mut variable: Variable) -> Result<Variable> {
        let mut dimensions = self.dimensions()?;
        if prefix.vector > 1 {
            dimensions.push(Some(prefix.vector.into()));
        }
        let elements = dimensions.iter().flatten().fold(1u64, |product, &length| product.saturating_mul(length));
        variable.size = elements.saturating_mul(prefix.ty.bytes().into());
        if variable.size > limits::VARIABLE_BYTES {
            return Err(self.place(Error::limit(format!("a variable is limited to {} bytes", limits::VARIABLE_BYTES))));
        }

        let mut items = 0;
        if self.eat(b'=')? {
            if !matches!(prefix.space, StateSpace::Global | StateSpace::Const) || variable.linkage == Linkage::Extern {
                return Err(
                    self.error("only a `.global` or `.const` variable that is not `.extern` has an initializer")
                );
            }
            if prefix.ty.class() == Class::Opaque {
                variable.initializer.fields = self.opaque_fields()?;
            } else {
                items = self.initializer(&mut variable.initializer, prefix.ty, &dimensions, 0)?;
            }
        }
        if dimensions.first() == Some(&None) {
            variable.size *= items;
        }
        Ok(variable)
    }

    /// The lengths in `[4][8]`. Only the first may be open.
    fn dimensions(&mut self) -> Result<Vec<Option<u64>>> {
        let mut dimensions = Vec::new();
        while self.eat(b'[')? {
            self.check_nesting(dimensions.len() + 1)?;
            if dimensions.is_empty() && self.eat(b']')? {
                dimensions.push(None);
                continue;
            }
            let length = u64::try_from(self.integer()?);
            dimensions.push(Some(length.map_err(|_| self.error("an array's length cannot be negative"))?));
            self.expect(b']')?;
        }
        Ok(dimensions)
    }

    /// `(results) name (parameters)`, where either list may be missing.
    pub fn signature(&mut self) -> Result<(&'a str, Signature)> {
        let returns = self.parameters()?;
        let name = self.word("a function's name")?;
        Ok((name, Signature { returns, parameters: self.parameters()? }))
    }

    fn parameters(&mut self) -> Result<Vec<Variable>> {
        if !self.eat(b'(')? {
            return Ok(Vec::new());
        }
        let parameters = self.list(b')', |parser| {
            let prefix = parser.prefix()?;
            if !matches!(prefix.space, StateSpace::Param | StateSpace::Reg) {
                return Err(parser.error("a parameter must be in `.param` or `.reg`"));
            }
            let line = parser.line();
            let name = parser.word("a parameter's name")?;
            parser.declarator(prefix, prefix.variable(name.to_owned(), Linkage::Local, line))
        })?;
        if parameters.iter().fold(0u64, |sum, parameter| sum.saturating_add(parameter.size)) > limits::VARIABLE_BYTES {
            return Err(self.place(Error::limit(format!("parameters are limited to {} bytes", limits::VARIABLE_BYTES))));
        }
        Ok(parameters)
    }
}
