//! Writes LLVM's textual IR, in the dialect that versions 15 and later all read.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use engine::WARP;
use ir::Type;

/// An LLVM type: a scalar, or a vector of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty {
    pub bits: u32,
    pub is_float: bool,
    /// 1 for a scalar.
    pub lanes: usize,
}

impl Ty {
    pub const I1: Ty = Ty::int(1);
    pub const I32: Ty = Ty::int(32);
    pub const I64: Ty = Ty::int(64);

    pub const fn int(bits: u32) -> Ty {
        Ty { bits, is_float: false, lanes: 1 }
    }

    pub fn of(ty: Type) -> Ty {
        Ty::int(ty.bits())
    }

    pub fn times(self, lanes: usize) -> Ty {
        Ty { lanes, ..self }
    }

    /// The integer type of another width, with as many lanes.
    pub fn with_bits(self, bits: u32) -> Ty {
        Ty::int(bits).times(self.lanes)
    }

    pub fn float(self) -> Ty {
        Ty { is_float: true, ..self }
    }

    /// As it appears in the name of an intrinsic.
    fn suffix(self) -> String {
        let lanes = if self.lanes == 1 { String::new() } else { format!("v{}", self.lanes) };
        format!("{lanes}{}{}", if self.is_float { 'f' } else { 'i' }, self.bits)
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.is_float, self.bits) {
            (1, true, 32) => f.write_str("float"),
            (1, true, _) => f.write_str("double"),
            (1, false, bits) => write!(f, "i{bits}"),
            (lanes, ..) => write!(f, "<{lanes} x {}>", self.times(1)),
        }
    }
}

/// A value or a constant. It displays with its type, as most operands are written.
#[derive(Clone)]
pub struct Val {
    pub ty: Ty,
    pub name: String,
}

impl Val {
    pub fn named(ty: Ty, name: &str) -> Val {
        Val { ty, name: name.into() }
    }

    /// An integer constant, the same in all lanes.
    pub fn constant(ty: Ty, bits: u64) -> Val {
        Val::constants(ty, |_| bits)
    }

    pub fn constants(ty: Ty, bits: impl Fn(usize) -> u64) -> Val {
        let unused = 64u32.saturating_sub(ty.bits);
        let lane = |lane| (bits(lane) << unused) as i64 >> unused;
        let typed = || (0..ty.lanes).map(|n| format!("{} {}", ty.times(1), lane(n))).collect::<Vec<_>>().join(", ");
        Val { ty, name: if ty.lanes == 1 { lane(0).to_string() } else { format!("<{}>", typed()) } }
    }
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// The name of a pointer.
pub type Pointer = String;

#[derive(Default)]
pub struct Text {
    pub body: String,
    pub declarations: BTreeSet<String>,
    names: u32,
}

impl Text {
    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        writeln!(self.body, "  {line}").expect("a string takes any text");
    }

    pub fn fresh_label(&mut self) -> String {
        self.names += 1;
        format!("l{}", self.names)
    }

    pub fn label(&mut self, label: &str) {
        writeln!(self.body, "{label}:").expect("a string takes any text");
    }

