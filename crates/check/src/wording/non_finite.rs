//! A NaN or an overflow that reaches global memory.

use ir::{Arith, Space};
use numeric::{ApproximateFunction, Float};
use report::{Action, AddressEvidence, Arithmetic, Finding, Kind};

use super::unset::add_line;
use crate::element::Touched;
use crate::non_finite::marks::{NonFiniteMark, NonFiniteOrigin};
use crate::non_finite::operation::{FloatOperation, OperandKind};
use crate::scene::Scene;
use crate::tensors;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mishap {
    Invalid,
    /// The exact result is infinite too.
    Pole,
    Overflow,
}

/// `mark` is that of what the `store` has written.
pub fn finding(scene: &Scene<'_>, origin: &NonFiniteOrigin, mark: &NonFiniteMark, store: Touched) -> Finding {
    let format = origin.operation.format();
    let mishap = mishap(origin);
    let operands = operands(origin);
    let what = match origin.operation {
        FloatOperation::Product(_) => "a matrix product".to_owned(),
        FloatOperation::Arith(Arith::Convert { .. } | Arith::IntToFloat { .. }) => {
            format!("converting {}", operands[0])
        }
        operation => format!("`{}`", expression(operation, &operands)),
    };
    let does = match mishap {
        Mishap::Invalid => "makes a NaN".to_owned(),
        Mishap::Pole => "makes an infinity".to_owned(),
        Mishap::Overflow => format!("overflows `{}`", type_name(format)),
    };
    let stored = mark.value.get();
    let outcome = match mishap {
        _ if stored.is_finite() => "which spoils a result in global memory",
        Mishap::Pole | Mishap::Overflow if stored.is_nan() => "which reaches global memory as a NaN",
        Mishap::Overflow => "and the infinity reaches global memory",
        Mishap::Invalid | Mishap::Pole => "which reaches global memory",
    };
    let result = number(origin.result, format);
    let (store, element) = name_element(scene, store);
    let (target, spot) = target(scene, store.address, element);
    let mut note = format!("{} stores {} in {target}", scene.thread(store.thread), number(stored, Float::F32));
    if stored.is_finite() {
        note += &format!(", where a wider type would give {}", number(mark.unbounded.get(), Float::F32));
    }
    let storer = Some(scene.witness(store.thread)).filter(|_| store.thread != origin.thread);
    let arithmetic = Arithmetic::new(name(origin.operation), type_name(format), operands, &result);
    let evidence = scene.evidence(Action::Execute, origin.thread).by(storer).computing(arithmetic);
    let mut finding = Finding::new(Kind::NonFinite, format!("{what} {does}, {outcome}"))
        .at(scene.labelled(origin.site, format!("{} gets {result}", scene.thread(origin.thread))))
        .note(note)
        .help(help(origin, mishap))
        .context(scene.context())
        .evidence(evidence.bytes(store.bytes.into()).on(spot));
    add_line(&mut finding, mark.became_nan_at.and_then(|site| scene.labelled(site, "it becomes a NaN here")));
    add_line(&mut finding, scene.labelled(store.site, "stored here"));
    finding
}

/// Where in global memory a value lies, in words and as data.
fn target(scene: &Scene<'_>, address: u64, element: Option<String>) -> (String, AddressEvidence) {
    let target = scene.target(Space::Global, address);
    if let Some(storage) = target.as_ref().and_then(|target| target.allocation.as_deref())
        && let Some(tensor) = tensors::nearest(&scene.tensors, storage, address)
    {
        return (tensor.element(address), tensor.spot(storage, address));
    }
    let words = match (&element, target) {
        (Some(element), _) => format!("`{element}`"),
        (None, Some(target)) => format!("byte {} of {target}", target.offset),
        (None, None) => "global memory".to_owned(),
    };
    (words, scene.spot(Space::Global, address).element(element))
}

/// Two bytes that are no element may be the upper half of a float, as a widened `bfloat16` is.
fn name_element(scene: &Scene<'_>, store: Touched) -> (Touched, Option<String>) {
    let widened =
        (store.bytes == 2 && store.address % 4 == 2).then(|| Touched { address: store.address - 2, bytes: 4, ..store });
    let named = [store].into_iter().chain(widened).find_map(|store| Some((store, scene.element(store)?)));
    // The narrow types are structs around their bits.
    named.map_or((store, None), |(store, element)| (store, Some(element.trim_end_matches(".__x").to_owned())))
}

fn mishap(origin: &NonFiniteOrigin) -> Mishap {
    let divides_by = |position: usize| origin.operands[position].abs() == 0.0;
    let is_pole = match name(origin.operation) {
        "div" => divides_by(1),
        "rcp" | "rsqrt" | "rcbrt" | "rhypot" | "pow" => divides_by(0),
        "tgamma" | "lgamma" => origin.operands[0] <= 0.0,
        "atanh" | "erfinv" | "erfcinv" | "normcdfinv" | "y0" | "y1" => true,
        name => name.starts_with("log"),
    };
    match is_pole {
        _ if origin.result.is_nan() => Mishap::Invalid,
        true => Mishap::Pole,
        false => Mishap::Overflow,
    }
}

