//! What a kernel takes. PTX has only sizes and rough types; a mangled name has C++ types, and the source has names.

mod declaration;

use std::fmt;

use crate::Type;

/// A kernel's name and parameters. It prints as a C++ declaration.
#[derive(Clone, Debug)]
pub struct Signature {
    /// As it is launched in C++: `reduce<float, 256>`.
    pub name: String,
    /// In order.
    pub parameters: Vec<Parameter>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Where no name is known, `arg0` for the first, and so on.
    pub name: String,
    /// Its type in C++, or else in PTX.
    pub declared: String,
    /// What it can be given.
    pub takes: Takes,
    /// In bytes.
    pub size: usize,
    pub(crate) offset: usize,
    pub(crate) alignment: usize,
}

/// What a parameter can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// A buffer: of this type, or of any if the pointer is to `void`, a struct or a pointer.
    Pointer(Option<Type>),
    /// A number of this type.
    Number(Type),
    /// An integer whose sign is not known. Where there is nothing but PTX, one of 8 bytes may be a pointer.
    Integer,
    /// Anything of its size: it is a struct, or PTX's untyped bits.
    Bytes,
}

impl Parameter {
    /// Whether it is a pointer through which the kernel promises not to write.
    pub fn is_read_only(&self) -> bool {
        let pointee = self.declared.rsplit_once('*').map(|(pointee, _)| pointee);
        pointee
            .is_some_and(|pointee| words(pointee.rsplit(['*', '>']).next().unwrap_or_default()).any(|w| w == "const"))
    }
}

impl Signature {
    /// `source` is the text that the kernel was compiled from, or nothing.
    pub(crate) fn new(symbol: &str, in_ptx: &[embed::Parameter], source: &str) -> Signature {
        let name = report::kernel_name(symbol);
        let in_source = declaration::parameters(source, bare_name(&name), in_ptx.len());
        let demangled = report::demangle(symbol);
        let in_symbol = parameter_list(&demangled).map(split_list).filter(|types| types.len() == in_ptx.len());
        let parameter = |(position, ptx): (usize, &embed::Parameter)| {
            let written = in_source.get(position).and_then(Option::as_ref);
            let cpp = in_symbol.as_ref().map(|types| types[position]).or(written.map(|it| it.declared.as_str()));
            let own_name = Some(&ptx.name).filter(|name| !name.ends_with(&format!("param_{position}")));
            let in_ptx = ptx.ptx_type.as_ref().map_or_else(|| format!(".b8[{}]", ptx.size), |name| format!(".{name}"));
            Parameter {
                name: written.and_then(|it| it.name.as_ref()).or(own_name).cloned().unwrap_or(format!("arg{position}")),
                declared: cpp.map_or(in_ptx, str::to_owned),
                takes: takes(cpp, ptx),
                size: ptx.size,
                offset: ptx.offset,
                alignment: ptx.alignment.max(1),
            }
        };
        Signature { parameters: in_ptx.iter().enumerate().map(parameter).collect(), name }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|it| format!("{} {}", it.declared, it.name)).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}

fn takes(cpp: Option<&str>, ptx: &embed::Parameter) -> Takes {
    let outside_templates = cpp.and_then(|cpp| cpp.rsplit('>').next()).unwrap_or_default();
    let depth = outside_templates.matches(['*', '&']).count();
    if depth > 0 && ptx.size == 8 {
        let pointee = cpp.and_then(|cpp| cpp.split(['*', '&', '(']).next()).map(unqualified).unwrap_or_default();
        let vector_member = || Type::named(pointee.strip_suffix(['1', '2', '3', '4'])?);
        return Takes::Pointer(Type::named(&pointee).or_else(vector_member).filter(|_| depth == 1));
    }
    let scalar = cpp.and_then(|cpp| Type::named(&unqualified(cpp))).filter(|it| it.size() == ptx.size);
    match (scalar, ptx.ptx_type.as_deref()) {
        (Some(scalar), _) => Takes::Number(scalar),
        (_, Some(name)) if name.starts_with(['u', 's']) => Takes::Integer,
        (_, name) => name.and_then(Type::named).map_or(Takes::Bytes, Takes::Number),
    }
}

