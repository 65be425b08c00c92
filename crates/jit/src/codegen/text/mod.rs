//! Writes LLVM's textual IR, in the dialect that versions 15 and later all read.

mod blocks;
mod buffers;
mod routines;
mod shorts;
mod state;
mod x86;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::ops::RangeInclusive;

pub use buffers::StackBuffer;
use engine::WARP;
use ir::{Stride, Type};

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
    pub const PTR: Ty = Ty::int(0);

    pub const fn int(bits: u32) -> Ty {
        Ty { bits, is_float: false, lanes: 1 }
    }

    pub fn of(ty: Type) -> Ty {
        Ty::int(ty.bits())
    }

    pub const fn times(self, lanes: usize) -> Ty {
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
            (1, _, 0) => f.write_str("ptr"),
            (1, true, 32) => f.write_str("float"),
            (1, true, _) => f.write_str("double"),
            (1, false, 32) => f.write_str("i32"),
            (1, false, 64) => f.write_str("i64"),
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
        if ty.lanes == 1 {
            return Val { ty, name: lane(0).to_string() };
        }
        if (0..ty.lanes).all(|number| lane(number) == 0) {
            return Val::named(ty, "zeroinitializer");
        }
        let element = format!("{} ", ty.times(1));
        let mut name = String::with_capacity(10 * ty.lanes);
        for number in 0..ty.lanes {
            name.push(if number == 0 { '<' } else { ',' });
            name.push_str(&element);
            name.push_str(itoa::Buffer::new().format(lane(number)));
        }
        name.push('>');
        Val { ty, name }
    }
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ty.fmt(f)?;
        f.write_char(' ')?;
        f.write_str(&self.name)
    }
}

/// The 32-bit numbers to which `rise` can be added without wrapping round.
pub fn unwrapped_heads(rise: i64, is_signed: bool) -> RangeInclusive<i64> {
    let (least, most) = if is_signed { (i32::MIN.into(), i32::MAX.into()) } else { (0, i64::from(u32::MAX)) };
    least - rise.min(0)..=most - rise.max(0)
}

/// The name of a pointer.
pub type PointerName = String;

#[derive(Default)]
pub struct Text {
    body: String,
    /// Where in `body` the function's first block starts. It is written last, when its needs are known.
    entry: usize,
    /// The label of the block that is being written.
    block: String,
    declarations: BTreeSet<String>,
    names: u32,
    buffers: usize,
    buffers_in_use: usize,
}

impl Text {
    pub fn line(&mut self, line: fmt::Arguments<'_>) {
        self.body.push_str("  ");
        self.body.write_fmt(line).expect("a string takes any text");
        self.body.push('\n');
    }

    pub fn begin_entry(&mut self) {
        self.entry = self.body.len();
        self.label("entry");
        for number in 0..self.buffers {
            self.line(format_args!("%buffer{number} = alloca [{} x i8], align 64", buffers::BUFFER_BYTES));
        }
        self.load_state();
    }

    pub fn into_function(mut self, name: &str) -> String {
        self.write_way_out();
        let declarations: String = self.declarations.into_iter().collect();
        let (rest, entry) = self.body.split_at(self.entry);
        format!(
            "{declarations}\
             define i64 @{name}(ptr %machine, ptr %host) #0 {{\n{entry}{rest}}}\n\
             attributes #0 = {{ nounwind alignstack=64 \"min-legal-vector-width\"=\"512\" \"prefer-vector-width\"=\"512\" }}\n\
             attributes #1 = {{ nounwind \"min-legal-vector-width\"=\"512\" \"prefer-vector-width\"=\"512\" }}\n\
             !0 = !{{!\"branch_weights\", i32 1000, i32 1}}\n"
        )
    }

    pub fn assign(&mut self, instruction: fmt::Arguments<'_>) -> String {
        let name = self.fresh_name("%t");
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        [prefix, itoa::Buffer::new().format(self.names)].concat()
    }

    pub fn value(&mut self, ty: Ty, instruction: fmt::Arguments<'_>) -> Val {
        Val { ty, name: self.assign(instruction) }
    }

