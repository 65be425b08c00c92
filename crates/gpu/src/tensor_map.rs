//! Tensor maps, as the driver encodes them. The device keeps nothing of a map: its bytes say it all.

use ir::BulkElement;
pub use ir::tensor_map::{MAX_RANK, TensorMap, Window};

pub use crate::wording::bulk::oversized;
use crate::{Call, Code, Error, Result};

pub type EncodedMap = [u8; TensorMap::BYTES];

const RULES: &str = "docs/reference/hopper.md lists what a tensor map must be like";

/// The driver's types, which it numbers otherwise than PTX does.
const ELEMENTS: [BulkElement; 13] = {
    use BulkElement::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz]
};
/// The numbers that Blackwell adds to the types, and to the swizzles.
const LATER_CHOICES: usize = 3;

fn broken(rule: String) -> Error {
    Error::invalid(rule).help(RULES)
}

impl Call<'_> {
    pub fn tensor_element(&self, number: u32) -> Result<BulkElement> {
        self.tensor_choice(&ELEMENTS, number, "CUtensorMapDataType")
    }

    pub fn tensor_swizzle(&self, number: u32) -> Result<Option<u32>> {
        self.tensor_choice(&TensorMap::SWIZZLES, number, "CUtensorMapSwizzle")
    }

    fn tensor_choice<T: Copy>(&self, choices: &[T], number: u32, enumeration: &str) -> Result<T> {
        match choices.get(number as usize) {
            Some(&choice) => Ok(choice),
            None if number as usize >= choices.len() + LATER_CHOICES => {
                Err(broken(format!("{number} is no `{enumeration}`")))
            }
            None if self.model().compute_capability.0 >= 10 => {
                Err(Error::unsupported(format!("`{enumeration}` {number}")))
            }
            None => Err(broken(format!("`{enumeration}` {number} needs compute capability 10.0"))),
        }
    }

    pub fn encode_tensor_map(&self, map: &TensorMap) -> Result<EncodedMap> {
        self.require_tensor_maps()?;
        map.check().map_err(broken)?;
        Ok(map.to_bytes())
    }

    /// Like the driver, it does not ask whether the bytes are a map. If they are none, they stay none.
    pub fn replace_tensor_address(&self, map: &mut EncodedMap, address: u64) -> Result<()> {
        self.require_tensor_maps()?;
        crate::require(address != 0, "`globalAddress` is null")?;
        TensorMap::check_address(address, ir::CHUNK.into()).map_err(broken)?;
        if TensorMap::from_bytes(map).is_some() {
            TensorMap::replace_address(map, address);
        }
        Ok(())
    }

    fn require_tensor_maps(&self) -> Result<()> {
        if self.model().compute_capability.0 >= 9 {
            return Ok(());
        }
        Err(Code::NotSupported.because("tensor maps need compute capability 9.0").help("run with `--gpu h100`"))
    }
}

/// The bytes by which a map's tensor reaches past the end of the allocation that it starts in.
pub fn overhang(map: &TensorMap, allocation: &crate::Allocation) -> Option<u64> {
    let end = map.address.saturating_add(map.extent().unwrap_or(u64::MAX));
    end.checked_sub(allocation.range().end).filter(|&bytes| bytes > 0)
}