fn help(origin: &NonFiniteOrigin, mishap: Mishap) -> String {
    let name = name(origin.operation);
    let format = origin.operation.format();
    let has_infinity = origin.operands.iter().any(|operand| operand.is_infinite());
    let help = match mishap {
        Mishap::Invalid if has_infinity || name == "mma" => {
            "treat the infinite case apart: a softmax, for one, must not subtract its maximum while that is still -inf"
        }
        Mishap::Invalid | Mishap::Pole if matches!(name, "div" | "rcp" | "rsqrt") && origin.operands.contains(&0.0) => {
            "test the divisor for zero, or add a small constant to it"
        }
        Mishap::Invalid | Mishap::Pole => "keep the argument inside the function's domain, as with `fmaxf(x, 1e-30f)`",
        Mishap::Overflow if name.starts_with("exp") => "subtract the largest value before taking exponentials",
        Mishap::Overflow => {
            let largest = number(format.decode(format.encode(f64::INFINITY) - 1), format);
            let remedy = match format {
                Float::F64 => "scale the values down",
                Float::F16 if name == "convert" => "scale the value down, clamp it, or keep it in `float`",
                Float::F16 => "compute and sum in `float`, or scale the values down",
                _ => "scale the values down, or compute in `double`",
            };
            return format!("`{}` ends at {largest}: {remedy}", type_name(format));
        }
    };
    help.to_owned()
}

fn name(operation: FloatOperation) -> &'static str {
    let op = match operation {
        FloatOperation::Arith(op) => op,
        FloatOperation::Routine(name, _) => return name,
        FloatOperation::Product(_) => return "mma",
        FloatOperation::Reinterpret(_) => return "convert",
    };
    match op {
        Arith::FAdd(_) | Arith::AtomicAddF64 { .. } => "add",
        Arith::FSub(_) => "sub",
        Arith::FMul(_) => "mul",
        Arith::Fma(_) | Arith::FmaFactorsFirst => "fma",
        Arith::FDiv(_) => "div",
        Arith::Sqrt(_) | Arith::Approx { function: ApproximateFunction::Sqrt, .. } => "sqrt",
        Arith::CoarseRcp | Arith::Approx { function: ApproximateFunction::Rcp, .. } => "rcp",
        Arith::CoarseRsqrt | Arith::Approx { function: ApproximateFunction::Rsqrt, .. } => "rsqrt",
        Arith::Approx { function: ApproximateFunction::Ex2, .. } => "exp2",
        Arith::Approx { function: ApproximateFunction::Lg2, .. } => "log2",
        Arith::Approx { function: ApproximateFunction::Sin, .. } => "sin",
        Arith::Approx { function: ApproximateFunction::Cos, .. } => "cos",
        Arith::Approx { function: ApproximateFunction::Tanh, .. } => "tanh",
        _ => "convert",
    }
}

fn expression(operation: FloatOperation, operands: &[String]) -> String {
    match (name(operation), operands) {
        ("add", [a, b]) => format!("{a} + {b}"),
        ("sub", [a, b]) => format!("{a} - {b}"),
        ("mul", [a, b]) => format!("{a} * {b}"),
        ("div", [a, b]) => format!("{a} / {b}"),
        ("fma", [a, b, c]) => format!("{a} * {b} + {c}"),
        ("rcp", [a]) => format!("1 / {a}"),
        (name, _) => format!("{name}({})", operands.join(", ")),
    }
}

fn operands(origin: &NonFiniteOrigin) -> Vec<String> {
    let spell = |&operand: &f64| match origin.operation.operands() {
        OperandKind::Float(format) => number(operand, format),
        OperandKind::Integer(_) => format!("{operand:.0}"),
    };
    origin.operands.iter().map(spell).collect()
}

/// A small whole number in full, and any other with the fewest digits that tell it from its neighbours.
fn number(value: f64, format: Float) -> String {
    if value.fract() == 0.0 && value.abs() < 1e7 {
        return format!("{value:.0}");
    }
    let mut roundings = (0..f64::DIGITS as usize).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    let short = roundings.find(|&short| format.encode(short) == format.encode(value)).unwrap_or(value);
    if short.abs() < 1e7 { format!("{short:?}") } else { format!("{short:e}") }
}

fn type_name(format: Float) -> &'static str {
    match format {
        Float::F16 => "half",
        Float::BF16 => "bfloat16",
        Float::F32 => "float",
        Float::F64 => "double",
        Float::TF32 => "tf32",
        Float::E4M3 => "fp8_e4m3",
        Float::E5M2 => "fp8_e5m2",
    }
}
