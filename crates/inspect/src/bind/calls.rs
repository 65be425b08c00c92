//! The few functions that an expression can call. None of the program's own is among them.

use numeric::Float;

use super::casts::reinterpret;
use super::{Binder, BoundOperand, operators};
use crate::Error;
use crate::expression::Syntax;
use crate::scalar::{BinaryOperator, ScalarType, Unary};
use crate::types::CType;

const HALF: ScalarType = ScalarType::Float(Float::F16);
const BFLOAT: ScalarType = ScalarType::Float(Float::BF16);
const USHORT: ScalarType = ScalarType::Unsigned { bytes: 2 };

/// Each converts its arguments to the type that follows it, if it has one.
#[derive(Clone, Copy)]
enum MathFunction {
    Unary(Unary, Option<ScalarType>),
    Binary(BinaryOperator, Option<ScalarType>),
    Convert(ScalarType),
    /// From the first type to the second, with the bits unchanged.
    Reinterpret(ScalarType, ScalarType),
}

fn function(name: &str) -> Option<MathFunction> {
    Some(match name.trim_start_matches("std::") {
        "isnan" | "__hisnan" => MathFunction::Unary(Unary::IsNan, None),
        "isinf" => MathFunction::Unary(Unary::IsInfinite, None),
        "isfinite" => MathFunction::Unary(Unary::IsFinite, None),
        "abs" => MathFunction::Unary(Unary::Absolute, None),
        "fabsf" => MathFunction::Unary(Unary::Absolute, Some(ScalarType::FLOAT)),
        "fabs" => MathFunction::Unary(Unary::Absolute, Some(ScalarType::DOUBLE)),
        "min" => MathFunction::Binary(BinaryOperator::Minimum, None),
        "max" => MathFunction::Binary(BinaryOperator::Maximum, None),
        "fminf" => MathFunction::Binary(BinaryOperator::Minimum, Some(ScalarType::FLOAT)),
        "fmaxf" => MathFunction::Binary(BinaryOperator::Maximum, Some(ScalarType::FLOAT)),
        "fmin" => MathFunction::Binary(BinaryOperator::Minimum, Some(ScalarType::DOUBLE)),
        "fmax" => MathFunction::Binary(BinaryOperator::Maximum, Some(ScalarType::DOUBLE)),
        "__half2float" | "__bfloat162float" => MathFunction::Convert(ScalarType::FLOAT),
        "__float2half" => MathFunction::Convert(HALF),
        "__float2bfloat16" => MathFunction::Convert(BFLOAT),
        "__int_as_float" | "__uint_as_float" => MathFunction::Reinterpret(ScalarType::UNSIGNED, ScalarType::FLOAT),
        "__float_as_int" => MathFunction::Reinterpret(ScalarType::FLOAT, ScalarType::INT),
        "__float_as_uint" => MathFunction::Reinterpret(ScalarType::FLOAT, ScalarType::UNSIGNED),
        "__longlong_as_double" => MathFunction::Reinterpret(ScalarType::LONG, ScalarType::DOUBLE),
        "__double_as_longlong" => MathFunction::Reinterpret(ScalarType::DOUBLE, ScalarType::LONG),
        "__ushort_as_half" => MathFunction::Reinterpret(USHORT, HALF),
        "__half_as_ushort" => MathFunction::Reinterpret(HALF, USHORT),
        "__ushort_as_bfloat16" => MathFunction::Reinterpret(USHORT, BFLOAT),
        "__bfloat16_as_ushort" => MathFunction::Reinterpret(BFLOAT, USHORT),
        _ => return None,
    })
}

impl Binder<'_> {
    pub fn call(&self, name: &str, callee: &str, arguments: &[Syntax]) -> Result<BoundOperand, Error> {
        let Some(function) = function(callee) else {
            return match (self.scope.type_named(callee), arguments) {
                (Some(ty), [operand]) => self.cast(name, ty, operand),
                _ => Err(Error::new(format!(
                    "an expression cannot call `{callee}`, only a few such as `isnan`, `abs`, `min` and `max`"
                ))),
            };
        };
        let argument = |syntax, to: Option<ScalarType>| {
            let operand = self.bind(syntax)?;
            let Some(scalar) = to else { return Ok(operand) };
            let own_name = operand.name.clone();
            Ok(BoundOperand::number(&own_name, scalar, operand.converted(scalar)?))
        };
        match (function, arguments) {
            (MathFunction::Unary(operation, to), [only]) => operators::unary(name, operation, argument(only, to)?),
            (MathFunction::Binary(operation, to), [left, right]) => {
                operators::arithmetic(name, operation, argument(left, to)?, argument(right, to)?)
            }
            (MathFunction::Convert(to), [only]) => argument(only, Some(to)),
            (MathFunction::Reinterpret(from, to), [only]) => {
                reinterpret(name, CType::number(to), argument(only, Some(from))?)
            }
            (MathFunction::Binary(..), _) => Err(Error::new(format!("`{callee}` takes two arguments"))),
            _ => Err(Error::new(format!("`{callee}` takes one argument"))),
        }
    }
}
