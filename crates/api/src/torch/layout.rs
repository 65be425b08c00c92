//! Tensors and names as the hook writes them down: as plain numbers, since there are several in each operator.

use std::ffi::c_char;

use gpu::{Result, Tensor};

use crate::abi::In;
use crate::startup::guard;

/// The name of an operator, an argument or a type. They are few, and findings keep them.
pub type InternedName = In<&'static str>;

/// Makes an [`InternedName`] that lasts for ever, so the hook asks once for each.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_name(text: In<c_char>) -> Option<&'static &'static str> {
    guard(|| Some(&*Box::leak(Box::new(&*text.text().ok()?.leak())))).flatten()
}

/// A layout is the address, the [`InternedName`] of the type, an element's size, the rank, the shape and the strides.
/// Gives what follows it too.
pub fn read_tensor(layout: In<u64>) -> Result<(Tensor, In<u64>)> {
    let address = layout.get()?;
    let data_type = layout.cast::<InternedName>().get_at(1)?.get()?;
    let [element_bytes, rank] = layout.skip(2).cast::<[u64; 2]>().get()?;
    let rank = rank as usize;
    let list = |start: usize| (start..start + rank).map(|at| layout.get_at(at)).collect::<Result<_>>();
    let tensor = Tensor { address, element_bytes, data_type, shape: list(4)?, strides: list(4 + rank)? };
    Ok((tensor, layout.skip(4 + 2 * rank)))
}
