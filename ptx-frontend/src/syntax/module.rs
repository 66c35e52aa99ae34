//! The directives at module scope.

use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;

use super::ast::{Alias, BodyText, Directives, Function, Linkage, Module, Statement, Variable};
use super::lexer::Token;
use super::parser::Parser;
use super::variable::state_space;
use super::{Source, StateSpace, limits};
use crate::{Error, Result};

pub(super) fn parse(source: &Arc<Source>) -> Result<Module> {
    let text = source.text();
    if text.len() > limits::TEXT_BYTES {
        let cause = format!("{}: a module is limited to {} MiB of PTX", source.name(), limits::TEXT_BYTES >> 20);
        return Err(Error::limit(cause));
    }
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    // PTX from a fat binary or a C string ends in zeros.
    let mut parser = Parser::new(source, text.trim_end_matches('\0'), start, 1)?;
    let mut module = Module {
        source: Arc::clone(source),
        version: parser.version()?,
        target: 0,
        target_options: Vec::new(),
        address_size: 32,
        files: Default::default(),
        variables: Vec::new(),
        functions: Vec::new(),
        aliases: Vec::new(),
    };
    if parser.token != Token::Dotted("target") {
        return Err(parser.expected("`.target`"));
    }
    while parser.token != Token::End {
        parser.directive(&mut module)?;
    }
    Ok(module)
}

/// The variables of a body that need their place when the module loads. Few bodies have any, and only those are parsed.
fn lasting_variables(function: &Function) -> Vec<Variable> {
    static DIRECTIVES: LazyLock<[Finder; 3]> = LazyLock::new(|| [".global", ".const", ".extern"].map(Finder::new));
    let text = function.body.as_ref().map_or(&[][..], |body| &function.source.text().as_bytes()[body.bytes.clone()]);
    let starts_statement = |found: usize| !text[found - 1].is_ascii_alphanumeric();
    if !DIRECTIVES.iter().any(|directive| directive.find_iter(text).any(starts_statement)) {
        return Vec::new();
    }
    let lasts = |variable: &Variable| {
        matches!(variable.space, StateSpace::Global | StateSpace::Const) || variable.linkage == Linkage::Extern
    };
    // An error in the body shows when the function is used.
    let variables = function.parse_body().unwrap_or_default().into_iter().filter_map(|statement| match statement {
        Statement::Variable(variable) if lasts(&variable) => {
            Some(Variable { name: function.hoisted_name(&variable), ..*variable })
        }
        _ => None,
    });
    variables.collect()
}

impl<'a> Parser<'a> {
    fn version(&mut self) -> Result<(u32, u32)> {
        if !self.accept(Token::Dotted("version"))? {
            return Err(self.expected("`.version`, with which PTX starts"));
        }
        let numbers = |text: &str| {
            let (major, minor) = text.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        };
        let version = if let Token::Number(text) = self.advance()? { numbers(text) } else { None };
        version.ok_or_else(|| self.error("expected a version such as 8.0"))
    }

    fn directive(&mut self, module: &mut Module) -> Result<()> {
        let linkage = self.linkage()?;
        let line = self.line();
        match self.token {
            Token::Dotted("entry" | "func") => {
                let function = self.function(&module.source, linkage)?;
                for variable in lasting_variables(&function) {
                    self.count_initialized(variable.initializer.bytes.len() as u64)?;
                    module.variables.push(variable);
                }
                module.functions.push(function);
            }
            token if state_space(token).is_some() || token == Token::Dotted("align") => {
                let prefix = self.prefix()?;
                if matches!(prefix.space, StateSpace::Reg | StateSpace::Param) {
                    return Err(self.error("registers and parameters must be declared in a function"));
                }
                module.variables.extend(self.variables(prefix, linkage)?);
            }
            _ if linkage != Linkage::Local => return Err(self.expected("a function or a variable")),
            Token::Dotted(word) => {
                self.advance()?;
                match word {
                    "target" => self.target(module)?,
                    "address_size" => module.address_size = self.address_size()?,
                    "file" => module.files.extend([self.file()?]),
                    "alias" => module.aliases.push(self.alias(line)?),
                    "pragma" => _ = self.pragmas()?,
                    "loc" => _ = self.location()?,
                    "section" => self.section()?,
                    _ => return Err(self.error(format!("unknown directive `.{word:.80}`"))),
                }
            }
            _ => return Err(self.expected("a directive")),
        }
        Ok(())
    }

