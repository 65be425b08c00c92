//! Which code an entry covers, and where a variable is kept in it.

use gimli::{LittleEndian, Operation, RawLocListEntry, RawRngListEntry};

use super::entry::{DwarfValue, little_endian};
use super::sections::{DwarfSlice, ENCODING};
use super::{DwarfEntry, Tree};

/// Lists of locations and of ranges are read this far, so that many entries which share one cannot cost its square.
const LONGEST_LIST: usize = 1024;

/// Seven bits of each make a register's name, in a `u128`.
const LONGEST_REGISTER: usize = 18;

/// The code from one label up to another.
pub type LabelRange<'a> = (&'a str, &'a str);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DwarfLocation<'a> {
    /// None for all of the variable's scope.
    pub range: Option<LabelRange<'a>>,
    pub storage: DwarfStorage<'a>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DwarfStorage<'a> {
    Register(String),
    /// The register holds only a piece of the variable, or what it can be computed from.
    PartlyIn(String),
    /// Inside a PTX variable or parameter.
    Memory {
        symbol: &'a str,
        offset: u64,
    },
    /// Nowhere, but these are its bits.
    Constant(u64),
    Unknown,
}

impl<'a> Tree<'a> {
    /// The code of a function, a lexical block or an inlined call.
    pub fn ranges(&self, entry: &DwarfEntry<'a>) -> Vec<LabelRange<'a>> {
        let lists = gimli::RangeLists::new(
            gimli::DebugRanges::new(&self.sections.ranges, LittleEndian),
            gimli::DebugRngLists::new(&[], LittleEndian),
        );
        let mut list = entry.ranges.and_then(|it| lists.raw_ranges(gimli::RangeListsOffset(it), ENCODING).ok());
        let listed = std::iter::from_fn(|| match list.as_mut()?.next() {
            Ok(Some(RawRngListEntry::AddressOrOffsetPair { begin, end })) => self.label_range(begin, end),
            _ => None,
        });
        entry.low.zip(entry.high).into_iter().chain(listed.take(LONGEST_LIST)).collect()
    }

    /// Empty for a variable that has been optimised away.
    pub fn locations(&self, variable: &DwarfEntry<'a>) -> Vec<DwarfLocation<'a>> {
        let storage = match (variable.location, variable.constant) {
            (Some(DwarfValue::Number(offset)), _) => return self.location_list(offset as usize).unwrap_or_default(),
            (Some(DwarfValue::Block(expression)), _) => self.storage(expression).unwrap_or(DwarfStorage::Unknown),
            (_, Some(bits)) => DwarfStorage::Constant(bits),
            _ => return Vec::new(),
        };
        vec![DwarfLocation { range: None, storage }]
    }

    fn location_list(&self, offset: usize) -> Option<Vec<DwarfLocation<'a>>> {
        let lists = gimli::LocationLists::new(
            gimli::DebugLoc::new(&self.sections.locations, LittleEndian),
            gimli::DebugLocLists::new(&[], LittleEndian),
        );
        let mut list = lists.raw_locations(gimli::LocationListsOffset(offset), ENCODING).ok()?;
        let locations = std::iter::from_fn(|| {
            let Ok(Some(RawLocListEntry::AddressOrOffsetPair { begin, end, data })) = list.next() else { return None };
            let storage = self.storage(data.0).unwrap_or(DwarfStorage::Unknown);
            Some(DwarfLocation { range: Some(self.label_range(begin, end)?), storage })
        });
        Some(locations.take(LONGEST_LIST).collect())
    }

    fn label_range(&self, begin: u64, end: u64) -> Option<LabelRange<'a>> {
        self.sections.label_at(begin).zip(self.sections.label_at(end))
    }

    /// Reads the kinds of expression that nvcc writes: a register, a symbol and an offset, or a constant.
    fn storage(&self, expression: DwarfSlice<'a>) -> Option<DwarfStorage<'a>> {
        if let Some(operand) = expression.strip_prefix(&[gimli::DW_OP_regx.0]) {
            return register(operand);
        }
        let mut operations = gimli::Expression(expression).operations(ENCODING);
        let constant = match operations.next().ok()?? {
            Operation::Address { address } => {
                let (symbol, mut offset) = self.sections.name_at(address)?;
                while let Some(operation) = operations.next().ok()? {
                    let Operation::PlusConstant { value } = operation else { return None };
                    offset = offset.checked_add(value)?;
                }
                return Some(DwarfStorage::Memory { symbol, offset });
            }
            Operation::UnsignedConstant { value } => value,
            Operation::SignedConstant { value } => value as u64,
            Operation::ImplicitValue { data } => little_endian(data)?,
            _ => return None,
        };
        // Before version 4 a compiler may leave out the operation that calls the number a value.
        let is_plain = operations.all(|operation| operation == Ok(Operation::StackValue));
        is_plain.then_some(DwarfStorage::Constant(constant))
    }
}

/// nvcc spells a register's whole name in the LEB128 operand, which `gimli` would refuse as too large a number.
fn register(operand: &[u8]) -> Option<DwarfStorage<'static>> {
    let length = operand.iter().take(LONGEST_REGISTER).position(|&byte| byte < 0x80)? + 1;
    let number = operand[..length].iter().rfold(0u128, |number, &byte| number << 7 | u128::from(byte & 0x7f));
    let name = number.to_be_bytes().into_iter().skip_while(|&byte| byte == 0).map(char::from).collect();
    let is_whole = operand[length..].iter().all(|&byte| byte == gimli::DW_OP_stack_value.0);
    Some(if is_whole { DwarfStorage::Register(name) } else { DwarfStorage::PartlyIn(name) })
}
