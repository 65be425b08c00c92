//! Descriptors: numbered attributes, packed in the opaque bytes that programs may keep on their stack and copy.

use gpu::{Error, Result};

use crate::status::invalid;

#[derive(Clone, Copy, Debug)]
pub struct DescriptorAttribute {
    id: u32,
    bytes: usize,
    default: i64,
}

/// The attributes of one type of descriptor.
#[derive(Debug)]
pub struct Schema {
    pub name: &'static str,
    /// The first four bytes of such a descriptor, by which one that was never made or has been destroyed is known.
    mark: [u8; 4],
    attributes: &'static [DescriptorAttribute],
    /// Those that the header has and we do not.
    left_out: std::ops::Range<u32>,
}

macro_rules! schema {
    (
        $module:ident, $name:literal, $mark:literal, left out $left_out:expr;
        $($attribute:ident = $id:literal: $type:ty = $default:expr;)*
    ) => {
        pub mod $module {
            use super::{DescriptorAttribute, Schema};

            $(pub const $attribute: DescriptorAttribute = DescriptorAttribute { id: $id, bytes: size_of::<$type>(), default: $default };)*

            pub static SCHEMA: Schema =
                Schema { name: $name, mark: *$mark, attributes: &[$($attribute),*], left_out: $left_out };
        }
    };
}

schema! {
    layout, "matrix layout", b"LtLy", left out 9..14;
    TYPE = 0: i32 = 0;
    ORDER = 1: i32 = 0;
    ROWS = 2: u64 = 0;
    COLUMNS = 3: u64 = 0;
    LEADING = 4: i64 = 0;
    BATCH_COUNT = 5: i32 = 1;
    BATCH_STRIDE = 6: i64 = 0;
    PLANE_OFFSET = 7: i64 = 0;
    BATCH_MODE = 8: i32 = 0;
}

schema! {
    operation, "matmul descriptor", b"LtOp", left out 39..42;
    COMPUTE_TYPE = 0: i32 = 0;
    SCALE_TYPE = 1: i32 = 0;
    POINTER_MODE = 2: i32 = 0;
    TRANS_A = 3: i32 = 0;
    TRANS_B = 4: i32 = 0;
    TRANS_C = 5: i32 = 0;
    FILL_MODE = 6: i32 = 2;
    EPILOGUE = 7: i32 = 1;
    BIAS = 8: u64 = 0;
    BIAS_BATCH_STRIDE = 10: i64 = 0;
    AUX = 11: u64 = 0;
    AUX_LEADING = 12: i64 = 0;
    AUX_BATCH_STRIDE = 13: i64 = 0;
    ALPHA_BATCH_STRIDE = 14: i64 = 0;
    SM_COUNT_TARGET = 15: i32 = 0;
    RESERVED = 16: i32 = 0;
    A_SCALE = 17: u64 = 0;
    B_SCALE = 18: u64 = 0;
    C_SCALE = 19: u64 = 0;
    D_SCALE = 20: u64 = 0;
    AMAX_D = 21: u64 = 0;
    AUX_TYPE = 22: i32 = -1;
    AUX_SCALE = 23: u64 = 0;
    AUX_AMAX = 24: u64 = 0;
    FAST_ACCUMULATION = 25: i8 = 0;
    BIAS_TYPE = 26: i32 = -1;
    A_SCALE_MODE = 31: i32 = 0;
    B_SCALE_MODE = 32: i32 = 0;
    C_SCALE_MODE = 33: i32 = 0;
    D_SCALE_MODE = 34: i32 = 0;
    AUX_SCALE_MODE = 35: i32 = 0;
    D_OUT_SCALE = 36: u64 = 0;
    D_OUT_SCALE_MODE = 37: i32 = 0;
    EMULATION = 38: u64 = 0;
}

