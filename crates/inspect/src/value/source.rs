//! Where the bytes of a value come from while it is printed.

use crate::thread::load;
use crate::types::{BitField, CType, TypeKind};
use crate::{InspectedThread, ReadResult};

#[derive(Clone, Copy)]
pub struct ValueSource<'a> {
    bytes: ValueBytes<'a>,
    /// Without one, references cannot be followed.
    pub thread: Option<&'a dyn InspectedThread>,
}

#[derive(Clone, Copy)]
enum ValueBytes<'a> {
    Memory(&'a dyn InspectedThread),
    /// An address is an index in these.
    Given(&'a [u8]),
    Unwritten,
}

impl<'a> ValueSource<'a> {
    pub fn of_thread(thread: &'a dyn InspectedThread) -> Self {
        ValueSource { bytes: ValueBytes::Memory(thread), thread: Some(thread) }
    }

    pub fn of_register(bytes: Option<&'a [u8; 16]>, thread: &'a dyn InspectedThread) -> Self {
        ValueSource {
            bytes: bytes.map_or(ValueBytes::Unwritten, |bytes| ValueBytes::Given(bytes)),
            thread: Some(thread),
        }
    }

    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        ValueSource { bytes: ValueBytes::Given(bytes), thread: None }
    }

    /// The bits of a number, or the generic address in a pointer.
    pub fn scalar(self, ty: &CType, address: u64, field: Option<BitField>) -> Result<u128, ReadResult> {
        let count =
            field.map(BitField::bytes).or(ty.size()).filter(|&count| count <= 16).ok_or(ReadResult::Unreadable)?;
        let bits = match self.bytes {
            ValueBytes::Memory(thread) => load(thread, address, count)?,
            ValueBytes::Given(bytes) => {
                let own = bytes.get(address as usize..).and_then(|rest| rest.get(..count as usize));
                own.ok_or(ReadResult::Unreadable)?.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
            }
            ValueBytes::Unwritten => return Err(ReadResult::Unwritten),
        };
        Ok(match (ty.kind(), self.thread) {
            (TypeKind::Pointer { space: Some(space), .. }, Some(thread)) => thread.generic(*space, bits as u64).into(),
            _ => field.map_or(bits, |field| field.extract(bits)),
        })
    }
}
