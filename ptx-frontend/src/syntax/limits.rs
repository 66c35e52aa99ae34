//! The limits past which PTX is refused. All are far above what compilers emit.

/// The most bytes of text in a module.
pub const TEXT_BYTES: usize = 512 << 20;
/// The deepest nesting of scopes, of brackets, of array dimensions or of a constant expression.
pub const NESTING: usize = 100;
/// The most bytes that a module's initializers, or a function's, fill.
pub const INITIALIZER_BYTES: u64 = 512 << 20;
/// The most bytes in a variable.
pub const VARIABLE_BYTES: u64 = 1 << 40;
/// The largest alignment of a variable.
pub const ALIGNMENT: u32 = 1 << 24;
/// The most bytes of names that `name<count>` stands for in a module, or in a function. Registers do not count.
pub const NUMBERED_NAME_BYTES: u64 = 1 << 18;