    pub fn binary(&mut self, op: &str, a: &Val, b: &Val) -> Val {
        self.value(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    pub fn with_constant(&mut self, op: &str, a: &Val, bits: u64) -> Val {
        match (op, bits) {
            ("add" | "sub" | "or" | "xor" | "shl" | "lshr" | "ashr", 0) | ("mul", 1) => a.clone(),
            _ => self.binary(op, a, &Val::constant(a.ty, bits)),
        }
    }

    pub fn compare(&mut self, condition: &str, a: &Val, b: &Val) -> Val {
        let op = if a.ty.is_float { "fcmp" } else { "icmp" };
        self.value(a.ty.with_bits(1), format_args!("{op} {condition} {a}, {}", b.name))
    }

    pub fn compare_constant(&mut self, condition: &str, a: &Val, bits: u64) -> Val {
        self.compare(condition, a, &Val::constant(a.ty, bits))
    }

    pub fn select(&mut self, condition: &Val, yes: &Val, no: &Val) -> Val {
        let no = self.apart_from_ternary_logic(no);
        self.value(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&mut self, op: &str, value: &Val, to: Ty) -> Val {
        if value.ty == to { value.clone() } else { self.value(to, format_args!("{op} {value} to {to}")) }
    }

    /// Cuts or zero-extends each lane.
    pub fn resize(&mut self, value: &Val, bits: u32) -> Val {
        self.cast(if bits < value.ty.bits { "trunc" } else { "zext" }, value, value.ty.with_bits(bits))
    }

    /// Extends each lane to 64 bits.
    pub fn widen(&mut self, value: &Val, is_signed: bool) -> Val {
        self.cast(if is_signed { "sext" } else { "zext" }, value, value.ty.with_bits(64))
    }

    /// Calls an intrinsic that is overloaded on the type of its first operand, which is also its result's.
    pub fn intrinsic(&mut self, name: &str, operands: &[&Val]) -> Val {
        self.intrinsic_to(operands[0].ty, name, operands)
    }

    /// The same with a result of another type.
    pub fn intrinsic_to(&mut self, ty: Ty, name: &str, operands: &[&Val]) -> Val {
        self.call(ty, &format!("llvm.{name}.{}", operands[0].ty.suffix()), operands)
    }

    fn call(&mut self, ty: Ty, name: &str, operands: &[&Val]) -> Val {
        let list =
            |show: fn(&Val) -> String| operands.iter().map(|operand| show(operand)).collect::<Vec<_>>().join(", ");
        let function = format!("{ty} @{name}");
        self.declarations.insert(format!("declare {function}({})\n", list(|operand| operand.ty.to_string())));
        self.value(ty, format_args!("call {function}({})", list(Val::to_string)))
    }

    /// Lane `n` of the result is lane `source(n)` of the two vectors, laid end to end.
    pub fn shuffle(&mut self, a: &Val, b: &Val, lanes: usize, source: impl Fn(usize) -> usize) -> Val {
        let sources = Val::constants(Ty::I32.times(lanes), |lane| source(lane) as u64);
        self.value(a.ty.times(lanes), format_args!("shufflevector {a}, {b}, {sources}"))
    }

    pub fn part(&mut self, vector: &Val, first: usize, lanes: usize) -> Val {
        if lanes == vector.ty.lanes { vector.clone() } else { self.shuffle(vector, vector, lanes, |lane| first + lane) }
    }

    /// Joins a power of two of equal vectors.
    pub fn concatenate(&mut self, parts: &[Val]) -> Val {
        let [_, _, ..] = parts else { return parts[0].clone() };
        let (low, high) = parts.split_at(parts.len() / 2);
        let low = self.concatenate(low);
        let high = self.concatenate(high);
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

    /// None if there is nothing to test.
    pub fn all(&mut self, conditions: Vec<Val>) -> Option<Val> {
        conditions.into_iter().reduce(|a, b| self.binary("and", &a, &b))
    }

    pub fn is_all_zero(&mut self, value: &Val) -> Val {
        let any = match value.ty.lanes {
            1 => value.clone(),
            _ => self.intrinsic_to(value.ty.times(1), "vector.reduce.or", &[value]),
        };
        self.compare_constant("eq", &any, 0)
    }

    /// The conditions for rows of 32-bit numbers with these heads not to wrap round.
    pub fn stay_in_range(&mut self, heads: &[Val], slope: i64, is_signed: bool) -> Vec<Val> {
        let allowed = unwrapped_heads(slope * (WARP / heads.len() - 1) as i64, is_signed);
        let (relation, bound) = if slope < 0 { ("ge", allowed.start()) } else { ("le", allowed.end()) };
        let test = [if is_signed { "s" } else { "u" }, relation].concat();
        heads.iter().map(|head| self.compare_constant(&test, head, *bound as u64)).collect()
    }

    pub fn index(&mut self, base: &Val, index: &Val, stride: Stride) -> Val {
        let wide = self.widen(index, stride.signed);
        let distance = self.with_constant("mul", &wide, stride.bytes.into());
        self.binary("add", base, &distance)
    }

    pub fn offset(&mut self, pointer: &str, bytes: impl Display) -> PointerName {
        match bytes.to_string().as_str() {
            "0" => pointer.into(),
            bytes => self.assign(format_args!("getelementptr i8, ptr {pointer}, i64 {bytes}")),
        }
    }

    pub fn load(&mut self, ty: Ty, pointer: &str, offset: impl Display) -> Val {
        let pointer = self.offset(pointer, offset);
        self.value(ty, format_args!("load {ty}, ptr {pointer}, align 1"))
    }

    /// Loads `count` elements from each of the `items`, a power of two of them, and gives a vector for each position.
    pub fn load_items(&mut self, items: &[PointerName], element: Ty, count: usize) -> Vec<Val> {
        let loaded: Vec<Val> = items.iter().map(|item| self.load(element.times(count), item, 0)).collect();
        if count == 1 {
            let empty = Val::named(element.times(items.len()), "poison");
            return vec![loaded.iter().enumerate().fold(empty, |lanes, (lane, one)| self.insert(&lanes, one, lane))];
        }
        let width = count.next_power_of_two();
        let padded: Vec<Val> =
            loaded.iter().map(|item| self.shuffle(item, item, width, |n| n.min(count - 1))).collect();
        let all = self.concatenate(&padded);
        (0..count).map(|position| self.shuffle(&all, &all, items.len(), |lane| lane * width + position)).collect()
    }

    /// Loads a pointer, under a name that code written earlier may already use.
    pub fn load_as(&mut self, name: &str, pointer: &str, offset: usize) {
        let pointer = self.offset(pointer, offset);
        self.line(format_args!("{name} = load ptr, ptr {pointer}"));
    }

    pub fn store(&mut self, value: &Val, pointer: &str, offset: impl Display) {
        let pointer = self.offset(pointer, offset);
        self.line(format_args!("store {value}, ptr {pointer}, align 1"));
    }

    /// Writes the `idle` lanes back as they were.
    pub fn store_blended(&mut self, lanes: &Val, pointer: &str, idle: Option<&Val>) {
        let Some(idle) = idle else { return self.store(lanes, pointer, 0) };
        // `volatile` keeps LLVM from making a masked store of it, which is slow on many CPUs.
        let old = self.value(lanes.ty, format_args!("load volatile {}, ptr {pointer}, align 1", lanes.ty));
        let merged = self.select(idle, &old, lanes);
        self.store(&merged, pointer, 0);
    }

    /// Does not touch the bytes of the `idle` lanes.
    pub fn store_masked(&mut self, lanes: &Val, pointer: &str, idle: &Val) {
        let chosen = self.with_constant("xor", idle, 1);
        let function = format!("void @llvm.masked.store.{}.p0", lanes.ty.suffix());
        self.declarations.insert(format!("declare {function}({}, ptr, i32, {})\n", lanes.ty, chosen.ty));
        self.line(format_args!("call {function}({lanes}, ptr {pointer}, i32 1, {chosen})"));
    }

    /// Touches only the bytes of the `chosen` lanes, and gives zero in the others.
    pub fn load_masked(&mut self, ty: Ty, pointer: &str, chosen: &Val) -> Val {
        let operands = [&Val::named(Ty::PTR, pointer), &Val::constant(Ty::I32, 1), chosen, &Val::constant(ty, 0)];
        self.call(ty, &format!("llvm.masked.load.{}.p0", ty.suffix()), &operands)
    }

    pub fn prefetch(&mut self, pointer: &str, offset: usize) {
        self.declarations.insert("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)\n".into());
        let pointer = self.offset(pointer, offset);
        self.line(format_args!("call void @llvm.prefetch.p0(ptr {pointer}, i32 0, i32 3, i32 1)"));
    }
}
