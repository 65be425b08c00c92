//! What the parsers refuse to exceed. Each limit is far above what real programs need: Thrust's sort under `-G` is
//! 14 MB of text and nests its scopes three deep.

/// The longest PTX text, in bytes, after any decompression.
pub const TEXT_BYTES: usize = 1 << 30;

/// The deepest nesting of scopes, operands, expressions, initialisers and debug entries.
pub const NESTING: usize = 128;

/// The most bytes that all the initialisers of one module may spell out or skip over.
pub const INITIALIZER_BYTES: u64 = 1 << 29;

/// The largest variable, in bytes.
pub const VARIABLE_BYTES: u64 = 1 << 40;