/// What a parameter points to, unless that is a vector, an array or anything else with parts.
pub fn scalar_pointee(parameter: &Parameter) -> Option<Type> {
    Type::named(&unqualified(&parameter.declared)).filter(|&scalar| parameter.takes == Takes::Pointer(Some(scalar)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_part(c)).filter(|word| !word.is_empty())
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn unqualified(cpp: &str) -> String {
    const IGNORED: [&str; 7] =
        ["const", "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__", "std"];
    words(cpp).filter(|word| !IGNORED.contains(word)).collect::<Vec<_>>().join(" ")
}

/// `reduce`, of `ns::reduce<float, 256>`.
pub(crate) fn bare_name(name: &str) -> &str {
    name.split('<').next().and_then(|template| template.rsplit("::").next()).unwrap_or(name)
}

/// What stands in the last pair of parentheses.
pub(crate) fn parameter_list(demangled: &str) -> Option<&str> {
    let inner = demangled.strip_suffix(')')?;
    let mut depth = 1;
    let opening = inner.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    })?;
    Some(&inner[opening + 1..])
}

/// Splits at the commas that no bracket encloses.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let items = list.split(|c| {
        depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
        c == ',' && depth == 0
    });
    if list.trim().is_empty() { Vec::new() } else { items.map(str::trim).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From parameters such as `u64 b8:12`.
    fn signature(symbol: &str, ptx: &str, source: &str) -> Signature {
        let parameter = |(position, text): (usize, &str)| {
            let size = text.strip_prefix("b8:").map_or_else(|| text[1..].parse::<usize>().unwrap() / 8, |_| 12);
            let name = format!("{symbol}_param_{position}");
            let ptx_type = (size != 12).then(|| text.to_owned());
            embed::Parameter { name, ptx_type, offset: 0, size, alignment: 4 }
        };
        Signature::new(symbol, &ptx.split(' ').enumerate().map(parameter).collect::<Vec<_>>(), source)
    }

    fn takes(signature: &Signature) -> Vec<Takes> {
        signature.parameters.iter().map(|parameter| parameter.takes).collect()
    }

    #[test]
    fn a_mangled_name_gives_the_types() {
        use {Takes::*, Type::*};
        let symbol = "_Z1mPK13__nv_bfloat16P6float4PvhPA4_fPPf5uint3s";
        let found = signature(symbol, "u64 u64 u64 u8 u64 u64 b8:12 u16", "");
        let [halves, floats] = [BF16, F32].map(|it| Pointer(Some(it)));
        let expected = [halves, floats, Pointer(None), Number(U8), floats, Pointer(None), Bytes, Number(I16)];
        assert_eq!(takes(&found), expected);
        assert!(found.parameters[0].is_read_only() && !found.parameters[1].is_read_only());
    }

    #[test]
    fn the_source_gives_names_and_the_types_of_plain_symbols() {
        let source = "template <class T, int N> __global__ void t(T* x, const T* __restrict__ y, T v = T()) {}
            extern \"C\" __global__ void c(const float in[], size_t n, real scale, Handle h) {}";
        let template = signature("_Z1tIfLi4EEvPT_PKS0_S0_", "u64 u64 f32", source);
        assert_eq!(template.to_string(), "t<float, 4>(float* x, float const* y, float v)");
        let plain = signature("c", "u64 u64 f32 u64", source);
        assert_eq!(plain.to_string(), "c(const float* in, size_t n, real scale, Handle h)");
        use {Takes::*, Type::*};
        assert_eq!(takes(&plain), [Pointer(Some(F32)), Number(U64), Number(F32), Integer]);
        assert_eq!(signature("c", "u64 b32", "").to_string(), "c(.u64 arg0, .b32 arg1)");
    }
}
