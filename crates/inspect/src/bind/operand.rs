//! A part of an expression with its type, and the ways in which an operator can use it.

use crate::Error;
use crate::error::nearest;
use crate::node::ExpressionNode;
use crate::scalar::ScalarType;
use crate::types::{BitField, CType, Member, TypeKind};

/// The largest value that an [`ExpressionNode`] can give.
const MOST_BYTES: u64 = 16;

#[derive(Clone)]
pub struct BoundOperand {
    /// Its text, for errors.
    pub name: String,
    pub ty: CType,
    pub access: OperandSource,
}

#[derive(Clone)]
pub enum OperandSource {
    Memory { address: ExpressionNode, field: Option<BitField> },
    Computed(ExpressionNode),
}

impl BoundOperand {
    pub fn computed(name: &str, ty: CType, node: ExpressionNode) -> BoundOperand {
        BoundOperand { name: name.to_owned(), ty, access: OperandSource::Computed(node) }
    }

    pub fn number(name: &str, scalar: ScalarType, node: ExpressionNode) -> BoundOperand {
        BoundOperand::computed(name, CType::number(scalar), node)
    }

    pub fn in_memory(name: &str, ty: CType, address: ExpressionNode) -> BoundOperand {
        BoundOperand { name: name.to_owned(), ty, access: OperandSource::Memory { address, field: None } }
    }

    /// An error that names it and its type, and goes on with `complaint`.
    pub fn unfit(&self, complaint: &str) -> Error {
        Error::new(format!("`{}` has the type `{}`, {complaint}", self.name, self.ty.name()))
    }

    /// Whether it is a pointer, or an array that stands for one.
    pub fn is_pointer(&self) -> bool {
        matches!(self.ty.kind(), TypeKind::Pointer { .. } | TypeKind::Array { .. })
    }

    /// What a reference refers to. Anything else stays as it is.
    pub fn through_reference(self) -> Result<BoundOperand, Error> {
        let TypeKind::Reference(to) = self.ty.kind().clone() else { return Ok(self) };
        let name = self.name.clone();
        Ok(BoundOperand::in_memory(&name, to, self.bits()?))
    }

    pub fn bits(self) -> Result<ExpressionNode, Error> {
        let bytes = self.ty.size().filter(|&bytes| bytes <= MOST_BYTES);
        let bytes = bytes.ok_or_else(|| self.unfit("which cannot be computed with"))?;
        let load = |address, bytes| ExpressionNode::Load { address: Box::new(address), bytes, name: self.name };
        Ok(match self.access {
            OperandSource::Computed(node) => node,
            OperandSource::Memory { address, field: None } => load(address, bytes),
            OperandSource::Memory { address, field: Some(field) } => {
                ExpressionNode::Extract(field, Box::new(load(address, field.bytes())))
            }
        })
    }

    /// The type that arithmetic sees. A bit field that fits in an `int` is one.
    pub fn scalar(&self) -> Result<ScalarType, Error> {
        let scalar = self.ty.scalar().ok_or_else(|| self.unfit("which is not a number"))?;
        let is_narrow = matches!(self.access, OperandSource::Memory { field: Some(field), .. } if field.width < 32);
        Ok(if is_narrow && scalar == ScalarType::UNSIGNED { ScalarType::INT } else { scalar })
    }

    pub fn integer(&self) -> Result<ScalarType, Error> {
        self.scalar().ok().filter(|scalar| !scalar.is_float()).ok_or_else(|| self.unfit("which is not an integer"))
    }

    pub fn converted(self, to: ScalarType) -> Result<ExpressionNode, Error> {
        let from = self.scalar()?;
        Ok(self.bits()?.convert(from, to))
    }

    /// What it points to, and the generic address of that.
    pub fn pointer(self) -> Result<(CType, ExpressionNode), Error> {
        match self.ty.kind().clone() {
            TypeKind::Pointer { to, space: None } => Ok((to, self.bits()?)),
            TypeKind::Pointer { to, space: Some(space) } => {
                Ok((to, ExpressionNode::Generic(space, Box::new(self.bits()?))))
            }
            TypeKind::Array { of, .. } => Ok((of, self.location()?)),
            _ => Err(self.unfit("which is neither a pointer nor an array")),
        }
    }

