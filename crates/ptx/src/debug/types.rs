//! The source's types, as far as it takes to spell the way from a variable to one of its bytes.

use gimli::constants as dw;
use rustc_hash::FxHashMap;

use super::dwarf::{DwarfEntry, Tree};
use super::{SourceVariable, VariableHome, functions};
use crate::limits;

/// A type of the source, by the offset of its entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(pub(super) usize);

#[derive(Debug, Default)]
pub struct DebugTypes {
    /// Numbers, enumerations and unions have nothing inside to name, and are absent.
    shapes: FxHashMap<TypeId, TypeShape>,
    /// The variables that have a symbol of their own, by that symbol.
    pub(super) statics: FxHashMap<String, SourceVariable>,
}

#[derive(Debug)]
enum TypeShape {
    /// A typedef or a qualifier.
    Alias(TypeId),
    Pointer {
        to: TypeId,
        stride: i64,
    },
    /// The bytes from one index to the next, for each dimension.
    Array {
        of: TypeId,
        strides: Vec<i64>,
    },
    Structure(Vec<Member>),
}

#[derive(Debug)]
struct Member {
    /// None for a base class.
    name: Option<String>,
    start: i64,
    size: i64,
    ty: TypeId,
}

/// An offset as the code adds it up. That tells `tile[3][17]` from `tile[4][0]`, which is the same byte.
#[derive(Clone, Debug, Default)]
pub struct Offset {
    pub constant: i64,
    /// Each is an index times its stride: the stride, and the product.
    pub terms: Vec<(i64, i64)>,
}

impl Offset {
    pub fn plain(constant: i64) -> Offset {
        Offset { constant, terms: Vec::new() }
    }

    /// Takes out the index of a dimension.
    fn index(&mut self, stride: i64) -> i64 {
        let is_whole = |&mut (own, _): &mut (i64, i64)| own % stride == 0;
        let index = self.terms.extract_if(.., is_whole).fold(0i64, |sum, (_, bytes)| sum.wrapping_add(bytes / stride));
        let whole = self.constant.div_euclid(stride);
        self.constant = self.constant.rem_euclid(stride);
        index.wrapping_add(whole)
    }
}

/// Such as `[3].x`, and the type that it leads to.
pub struct ElementPath {
    pub text: String,
    pub ty: TypeId,
}

impl DebugTypes {
    pub(super) fn collect(tree: &Tree<'_>) -> DebugTypes {
        let mut types = DebugTypes::default();
        for entry in &tree.entries {
            types.shapes.extend(shape(tree, entry).map(|shape| (TypeId(entry.offset), shape)));
            if entry.tag == dw::DW_TAG_variable
                && let Some(variable) = functions::variable(tree, entry)
                && let VariableHome::Memory { symbol, offset: 0 } = &variable.home
            {
                types.statics.insert(symbol.clone(), variable);
            }
        }
        types
    }

    fn shape(&self, ty: TypeId) -> Option<&TypeShape> {
        let unalias =
            |shape: &&TypeShape| if let TypeShape::Alias(other) = shape { self.shapes.get(other) } else { None };
        std::iter::successors(self.shapes.get(&ty), unalias).take(limits::NESTING).last()
    }

    /// The size of what a pointer points to. None for any other type.
    pub(super) fn stride(&self, pointer: TypeId) -> Option<i64> {
        if let TypeShape::Pointer { stride, .. } = self.shape(pointer)? { Some(*stride) } else { None }
    }

    /// The way to an access of `bytes` at this offset from where a pointer points.
    pub(super) fn through(&self, pointer: TypeId, mut offset: Offset, bytes: i64) -> Option<ElementPath> {
        let &TypeShape::Pointer { to, stride } = self.shape(pointer)? else { return None };
        let index = offset.index(stride);
        let rest = self.inside(to, offset, bytes)?;
        Some(ElementPath { text: format!("[{index}]{}", rest.text), ..rest })
    }

    /// The same from the start of an object. None unless the access starts where some element or member does.
    pub(super) fn inside(&self, mut ty: TypeId, mut offset: Offset, bytes: i64) -> Option<ElementPath> {
        let mut text = String::new();
        for _ in 0..limits::NESTING {
            match self.shape(ty) {
                Some(TypeShape::Array { of, strides }) => {
                    text.extend(strides.iter().map(|&stride| format!("[{}]", offset.index(stride))));
                    ty = *of;
                }
                Some(TypeShape::Structure(members)) => {
                    let holds =
                        |it: &&Member| it.start <= offset.constant && offset.constant - it.start <= it.size - bytes;
                    let is_overrun = |last: &&Member| {
                        offset.constant.saturating_sub(last.start) >= last.size
                            && matches!(self.shape(last.ty), Some(TypeShape::Array { .. }))
                    };
                    let Some(member) = members.iter().rfind(holds).or(members.last().filter(is_overrun)) else { break };
                    text.extend(member.name.iter().flat_map(|name| [".", name]));
                    offset.constant -= member.start;
                    ty = member.ty;
                }
                _ => break,
            }
        }
        (offset.constant == 0 && offset.terms.iter().all(|&(_, bytes)| bytes == 0)).then_some(ElementPath { text, ty })
    }
}

fn shape<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>) -> Option<TypeShape> {
    let size_of = |ty| i64::try_from(tree.size_of(ty)?).ok().filter(|&size| size > 0);
    match entry.tag {
        dw::DW_TAG_typedef | dw::DW_TAG_const_type | dw::DW_TAG_volatile_type | dw::DW_TAG_restrict_type => {
            Some(TypeShape::Alias(TypeId(entry.ty?)))
        }
        dw::DW_TAG_pointer_type => Some(TypeShape::Pointer { to: TypeId(entry.ty?), stride: size_of(entry.ty?)? }),
        dw::DW_TAG_array_type => {
            let extents: Vec<_> =
                tree.children(entry).filter(|child| child.tag == dw::DW_TAG_subrange_type).map(|it| it.count).collect();
            let mut strides = vec![size_of(entry.ty?)?];
            // The outermost extent makes no stride, and an `extern __shared__` array has none.
            for &extent in extents.iter().skip(1).rev() {
                let extent = i64::try_from(extent?).ok().filter(|&extent| extent > 0)?;
                strides.insert(0, strides[0].checked_mul(extent)?);
            }
            Some(TypeShape::Array { of: TypeId(entry.ty?), strides })
        }
        dw::DW_TAG_structure_type | dw::DW_TAG_class_type => {
            let member = |child: &DwarfEntry<'_>| {
                let name = child.name.filter(|_| !child.is_base_class()).map(str::to_owned);
                let start = child.member_offset?.try_into().ok()?;
                Some(Member { name, start, size: size_of(child.ty?)?, ty: TypeId(child.ty?) })
            };
            let members =
                tree.children(entry).filter(|child| matches!(child.tag, dw::DW_TAG_member | dw::DW_TAG_inheritance));
            Some(TypeShape::Structure(members.filter_map(member).collect()))
        }
        _ => None,
    }
}
