//! The syntax tree. A module's declarations own their data; a function's body borrows the module's text.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Source, StateSpace, Type};
use crate::{Error, Result};

/// One PTX file.
#[derive(Clone, Debug)]
pub struct Module {
    /// The text.
    pub source: Arc<Source>,
    /// `.version`, as major and minor.
    pub version: (u32, u32),
    /// The number in `.target sm_NN`.
    pub target: u32,
    /// Everything that `.target` lists: `sm_90a`, `debug`, `texmode_independent`.
    pub target_options: Vec<String>,
    /// `.address_size`: 32 or 64.
    pub address_size: u32,
    /// The source files that `.file` numbers.
    pub files: BTreeMap<u32, String>,
    /// Variables at module scope, declarations included, and those of functions' bodies that outlive a call.
    pub variables: Vec<Variable>,
    /// Kernels and device functions, declarations included.
    pub functions: Vec<Function>,
    /// `.alias` directives.
    pub aliases: Vec<Alias>,
}

/// `.alias name, target;`
#[derive(Clone, Debug)]
pub struct Alias {
    /// The declared function that has no body.
    pub name: String,
    /// The function that it stands for.
    pub target: String,
    /// The line of the directive.
    pub line: u32,
}

/// Who can see a name at module scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Only its own module.
    #[default]
    Local,
    /// `.visible`
    Visible,
    /// `.weak`
    Weak,
    /// `.common`
    Common,
    /// `.extern`
    Extern,
}

/// A variable in memory, or a parameter (whose space is `Param` or `Reg`).
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The name.
    pub name: String,
    /// The state space.
    pub space: StateSpace,
    /// Who can see it.
    pub linkage: Linkage,
    /// The type of a scalar element.
    pub ty: Type,
    /// The 2 or 4 of `.v2` or `.v4`, else 1.
    pub vector: u32,
    /// The size in bytes; 0 for an array of open size (`name[]`).
    pub size: u64,
    /// The alignment in bytes, stated or natural: a power of two.
    pub align: u32,
    /// Whether it has `.attribute(.managed)`.
    pub managed: bool,
    /// The initial value, empty if it has none.
    pub initializer: Initializer,
    /// The line of the declaration.
    pub line: u32,
}

/// The initial value of a variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Initializer {
    /// The first bytes; the rest of the variable is zero.
    pub bytes: Vec<u8>,
    /// Addresses to write over those bytes once they are known.
    pub relocations: Vec<Relocation>,
    /// The `field = value` pairs of a `.texref`, `.samplerref` or `.surfref`.
    pub fields: Vec<(String, String)>,
}

/// An address in an initializer: the low `size` bytes of `(address + addend) >> shift`, at `offset`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where in the variable it goes.
    pub offset: u64,
    /// How many bytes are written.
    pub size: u32,
    /// The variable or function whose address it is.
    pub symbol: String,
    /// Whether it is the generic address, not that within the symbol's own space.
    pub generic: bool,
    /// Bytes added to the address.
    pub addend: i64,
    /// Bits dropped from the address, to pick the byte of a mask such as `0xFF00(name)`.
    pub shift: u32,
}

/// A kernel or a device function.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name, as mangled.
    pub name: String,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// Who can see it.
    pub linkage: Linkage,
    /// What it takes and returns.
    pub signature: Signature,
    /// Launch bounds and the like.
    pub directives: Directives,
    /// The line of the declaration.
    pub line: u32,
    /// The text of its module.
    pub source: Arc<Source>,
    pub(super) body: Option<BodyText>,
}

/// Where a body that is not parsed yet stands in the text, braces included.
#[derive(Clone, Debug)]
pub(super) struct BodyText {
    pub bytes: Range<usize>,
    pub line: u32,
}

impl Function {
    /// Whether it has a body.
    pub fn is_defined(&self) -> bool {
        self.body.is_some()
    }

