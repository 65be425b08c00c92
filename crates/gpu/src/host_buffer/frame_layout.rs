//! Where a host function keeps its variables, by its DWARF.

use std::ops::Range;
use std::path::PathBuf;

use gimli::{AttributeValue, DwAt, EndianSlice, NativeEndian, Operation, UnitOffset, UnitSectionOffset, X86_64};
use rustc_hash::FxHashMap;

type HostDwarfSlice<'a> = EndianSlice<'a, NativeEndian>;
type DwarfUnit<'a, 'b> = gimli::UnitRef<'b, HostDwarfSlice<'a>>;
type HostDwarfEntry<'a> = gimli::DebuggingInformationEntry<HostDwarfSlice<'a>>;

/// Only damaged information nests types more deeply.
const DEEPEST_TYPE: u32 = 64;

/// Addresses of instructions.
#[derive(Clone, Default)]
pub struct CodeRanges(Vec<Range<u64>>);

impl CodeRanges {
    pub fn contains(&self, instruction: u64) -> bool {
        self.0.iter().any(|range| range.contains(&instruction))
    }

    /// The linker moves the code that it discards to address 0.
    fn of(ranges: gimli::Result<gimli::RangeIter<HostDwarfSlice<'_>>>) -> CodeRanges {
        let Ok(mut ranges) = ranges else { return CodeRanges::default() };
        let all = std::iter::from_fn(|| ranges.next().ok().flatten());
        CodeRanges(all.filter(|range| range.begin != 0).map(|range| range.begin..range.end).collect())
    }
}

pub struct FrameLayout {
    pub code: CodeRanges,
    /// Those that have one place and a constant size.
    pub variables: Vec<StackVariable>,
    /// The optimiser merges like calls of several scopes into one instruction.
    pub has_exact_scopes: bool,
    /// Whether a variable may share its place with a temporary, of which debug information tells nothing.
    pub shares_places: bool,
}

pub struct StackVariable {
    pub name: Option<String>,
    pub base: FrameBase,
    pub offset: i64,
    pub size: u64,
    /// The bytes after a struct's last member.
    pub tail_padding: u64,
    pub scope: CodeRanges,
    pub is_parameter: bool,
    /// A file and a line.
    pub declared_at: Option<(PathBuf, u32)>,
}

/// The stack pointer is none of these: compilers leave the arguments that they push out of its offsets.
#[derive(Clone, Copy)]
pub enum FrameBase {
    /// The caller's stack pointer, which DWARF calls the canonical frame address.
    FrameEnd,
    FramePointer,
}

/// The functions of each unit that has been asked about.
#[derive(Default)]
pub struct Functions(FxHashMap<UnitSectionOffset, Vec<(CodeRanges, UnitOffset)>>);

impl Functions {
    pub fn layout_at(&mut self, dwarf: &gimli::Dwarf<HostDwarfSlice<'_>>, instruction: u64) -> Option<FrameLayout> {
        let mut headers = dwarf.units();
        let mut units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
        let unit = units.find(|unit| CodeRanges::of(dwarf.unit_ranges(unit)).contains(instruction))?;
        let unit = unit.unit_ref(dwarf);
        let functions = self.0.entry(unit.header.offset()).or_insert_with(|| functions_of(unit));
        let (code, offset) = functions.iter().find(|(code, _)| code.contains(instruction))?;

        let producer = text(unit, &unit.entry(unit.header.root_offset()).ok()?, gimli::DW_AT_producer)?;
        let has_flag = |start: &str| producer.split(' ').any(|flag| flag.starts_with(start) && flag != "-O0");
        // Only GCC lists its flags. It packs frames when it optimises them, and when it protects them.
        let is_unoptimised =
            producer.starts_with("GNU C") && has_flag("-g") && !has_flag("-O") && !describes_calls(unit, *offset)?;
        Some(FrameLayout {
            code: code.clone(),
            variables: variables_of(unit, *offset, code)?,
            has_exact_scopes: is_unoptimised,
            shares_places: (!is_unoptimised || has_flag("-fstack-protector")) && !has_flag("-fstack-reuse=none"),
        })
    }
}