    /// A pointer or an integer, as an address.
    pub fn as_address(&self) -> Result<ExpressionNode, Error> {
        if self.is_pointer() {
            return Ok(self.clone().pointer()?.1);
        }
        self.integer()?;
        self.clone().converted(ScalarType::SIZE)
    }

    /// 1 or 0.
    pub fn truth(self) -> Result<ExpressionNode, Error> {
        if self.is_pointer() {
            return Ok(self.pointer()?.1.convert(ScalarType::SIZE, ScalarType::Bool));
        }
        self.ty.scalar().ok_or_else(|| self.unfit("which is neither true nor false"))?;
        self.converted(ScalarType::Bool)
    }

    pub fn location(self) -> Result<ExpressionNode, Error> {
        let name = self.name;
        match self.access {
            OperandSource::Memory { address, field: None } => Ok(address),
            OperandSource::Memory { .. } => Err(Error::new(format!("`{name}` is a bit field, so it has no address"))),
            OperandSource::Computed(_) => Err(Error::new(format!("`{name}` is not in memory, so it has no address"))),
        }
    }

    pub fn address(self, name: &str) -> Result<BoundOperand, Error> {
        Ok(BoundOperand::computed(name, self.ty.pointer(), self.location()?))
    }

    pub fn dereferenced(self, name: &str) -> Result<BoundOperand, Error> {
        self.stride()?;
        let (to, address) = self.pointer()?;
        Ok(BoundOperand::in_memory(name, to, address))
    }

    /// The size of what it points to.
    pub fn stride(&self) -> Result<u64, Error> {
        let (TypeKind::Pointer { to: element, .. } | TypeKind::Array { of: element, .. }) = self.ty.kind() else {
            return Err(self.unfit("which is neither a pointer nor an array"));
        };
        let reason = match element.record() {
            Some(_) => "and the compiler has left its members out of the debug information",
            None => "whose elements have no size",
        };
        element.stride().ok_or_else(|| self.unfit(&format!("{reason}: cast it, as in `(float *){}`", self.name)))
    }

    /// A member of a structure, or of the one that it points to.
    pub fn member(self, member: &str, name: &str) -> Result<BoundOperand, Error> {
        let whole = match self.ty.kind() {
            TypeKind::Pointer { to, .. } | TypeKind::Array { of: to, .. } if to.record().is_some() => {
                let own_name = self.name.clone();
                self.dereferenced(&own_name)?
            }
            _ => self,
        };
        let member = whole.find_member(member)?;
        let access = match whole.access {
            OperandSource::Memory { address, .. } => {
                OperandSource::Memory { address: address.plus(member.offset), field: member.field }
            }
            OperandSource::Computed(bits) => {
                let field = member.as_field().ok_or_else(|| Error::optimised_away(name))?;
                OperandSource::Computed(ExpressionNode::Extract(field, Box::new(bits)))
            }
        };
        BoundOperand { name: name.to_owned(), ty: member.ty, access }.through_reference()
    }

    fn find_member(&self, name: &str) -> Result<Member, Error> {
        // The toolkit keeps the bits of a half in a member of this name.
        if let ("__x", Some(ScalarType::Float(format))) = (name, self.ty.scalar())
            && format.bits() < 32
        {
            let ty = CType::number(ScalarType::Unsigned { bytes: format.bits() as u8 / 8 });
            return Ok(Member { name: name.to_owned(), ty, offset: 0, field: None, is_in_union: false });
        }
        let record = self.ty.record().ok_or_else(|| self.unfit("which has no members"))?;
        record.member(name).cloned().ok_or_else(|| {
            let names: Vec<&str> = record.members().iter().map(|member| member.name.as_str()).collect();
            let advice = match nearest(name, names.iter().copied()) {
                Some(other) if name.len() > 1 => format!(": did you mean `{other}`?"),
                _ if (1..=8).contains(&names.len()) => format!(": it has `{}`", names.join("`, `")),
                _ => String::new(),
            };
            Error::new(format!("`{}` has no member `{name}`{advice}", self.name))
        })
    }
}