    /// The name that a `.global`, `.const` or `.extern` variable of the body has among the module's variables.
    pub fn hoisted_name(&self, variable: &Variable) -> String {
        match variable.linkage {
            Linkage::Extern => variable.name.clone(),
            _ => format!("{}:{}:{}", self.name, variable.line, variable.name),
        }
    }

    /// Parses the body, anew on each call.
    pub fn parse_body(&self) -> Result<Vec<Statement<'_>>> {
        let Some(text) = &self.body else {
            let cause = format!("function `{}` is declared but not defined", self.name);
            return Err(Error::new(crate::ErrorKind::Link, cause).at(&self.source, self.line));
        };
        super::body::parse(&self.source, text)
    }
}

/// The results and parameters of a function or of a `.callprototype`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    /// The results.
    pub returns: Vec<Variable>,
    /// The parameters.
    pub parameters: Vec<Variable>,
}

impl Signature {
    /// The offset of each parameter in a kernel's argument bytes, and the size of those.
    pub fn parameter_layout(&self) -> (Vec<u64>, u64) {
        let mut end = 0u64;
        let place = |parameter: &Variable| {
            let offset = end.next_multiple_of(parameter.align.into());
            end = offset + parameter.size;
            offset
        };
        (self.parameters.iter().map(place).collect(), end)
    }
}