fn functions_of(unit: DwarfUnit<'_, '_>) -> Vec<(CodeRanges, UnitOffset)> {
    let mut functions = Vec::new();
    let mut entries = unit.entries();
    while let Ok(Some(entry)) = entries.next_dfs() {
        if entry.tag() == gimli::DW_TAG_subprogram && entry.has_attr(gimli::DW_AT_frame_base) {
            functions.push((CodeRanges::of(unit.die_ranges(entry)), entry.offset()));
        }
    }
    functions
}

/// GCC does so only where it optimises. A pragma or an attribute can ask for that, and leaves no flag.
fn describes_calls(unit: DwarfUnit<'_, '_>, function: UnitOffset) -> Option<bool> {
    let mut entries = unit.entries_at_offset(function).ok()?;
    entries.next_dfs().ok()?;
    while let Some(entry) = entries.next_dfs().ok()?.filter(|entry| entry.depth() > 0) {
        if matches!(entry.tag(), gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site) {
            return Some(true);
        }
    }
    Some(false)
}

fn variables_of(unit: DwarfUnit<'_, '_>, function: UnitOffset, code: &CodeRanges) -> Option<Vec<StackVariable>> {
    let mut entries = unit.entries_at_offset(function).ok()?;
    let frame_base = match only_operation(unit, entries.next_dfs().ok()??, gimli::DW_AT_frame_base) {
        Some(Operation::CallFrameCFA) => Some(FrameBase::FrameEnd),
        Some(Operation::Register { register: X86_64::RBP }) => Some(FrameBase::FramePointer),
        _ => None,
    };
    let mut variables = Vec::new();
    // For each entry around the present one: its code, if it is a scope of this very function.
    let mut scopes = vec![Some(code.clone())];
    while let Some(entry) = entries.next_dfs().ok()?.filter(|entry| entry.depth() > 0) {
        scopes.truncate(entry.depth() as usize);
        let around = scopes.last()?.as_ref();
        let scope = match entry.tag() {
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                variables.extend(around.and_then(|scope| variable(unit, entry, frame_base, scope)));
                None
            }
            gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => around.map(|around| {
                let own = CodeRanges::of(unit.die_ranges(entry));
                if own.0.is_empty() { around.clone() } else { own }
            }),
            _ => None,
        };
        scopes.push(scope);
    }
    Some(variables)
}

fn variable<'a>(
    unit: DwarfUnit<'a, '_>,
    entry: &HostDwarfEntry<'a>,
    frame_base: Option<FrameBase>,
    scope: &CodeRanges,
) -> Option<StackVariable> {
    let (base, offset) = match only_operation(unit, entry, gimli::DW_AT_location)? {
        Operation::FrameOffset { offset } => (frame_base?, offset),
        Operation::RegisterOffset { register: X86_64::RBP, offset, .. } => (FrameBase::FramePointer, offset),
        _ => return None,
    };
    let origin = referent(unit, entry, gimli::DW_AT_abstract_origin);
    let declaration = origin.as_ref().unwrap_or(entry);
    let its_type = referent(unit, entry, gimli::DW_AT_type).or_else(|| referent(unit, declaration, gimli::DW_AT_type));
    let size = size_of_type(unit, its_type.as_ref()?, DEEPEST_TYPE)?;
    Some(StackVariable {
        name: text(unit, declaration, gimli::DW_AT_name),
        base,
        offset,
        size,
        tail_padding: end_of_members(unit, &its_type?, DEEPEST_TYPE).map_or(0, |end| size.saturating_sub(end)),
        scope: scope.clone(),
        is_parameter: entry.tag() == gimli::DW_TAG_formal_parameter,
        declared_at: declared_at(unit, declaration),
    })
}

