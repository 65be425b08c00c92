//! What a name stands for: a local variable, a member of `this`, a variable of the module, or something built in.

use numeric::Float;

use super::Scope;
use crate::bind::BoundOperand;
use crate::error::nearest;
use crate::node::ExpressionNode;
use crate::scalar::{ScalarType, encode};
use crate::symbols::{DescribedVariable, DeviceStatic, Holders, ValueHolder, VariableLocation, names};
use crate::types::{CType, builtin};
use crate::{Builtin, Error};

const WARP_SIZE: u128 = 32;

impl Scope {
    pub(crate) fn lookup(&self, name: &str) -> Result<BoundOperand, Error> {
        self.find(name).unwrap_or_else(|| Err(self.not_found(name)))
    }

    /// A variable hides a type of the same name, as `half` often does.
    pub(crate) fn is_type(&self, name: &str) -> bool {
        self.find(name).is_none() && self.type_named(name).is_some()
    }

    pub(crate) fn type_named(&self, name: &str) -> Option<CType> {
        let is_keywords = name.split(' ').all(|word| builtin::KEYWORDS.contains(&word));
        let described = if is_keywords { None } else { self.body.module.types.named(name) };
        described.or_else(|| builtin::named(name.strip_prefix("std::").unwrap_or(name)))
    }

    /// A register has the type that it is declared with, and is a signed integer if that is mere bits.
    pub(crate) fn register(&self, name: &str) -> Result<BoundOperand, Error> {
        if let Some(&(which, ..)) = Builtin::ALL.iter().find(|(.., register)| *register == name) {
            return Ok(builtin_variable(name, which));
        }
        let declared = self.body.code.register_type(name);
        let declared = declared.ok_or_else(|| Error::new(format!("this function has no register `{name}`")))?;
        let scalar = match declared {
            ptx::Type::Pred => Some(ScalarType::Bool),
            ptx::Type::F16 => Some(ScalarType::Float(Float::F16)),
            ptx::Type::Bf16 => Some(ScalarType::Float(Float::BF16)),
            ptx::Type::F32 => Some(ScalarType::FLOAT),
            ptx::Type::F64 => Some(ScalarType::DOUBLE),
            _ => ScalarType::integer(declared.bytes().into(), declared.class() != ptx::TypeClass::Unsigned),
        };
        let too_wide = || Error::new(format!("`{name}` is too wide to be shown"));
        let scalar = scalar.filter(|scalar| scalar.bytes() <= 8).ok_or_else(too_wide)?;
        let holders = Holders::only(name, ValueHolder::Register(name.to_owned()));
        Ok(BoundOperand::computed(name, CType::number(scalar), ExpressionNode::Held { holders, width: scalar.width() }))
    }

    /// The module's variables, and the static variables of other functions if the code uses them, as a lambda's may.
    pub(super) fn statics(&self) -> impl Iterator<Item = &DeviceStatic> {
        let module = &self.body.module;
        let is_visible = |it: &&DeviceStatic| !names::is_local(&it.symbol) || self.body.code.mentions(&it.symbol);
        let is_foreign = |it: &&DeviceStatic| self.body.function.variables.iter().all(|own| own.name != it.name);
        module
            .globals
            .iter()
            .filter(is_visible)
            .chain(module.local_statics.iter().filter(is_visible).filter(is_foreign))
    }

    fn find(&self, name: &str) -> Option<Result<BoundOperand, Error>> {
        if let Some(global) = name.strip_prefix("::") {
            return self.global(global).map(Ok);
        }
        if name == "this" {
            return self.this();
        }
        if let Some(variable) = self.local(name) {
            return Some(self.variable(variable));
        }
        self.capture(name).or_else(|| self.member_of_this(name)).or_else(|| self.outside_function(name).map(Ok))
    }

    fn outside_function(&self, name: &str) -> Option<BoundOperand> {
        if let Some(operand) = self.global(name).or_else(|| built_in(name)) {
            return Some(operand);
        }
        if let Some((ty, bits)) = self.body.module.types.enumerator(name) {
            return Some(BoundOperand::computed(name, ty, ExpressionNode::Constant(bits)));
        }
        let pointer = self.pointers.iter().find(|pointer| pointer.name == name)?;
        Some(BoundOperand::computed(name, pointer.element.pointer(), ExpressionNode::Constant(pointer.address.into())))
    }

    fn variable(&self, variable: &DescribedVariable) -> Result<BoundOperand, Error> {
        let name = &variable.name;
        let ty = self.body.type_of(variable.ty);
        let operand = match self.body.assignments(variable).home_at(self.position) {
            VariableLocation::Memory { symbol, offset } => {
                BoundOperand::in_memory(name, ty, ExpressionNode::Symbol { symbol, name: name.clone() }.plus(offset))
            }
            VariableLocation::Held(holders) => match ty.size() {
                Some(bytes @ ..=8) => {
                    BoundOperand::computed(name, ty, ExpressionNode::Held { holders, width: bytes as u32 * 8 })
                }
                _ => return Err(Error::optimised_away(name)),
            },
        };
        operand.through_reference()
    }