/// The directives between a function's parameters and its body. Dimensions left out are 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directives {
    /// `.maxntid`
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// `.minnctapersm`, and the old `.maxnctapersm`.
    pub min_blocks_per_sm: Option<u32>,
    /// `.maxnreg`
    pub max_registers: Option<u32>,
    /// `.reqnctapercluster`
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`
    pub max_cluster_rank: Option<u32>,
    /// `.explicitcluster`
    pub explicit_cluster: bool,
    /// `.blocksareclusters`
    pub blocks_are_clusters: bool,
    /// `.noreturn`
    pub no_return: bool,
}

/// One item of a function's body.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement<'a> {
    /// `{`: opens a scope for names and labels. The body's own braces are not listed.
    Open,
    /// `}`: always matches an `Open`.
    Close,
    /// `name:`
    Label {
        /// The label.
        name: &'a str,
        /// Its line.
        line: u32,
    },
    /// One name of a `.reg` declaration.
    Registers(Registers<'a>),
    /// A variable in any other space.
    Variable(Box<Variable>),
    /// `name: .callprototype ...;`
    Prototype {
        /// The label.
        name: &'a str,
        /// What such a function takes and returns.
        signature: Signature,
    },
    /// `name: .branchtargets ...;`
    BranchTargets {
        /// The label.
        name: &'a str,
        /// The labels that `brx.idx` picks from.
        targets: Vec<String>,
    },
    /// `name: .calltargets ...;`
    CallTargets {
        /// The label.
        name: &'a str,
        /// The functions that a call may reach.
        targets: Vec<String>,
    },
    /// A `.loc` with `inlined_at`.
    Inlined {
        /// The place in the function that was inlined.
        location: SourceLocation,
        /// The place of its call, which an earlier `.loc` names.
        call: SourceLocation,
    },
    /// One string of a `.pragma`, without its quotes.
    Pragma(&'a str),
    /// An instruction.
    Instruction(Instruction<'a>),
}

/// `.reg .ty name;` or `.reg .ty name<count>;`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers<'a> {
    /// The name, or the prefix of the numbered names.
    pub name: &'a str,
    /// How many numbered names, from 0, it declares.
    pub count: Option<u32>,
    /// The type of a scalar element.
    pub ty: Type,
    /// The 2 or 4 of `.v2` or `.v4`, else 1.
    pub vector: u32,
    /// The line of the declaration.
    pub line: u32,
}

/// Any instruction, as written: `@!guard opcode.modifier.modifier operand, operand;`
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    /// The guard predicate.
    pub guard: Option<Guard<'a>>,
    /// The first word: `cp` in `cp.async.ca.shared.global`.
    pub opcode: &'a str,
    /// The other words, without dots: `async`, `shared::cta`, `2d`, `f32`.
    pub modifiers: Vec<&'a str>,
    /// The operands.
    pub operands: Vec<Operand<'a>>,
    /// The line in the PTX.
    pub line: u32,
    /// The last `.loc` before it.
    pub location: Option<SourceLocation>,
}

impl Instruction<'_> {
    /// Whether it has a modifier, named without its dot.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The modifiers that are types, in order.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.modifiers.iter().filter_map(|modifier| Type::from_name(modifier))
    }

    /// The opcode with its modifiers.
    pub fn mnemonic(&self) -> String {
        self.modifiers.iter().fold(self.opcode.to_owned(), |text, modifier| text + "." + modifier)
    }
}

/// `@p` or `@!p`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard<'a> {
    /// The predicate register.
    pub predicate: &'a str,
    /// Whether the instruction runs where the predicate is false.
    pub negated: bool,
}

/// A place in the program that the PTX was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The key in [`Module::files`].
    pub file: u32,
    /// The line in that file.
    pub line: u32,
    /// The column in that line.
    pub column: u32,
}

/// An operand, as written.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A register, special register, variable, function or label.
    Name(&'a str),
    /// A name and the word after its dot: `%tid.x`, `v.w`, `%r1.b0`.
    Component(&'a str, &'a str),
    /// A constant expression, `WARP_SZ` included.
    Immediate(Immediate),
    /// `name+bytes`
    Offset(&'a str, i64),
    /// `name[index]`, `name[register+index]`: an element of an array.
    Element {
        /// The array.
        array: &'a str,
        /// The register that holds an index.
        register: Option<&'a str>,
        /// The constant part of the index, in elements.
        index: i64,
    },
    /// `[name+bytes]`, `[name]` or `[bytes]`
    Address(Option<&'a str>, i64),
    /// `[texture, {x, y}]` and the like: two or more items in brackets.
    Coordinates(Vec<Operand<'a>>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a `call`.
    List(Vec<Operand<'a>>),
    /// `d|p`
    Pair(Box<Operand<'a>>, Box<Operand<'a>>),
    /// `!p`
    Not(&'a str),
    /// `-a`, in a `vmad`.
    Minus(Box<Operand<'a>>),
    /// `_`
    Sink,
}

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Immediate {
    /// An integer, in two's complement.
    Integer(i64),
    /// The bits of `0fXXXXXXXX`.
    Single(u32),
    /// A decimal fraction, or `0dXXXXXXXXXXXXXXXX`.
    Double(f64),
}

impl Immediate {
    /// The bits of the constant as an operand of type `ty`.
    pub fn to_bits(self, ty: Type) -> Result<u64> {
        Ok(match (self, ty) {
            (Self::Integer(value), Type::Pred) => (value != 0).into(),
            (Self::Integer(value), Type::F32) => (value as f32).to_bits().into(),
            (Self::Integer(value), Type::F64) => (value as f64).to_bits(),
            (Self::Integer(value), _) => value as u64 & ty.mask(),
            (Self::Single(bits), Type::F32 | Type::B32 | Type::TF32) => bits.into(),
            (Self::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Single(bits), Type::F16) => half::f16::from_f32(f32::from_bits(bits)).to_bits().into(),
            (Self::Single(bits), Type::BF16) => half::bf16::from_f32(f32::from_bits(bits)).to_bits().into(),
            (Self::Double(value), Type::F64 | Type::B64) => value.to_bits(),
            (Self::Double(value), Type::F32 | Type::B32) => (value as f32).to_bits().into(),
            (Self::Double(value), Type::F16) => half::f16::from_f64(value).to_bits().into(),
            (Self::Double(value), Type::BF16) => half::bf16::from_f64(value).to_bits().into(),
            _ => return Err(Error::invalid(format!("a floating-point constant cannot have type {ty}"))),
        })
    }
}