    fn target(&mut self, module: &mut Module) -> Result<()> {
        for option in self.separated(|parser| parser.word("a target"))? {
            let architecture = option.strip_prefix("sm_").or_else(|| option.strip_prefix("compute_"));
            match architecture.and_then(|number| number.trim_end_matches(['a', 'f']).parse().ok()) {
                Some(number) => module.target = number,
                None if ["debug", "texmode_unified", "texmode_independent", "map_f64_to_f32"].contains(&option) => {}
                None => return Err(self.error(format!("unknown target `{option:.80}`"))),
            }
            module.target_options.push(option.to_owned());
        }
        Ok(())
    }

    fn address_size(&mut self) -> Result<u32> {
        match self.count("an address size")? {
            size @ (32 | 64) => Ok(size),
            _ => Err(self.error("the address size must be 32 or 64")),
        }
    }

    /// `.file 1 "name", time, size`, or clang's `.file 1 "folder" "name"`.
    pub fn file(&mut self) -> Result<(u32, String)> {
        let index = self.count("a file number")?;
        let mut path = self.string()?.to_owned();
        if let Token::Text(name) = self.token {
            self.advance()?;
            path = if name.starts_with('/') { name.to_owned() } else { format!("{path}/{name}") };
        }
        while self.eat(b',')? {
            self.count::<u64>("a time or a size")?;
        }
        Ok((index, path))
    }

    fn alias(&mut self, line: u32) -> Result<Alias> {
        let name = self.word("a function's name")?.to_owned();
        self.expect(b',')?;
        let target = self.word("a function's name")?.to_owned();
        self.expect(b';')?;
        Ok(Alias { name, target, line })
    }

    pub fn pragmas(&mut self) -> Result<Vec<&'a str>> {
        self.list(b';', Self::string)
    }

    /// Debug sections mean nothing to a simulation.
    fn section(&mut self) -> Result<()> {
        if !matches!(self.advance()?, Token::Dotted(_) | Token::Word(_)) {
            return Err(self.error("expected a section's name"));
        }
        self.skip_braces().map(|_| ())
    }

    fn function(&mut self, source: &Arc<Source>, linkage: Linkage) -> Result<Function> {
        let line = self.line();
        let is_kernel = self.advance()? == Token::Dotted("entry");
        if self.accept(Token::Dotted("attribute"))? {
            self.attributes()?;
        }
        let (name, signature) = self.signature()?;
        let in_registers = signature.parameters.iter().any(|parameter| parameter.space == StateSpace::Reg);
        if is_kernel && (in_registers || !signature.returns.is_empty()) {
            return Err(Error::invalid("a kernel returns nothing, and takes only `.param` parameters").at(source, line));
        }
        let directives = self.function_directives()?;
        let body = if self.token == Token::Mark(b'{') {
            let (start, line) = (self.offset() - 1, self.line());
            Some(BodyText { bytes: start..self.skip_braces()?, line })
        } else {
            // Old compilers leave out a declaration's `;`.
            if !self.eat(b';')? && !matches!(self.token, Token::Dotted(_)) {
                return Err(self.expected("`{` or `;`"));
            }
            None
        };
        let source = Arc::clone(source);
        Ok(Function { name: name.to_owned(), is_kernel, linkage, signature, directives, line, source, body })
    }

    pub fn function_directives(&mut self) -> Result<Directives> {
        let mut directives = Directives::default();
        while let Token::Dotted(word) = self.token {
            match word {
                "maxntid" => directives.max_threads = Some(self.extent()?),
                "reqntid" => directives.required_threads = Some(self.extent()?),
                "reqnctapercluster" => directives.required_cluster = Some(self.extent()?),
                "minnctapersm" | "maxnctapersm" => directives.min_blocks_per_sm = Some(self.directive_number()?),
                "maxnreg" => directives.max_registers = Some(self.directive_number()?),
                "maxclusterrank" => directives.max_cluster_rank = Some(self.directive_number()?),
                "abi_preserve" | "abi_preserve_control" => _ = self.directive_number()?,
                "explicitcluster" => directives.explicit_cluster = self.accept(self.token)?,
                "blocksareclusters" => directives.blocks_are_clusters = self.accept(self.token)?,
                "noreturn" => directives.no_return = self.accept(self.token)?,
                "pragma" => {
                    self.advance()?;
                    self.pragmas()?;
                }
                _ => break,
            }
        }
        Ok(directives)
    }

    /// The next directive's one number.
    fn directive_number(&mut self) -> Result<u32> {
        self.advance()?;
        self.count("a number")
    }

    /// The next directive's one to three dimensions.
    fn extent(&mut self) -> Result<[u32; 3]> {
        self.advance()?;
        let given: Vec<u32> = self.separated(|parser| parser.count("a size"))?;
        if given.len() > 3 || given.contains(&0) {
            return Err(self.error("expected one to three sizes, none of them 0"));
        }
        Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
    }
}