fn size_of_type<'a>(unit: DwarfUnit<'a, '_>, entry: &HostDwarfEntry<'a>, depth_left: u32) -> Option<u64> {
    if let Some(size) = entry.attr(gimli::DW_AT_byte_size) {
        return size.udata_value();
    }
    let inner = || size_of_type(unit, &referent(unit, entry, gimli::DW_AT_type)?, depth_left.checked_sub(1)?);
    match entry.tag() {
        gimli::DW_TAG_array_type => element_count(unit, entry)?.checked_mul(inner()?),
        gimli::DW_TAG_pointer_type => Some(unit.header.address_size().into()),
        gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => inner(),
        _ => None,
    }
}

/// A type's size, less its tail padding. None if it has bit fields or virtual bases.
fn end_of_members<'a>(unit: DwarfUnit<'a, '_>, entry: &HostDwarfEntry<'a>, depth_left: u32) -> Option<u64> {
    let inner = |of: &HostDwarfEntry<'a>| {
        end_of_members(unit, &referent(unit, of, gimli::DW_AT_type)?, depth_left.checked_sub(1)?)
    };
    match entry.tag() {
        gimli::DW_TAG_typedef => return inner(entry),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type if entry.has_children() => {}
        _ => return size_of_type(unit, entry, depth_left),
    }
    let mut entries = unit.entries_at_offset(entry.offset()).ok()?;
    entries.next_dfs().ok()?;
    let mut end = None;
    while let Some(part) = entries.next_dfs().ok()?.filter(|entry| entry.depth() > 0) {
        let has_bytes = matches!(part.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
        if has_bytes && part.depth() == 1 && !part.has_attr(gimli::DW_AT_declaration) {
            end = end.max(part.attr(gimli::DW_AT_data_member_location)?.udata_value()?.checked_add(inner(part)?));
        }
    }
    end
}

fn element_count<'a>(unit: DwarfUnit<'a, '_>, array: &HostDwarfEntry<'a>) -> Option<u64> {
    let mut entries = unit.entries_at_offset(array.offset()).ok()?;
    entries.next_dfs().ok()?;
    let mut count = 1u64;
    while let Some(side) = entries.next_dfs().ok()?.filter(|entry| entry.depth() > 0) {
        let number = |name| side.attr(name)?.udata_value();
        let length = number(gimli::DW_AT_count).or_else(|| number(gimli::DW_AT_upper_bound)?.checked_add(1))?;
        count = count.checked_mul(length)?;
    }
    Some(count)
}

fn declared_at<'a>(unit: DwarfUnit<'a, '_>, entry: &HostDwarfEntry<'a>) -> Option<(PathBuf, u32)> {
    let AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_decl_file)? else { return None };
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let names = [file.directory(header), Some(file.path_name())].map(|name| unit.attr_string(name?).ok());
    let parts = std::iter::once(unit.comp_dir).chain(names).flatten();
    let line = entry.attr(gimli::DW_AT_decl_line)?.udata_value()?;
    Some((parts.map(|part| part.to_string_lossy().into_owned()).collect(), line as u32))
}

fn only_operation<'a>(
    unit: DwarfUnit<'a, '_>,
    entry: &HostDwarfEntry<'a>,
    name: DwAt,
) -> Option<Operation<HostDwarfSlice<'a>>> {
    let mut operations = entry.attr(name)?.exprloc_value()?.operations(unit.encoding());
    let first = operations.next().ok()?;
    first.filter(|_| matches!(operations.next(), Ok(None)))
}

fn referent<'a>(unit: DwarfUnit<'a, '_>, entry: &HostDwarfEntry<'a>, name: DwAt) -> Option<HostDwarfEntry<'a>> {
    let AttributeValue::UnitRef(offset) = entry.attr_value(name)? else { return None };
    unit.entry(offset).ok()
}

fn text<'a>(unit: DwarfUnit<'a, '_>, entry: &HostDwarfEntry<'a>, name: DwAt) -> Option<String> {
    Some(unit.attr_string(entry.attr_value(name)?).ok()?.to_string_lossy().into_owned())
}