    /// Of several with one name, that of this very function is best, and then one that the code uses.
    fn global(&self, name: &str) -> Option<BoundOperand> {
        let function = self.body.function.blocks.get(self.frame).and_then(|frame| frame.symbol.as_deref());
        let rank = |it: &&DeviceStatic| {
            let is_own = function.is_some_and(|function| names::is_local_to(&it.symbol, function));
            (!is_own, names::is_local(&it.symbol), !self.body.code.mentions(&it.symbol), it.name != name)
        };
        let global = self.statics().filter(|it| names::answers_to(&it.name, name)).min_by_key(rank)?;
        let address = ExpressionNode::Symbol { symbol: global.symbol.clone(), name: name.to_owned() };
        Some(BoundOperand::in_memory(name, self.body.type_of(global.ty), address))
    }

    fn capture(&self, name: &str) -> Option<Result<BoundOperand, Error>> {
        self.closure()?.record()?.member(name)?;
        Some(self.variable(self.local("this")?).and_then(|closure| closure.member(name, name)))
    }

    /// In a lambda it is the `this` that has been captured, perhaps as a copy of the whole object.
    fn this(&self) -> Option<Result<BoundOperand, Error>> {
        if self.closure().is_none() {
            return Some(self.variable(self.local("this")?));
        }
        let as_pointer = |this: BoundOperand| if this.ty.record().is_some() { this.address("this") } else { Ok(this) };
        Some(self.capture("this")?.and_then(as_pointer))
    }

    fn member_of_this(&self, name: &str) -> Option<Result<BoundOperand, Error>> {
        let this = self.this()?.ok()?;
        this.ty.pointee()?.record()?.member(name)?;
        Some(this.member(name, name))
    }

    /// The names of the members of `this`.
    pub(super) fn own_members(&self) -> Vec<String> {
        let this = self.this().and_then(Result::ok);
        let record = this.as_ref().and_then(|this| this.ty.pointee()?.record());
        record.iter().flat_map(|record| record.members()).map(|member| member.name.clone()).collect()
    }

    fn not_found(&self, name: &str) -> Error {
        let variables = &self.body.function.variables;
        if let Some(later) = self.undeclared.iter().map(|&index| &variables[index]).find(|it| it.name == name) {
            return Error::new(format!("`{name}` is not declared until line {}", later.declared.line));
        }
        if self.type_named(name).is_some() {
            return Error::new(format!("`{name}` is a type, and has no value"));
        }
        let known = [self.variables(), self.own_members(), self.globals()].concat();
        let built_in = Builtin::ALL.iter().map(|(_, name, _)| *name).chain(["warpSize"]);
        let is_elsewhere = variables.iter().any(|variable| variable.name == name);
        Error::new(match nearest(name, known.iter().map(String::as_str).chain(built_in)) {
            _ if is_elsewhere => format!("`{name}` is not in scope here: it belongs to another block or frame"),
            Some(other) => format!("`{name}` is not in scope here: did you mean `{other}`?"),
            None if !self.body.module.has_variables => {
                format!("`{name}` is not known: this code was compiled without `-G`, which names its variables")
            }
            None => format!("`{name}` is not in scope here, or the compiler has left it out of the debug information"),
        })
    }
}

fn builtin_variable(name: &str, which: Builtin) -> BoundOperand {
    let type_name = if matches!(which, Builtin::BlockDim | Builtin::GridDim) { "dim3" } else { "uint3" };
    BoundOperand::computed(name, builtin::vector_of(type_name, ScalarType::UNSIGNED, 3), ExpressionNode::Builtin(which))
}

fn built_in(name: &str) -> Option<BoundOperand> {
    if let Some(&(which, ..)) = Builtin::ALL.iter().find(|(_, own, _)| *own == name) {
        return Some(builtin_variable(name, which));
    }
    let float = |number: f32| (CType::number(ScalarType::FLOAT), encode(Float::F32, number.into()));
    let (ty, bits) = match name {
        "warpSize" => (CType::number(ScalarType::INT), WARP_SIZE),
        "true" => (CType::number(ScalarType::Bool), 1),
        "false" => (CType::number(ScalarType::Bool), 0),
        "nullptr" | "NULL" => (CType::void().pointer(), 0),
        "INFINITY" => float(f32::INFINITY),
        "NAN" => float(f32::NAN),
        "FLT_MAX" => float(f32::MAX),
        "FLT_MIN" => float(f32::MIN_POSITIVE),
        "FLT_EPSILON" => float(f32::EPSILON),
        "INT_MAX" => (CType::number(ScalarType::INT), i32::MAX as u128),
        "INT_MIN" => (CType::number(ScalarType::INT), (i32::MIN as u32).into()),
        "UINT_MAX" => (CType::number(ScalarType::UNSIGNED), u32::MAX.into()),
        _ => return None,
    };
    Some(BoundOperand::computed(name, ty, ExpressionNode::Constant(bits)))
}
