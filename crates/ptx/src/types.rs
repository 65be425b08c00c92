//! PTX's types, state spaces and constants.

/// How the bits of a [`Type`] are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeClass {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    /// A texture, sampler or surface reference.
    Opaque,
}

macro_rules! types {
    ($($variant:ident $name:literal $bytes:literal $class:ident,)*) => {
        /// The type of a variable, or the type that an instruction names.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Type { $($variant,)* }

        impl Type {
            /// The type spelled `.name`.
            pub fn from_name(name: &str) -> Option<Type> {
                match name { $($name => Some(Type::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Type::$variant => $name,)* }
            }

            /// The size in bytes. A predicate counts as one.
            pub fn bytes(self) -> u32 {
                match self { $(Type::$variant => $bytes,)* }
            }

            pub fn class(self) -> TypeClass {
                match self { $(Type::$variant => TypeClass::$class,)* }
            }
        }
    };
}

types! {
    Pred "pred" 1 Predicate,
    B8 "b8" 1 Bits,
    B16 "b16" 2 Bits,
    B32 "b32" 4 Bits,
    B64 "b64" 8 Bits,
    B128 "b128" 16 Bits,
    U8 "u8" 1 Unsigned,
    U16 "u16" 2 Unsigned,
    U32 "u32" 4 Unsigned,
    U64 "u64" 8 Unsigned,
    U8x4 "u8x4" 4 Unsigned,
    U16x2 "u16x2" 4 Unsigned,
    S8 "s8" 1 Signed,
    S16 "s16" 2 Signed,
    S32 "s32" 4 Signed,
    S64 "s64" 8 Signed,
    S8x4 "s8x4" 4 Signed,
    S16x2 "s16x2" 4 Signed,
    F16 "f16" 2 Float,
    F16x2 "f16x2" 4 Float,
    Bf16 "bf16" 2 Float,
    Bf16x2 "bf16x2" 4 Float,
    Tf32 "tf32" 4 Float,
    F32 "f32" 4 Float,
    F32x2 "f32x2" 8 Float,
    F64 "f64" 8 Float,
    E4m3x2 "e4m3x2" 2 Float,
    E5m2x2 "e5m2x2" 2 Float,
    Texref "texref" 8 Opaque,
    Samplerref "samplerref" 8 Opaque,
    Surfref "surfref" 8 Opaque,
}

impl Type {
    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    pub fn is_signed(self) -> bool {
        self.class() == TypeClass::Signed
    }

    pub fn is_float(self) -> bool {
        self.class() == TypeClass::Float
    }
}

/// Where a variable lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StateSpace {
    Reg,
    Param,
    Local,
    Shared,
    Const,
    Global,
}

impl StateSpace {
    /// The space spelled `.name`.
    pub fn from_name(name: &str) -> Option<StateSpace> {
        Some(match name {
            "reg" => StateSpace::Reg,
            "param" => StateSpace::Param,
            "local" => StateSpace::Local,
            "shared" => StateSpace::Shared,
            "const" => StateSpace::Const,
            "global" | "tex" => StateSpace::Global,
            _ => return None,
        })
    }
}

/// A literal, or the value of a constant expression.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// The exact bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

impl Constant {
    /// The two's complement bits of an integer; `None` for a float.
    pub fn integer(self) -> Option<u64> {
        match self {
            Constant::Signed(value) => Some(value as u64),
            Constant::Unsigned(value) => Some(value),
            Constant::Single(_) | Constant::Double(_) => None,
        }
    }

    /// The bits that stand for this constant where a `ty` is wanted; `None` if it cannot be one.
    pub fn bits_as(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (_, Type::Pred) => self.integer().map(|value| u64::from(value != 0)),
            (Constant::Single(bits), Type::F64) => Some(f64::from(f32::from_bits(bits)).to_bits()),
            (Constant::Single(bits), _) if ty.bytes() == 4 => Some(bits.into()),
            (Constant::Double(value), Type::F32 | Type::B32) => Some((value as f32).to_bits().into()),
            (Constant::Double(value), _) if ty.bytes() == 8 => Some(value.to_bits()),
            (Constant::Signed(value), Type::F32) => Some((value as f32).to_bits().into()),
            (Constant::Signed(value), Type::F64) => Some((value as f64).to_bits()),
            _ => self.integer().map(|value| value & (u64::MAX >> (64 - ty.bits().min(64)))),
        }
    }
}
