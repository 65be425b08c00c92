//! Texture and surface instructions, which the device carries out.

/// One instruction on a texture or surface object. The first operand is the object's handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureOp {}