    fn assign(&mut self, instruction: fmt::Arguments<'_>) -> String {
        self.names += 1;
        let name = format!("%t{}", self.names);
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub fn value(&mut self, ty: Ty, instruction: fmt::Arguments<'_>) -> Val {
        Val { ty, name: self.assign(instruction) }
    }

    pub fn binary(&mut self, op: &str, a: &Val, b: &Val) -> Val {
        self.value(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    pub fn with_constant(&mut self, op: &str, a: &Val, bits: u64) -> Val {
        self.binary(op, a, &Val::constant(a.ty, bits))
    }

    pub fn compare(&mut self, condition: &str, a: &Val, b: &Val) -> Val {
        let op = if a.ty.is_float { "fcmp" } else { "icmp" };
        self.value(a.ty.with_bits(1), format_args!("{op} {condition} {a}, {}", b.name))
    }

    pub fn compare_constant(&mut self, condition: &str, a: &Val, bits: u64) -> Val {
        self.compare(condition, a, &Val::constant(a.ty, bits))
    }

    pub fn select(&mut self, condition: &Val, yes: &Val, no: &Val) -> Val {
        self.value(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&mut self, op: &str, value: &Val, to: Ty) -> Val {
        if value.ty == to { value.clone() } else { self.value(to, format_args!("{op} {value} to {to}")) }
    }

    /// Cuts or zero-extends each lane.
    pub fn resize(&mut self, value: &Val, bits: u32) -> Val {
        self.cast(if bits < value.ty.bits { "trunc" } else { "zext" }, value, value.ty.with_bits(bits))
    }

    /// Calls an intrinsic that is overloaded on the type of its first operand, which is also its result's.
    pub fn intrinsic(&mut self, name: &str, operands: &[&Val]) -> Val {
        self.intrinsic_to(operands[0].ty, name, operands)
    }

    /// The same with a result of another type.
    pub fn intrinsic_to(&mut self, ty: Ty, name: &str, operands: &[&Val]) -> Val {
        let list =
            |show: fn(&Val) -> String| operands.iter().map(|operand| show(operand)).collect::<Vec<_>>().join(", ");
        let function = format!("{ty} @llvm.{name}.{}", operands[0].ty.suffix());
        self.declarations.insert(format!("declare {function}({})\n", list(|operand| operand.ty.to_string())));
        self.value(ty, format_args!("call {function}({})", list(Val::to_string)))
    }

    /// Lane `n` of the result is lane `source(n)` of the two vectors, laid end to end.
    pub fn shuffle(&mut self, a: &Val, b: &Val, lanes: usize, source: impl Fn(usize) -> usize) -> Val {
        let sources = Val::constants(Ty::I32.times(lanes), |lane| source(lane) as u64);
        self.value(a.ty.times(lanes), format_args!("shufflevector {a}, {b}, {sources}"))
    }

    /// Joins a power of two of equal vectors.
    pub fn concatenate(&mut self, parts: &[Val]) -> Val {
        let [_, _, ..] = parts else { return parts[0].clone() };
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concatenate(low), self.concatenate(high));
        self.shuffle(&low, &high, 2 * low.ty.lanes, |lane| lane)
    }

    pub fn extract(&mut self, vector: &Val, lane: impl Display) -> Val {
        self.value(vector.ty.times(1), format_args!("extractelement {vector}, i32 {lane}"))
    }

    pub fn insert(&mut self, vector: &Val, scalar: &Val, lane: usize) -> Val {
        self.value(vector.ty, format_args!("insertelement {vector}, {scalar}, i32 {lane}"))
    }

    /// Spreads a scalar over `lanes`. A vector stays as it is.
    pub fn splat(&mut self, value: &Val, lanes: usize) -> Val {
        if value.ty.lanes == lanes {
            return value.clone();
        }
        let ty = value.ty.times(lanes);
        let first = self.insert(&Val::named(ty, "poison"), value, 0);
        self.value(ty, format_args!("shufflevector {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
    }

    /// The 32 bits of a predicate.
    pub fn mask(&mut self, predicate: &Val) -> Val {
        self.cast(if predicate.ty.lanes == WARP { "bitcast" } else { "sext" }, predicate, Ty::I32)
    }

    pub fn offset(&mut self, pointer: &str, bytes: impl Display) -> Pointer {
        self.assign(format_args!("getelementptr i8, ptr {pointer}, i64 {bytes}"))
    }

    pub fn load(&mut self, ty: Ty, pointer: &str, offset: impl Display) -> Val {
        let pointer = self.offset(pointer, offset);
        self.value(ty, format_args!("load {ty}, ptr {pointer}, align 1"))
    }

    pub fn load_pointer(&mut self, pointer: &str, offset: usize) -> Pointer {
        let pointer = self.offset(pointer, offset);
        self.assign(format_args!("load ptr, ptr {pointer}"))
    }

    pub fn store(&mut self, value: &Val, pointer: &str, offset: impl Display) {
        let pointer = self.offset(pointer, offset);
        self.line(format_args!("store {value}, ptr {pointer}, align 1"));
    }

    pub fn jump(&mut self, label: &str) {
        self.line(format_args!("br label %{label}"));
    }

    pub fn branch(&mut self, condition: &Val, yes: &str, no: &str) {
        self.line(format_args!("br {condition}, label %{yes}, label %{no}"));
    }

    /// Starts a block that is rarely reached, when `condition` fails. Gives the label for when it holds.
    pub fn unless(&mut self, condition: &Val) -> String {
        let (usual, rare) = (self.fresh_label(), self.fresh_label());
        self.line(format_args!("br {condition}, label %{usual}, label %{rare}, !prof !0"));
        self.label(&rare);
        usual
    }
}