schema! {
    preference, "preference", b"LtPr", left out 13..16;
    SEARCH_MODE = 0: u32 = 0;
    MAX_WORKSPACE_BYTES = 1: u64 = 0;
    REDUCTION_SCHEMES = 3: u32 = 7;
    ALIGNMENT_A = 5: u32 = 256;
    ALIGNMENT_B = 6: u32 = 256;
    ALIGNMENT_C = 7: u32 = 256;
    ALIGNMENT_D = 8: u32 = 256;
    MAX_WAVES = 9: f32 = 0;
    IMPLEMENTATIONS = 12: u64 = -1;
}

schema! {
    algorithm, "algorithm", b"LtAl", left out 0..0;
    ID = 0: i32 = 0;
    TILE = 1: u32 = 0;
    SPLITS = 2: i32 = 1;
    REDUCTION_SCHEME = 3: u32 = 0;
    SWIZZLING = 4: u32 = 0;
    CUSTOM_OPTION = 5: u32 = 0;
    STAGES = 6: u32 = 0;
    INNER_SHAPE = 7: u16 = 0;
    CLUSTER_SHAPE = 8: u16 = 0;
}

impl Schema {
    /// The bytes that such a descriptor takes.
    pub fn size(&self) -> usize {
        self.mark.len() + self.attributes.iter().map(|attribute| attribute.bytes).sum::<usize>()
    }

    /// Where the attribute with this number is kept.
    pub fn place(&self, id: u32) -> Result<std::ops::Range<usize>> {
        let mut start = self.mark.len();
        for attribute in self.attributes {
            if attribute.id == id {
                return Ok(start..start + attribute.bytes);
            }
            start += attribute.bytes;
        }
        Err(match self.left_out.contains(&id) {
            true => Error::unsupported(format!("attribute {id} of a cuBLASLt {}", self.name)),
            false => invalid(format!("a {} has no attribute {id}", self.name)),
        })
    }
}

/// A copy of a descriptor's bytes.
#[derive(Clone, Debug)]
pub struct LtDescriptor {
    schema: &'static Schema,
    pub bytes: Vec<u8>,
}

impl LtDescriptor {
    /// With these values, and the defaults for the rest.
    pub fn new(schema: &'static Schema, values: &[(DescriptorAttribute, i64)]) -> LtDescriptor {
        let mut bytes = schema.mark.to_vec();
        for attribute in schema.attributes {
            let given = values.iter().find(|(given, _)| given.id == attribute.id);
            bytes.extend(&given.map_or(attribute.default, |(_, value)| *value).to_le_bytes()[..attribute.bytes]);
        }
        LtDescriptor { schema, bytes }
    }

    pub fn from_bytes(schema: &'static Schema, bytes: &[u8]) -> Result<LtDescriptor> {
        if !bytes.starts_with(&schema.mark) {
            return Err(invalid(format!("the {} was never created, or has been destroyed", schema.name)));
        }
        Ok(LtDescriptor { schema, bytes: bytes.to_vec() })
    }

    /// With its sign.
    pub(crate) fn get(&self, attribute: DescriptorAttribute) -> i64 {
        let mut wide = [0; 8];
        let place = self.schema.place(attribute.id).expect("an attribute is read from its own type of descriptor");
        wide[8 - attribute.bytes..].copy_from_slice(&self.bytes[place]);
        i64::from_le_bytes(wide) >> (64 - 8 * attribute.bytes)
    }

    pub(crate) fn number(&self, attribute: DescriptorAttribute) -> i32 {
        self.get(attribute) as i32
    }

    /// None for null.
    pub(crate) fn pointer(&self, attribute: DescriptorAttribute) -> Option<u64> {
        Some(self.get(attribute) as u64).filter(|address| *address != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_fit_the_structs_of_cuda_12_and_keep_signs() {
        assert!([&layout::SCHEMA, &preference::SCHEMA, &algorithm::SCHEMA].iter().all(|schema| schema.size() <= 64));
        assert!(operation::SCHEMA.size() <= 256);
        let descriptor = LtDescriptor::new(&operation::SCHEMA, &[(operation::AUX_BATCH_STRIDE, -8)]);
        assert_eq!(
            [operation::AUX_BATCH_STRIDE, operation::BIAS_TYPE, operation::EPILOGUE].map(|it| descriptor.get(it)),
            [-8, -1, 1]
        );
    }
}
