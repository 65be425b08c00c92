//! The grammar of `--arg` and its kin.

use std::path::PathBuf;
use std::str::FromStr;

use warpglass::internal::split_list;
use warpglass::{Dim, Number, Type, Value};

type SpecResult<T> = Result<T, String>;

/// One argument. Its buffers are first [`BufferSpec`] to make, and then arrays.
#[derive(Clone, Debug)]
pub enum Spec<B> {
    Value(Value),
    Buffer(B),
    /// The buffer of an earlier argument.
    Same(String),
    Struct(Vec<Spec<B>>),
}

/// What is left out comes from the file or the list.
#[derive(Clone, Debug, PartialEq)]
pub struct BufferSpec {
    pub element: Option<Type>,
    pub shape: Option<Vec<usize>>,
    pub fill: Fill,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    Unset,
    Count,
    /// From the first, and below the second.
    Random(Option<[Number; 2]>),
    /// A single one is repeated.
    Values(Vec<Number>),
    File(PathBuf),
}

/// `[NAME=]VALUE`
#[derive(Clone, Debug)]
pub struct Named<T> {
    pub name: Option<String>,
    pub value: T,
}

impl<B> Spec<B> {
    pub fn try_map<C, E>(&self, make: &mut impl FnMut(&B) -> Result<C, E>) -> Result<Spec<C>, E> {
        Ok(match self {
            Spec::Value(value) => Spec::Value(value.clone()),
            Spec::Buffer(buffer) => Spec::Buffer(make(buffer)?),
            Spec::Same(name) => Spec::Same(name.clone()),
            Spec::Struct(members) => Spec::Struct(members.iter().map(|it| it.try_map(make)).collect::<Result<_, _>>()?),
        })
    }
}

impl FromStr for Spec<BufferSpec> {
    type Err = String;

    fn from_str(text: &str) -> SpecResult<Self> {
        let text = text.trim();
        if let Some(members) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            return Ok(Spec::Struct(split_list(members).into_iter().map(str::parse).collect::<SpecResult<_>>()?));
        }
        if let Some(contents) = contents(text)? {
            return match (&contents.fill, contents.element, text.contains('[')) {
                (Fill::Values(values), Some(element), false) if values.len() == 1 => {
                    let scalar = Value::scalar(element, values[0]).map(Spec::Value);
                    scalar.ok_or_else(|| format!("{element} cannot hold {}", values[0]))
                }
                _ => Ok(Spec::Buffer(contents)),
            };
        }
        match (text, text.strip_prefix('@'), number(text)) {
            ("null" | "nullptr" | "NULL", ..) => Ok(Spec::Value(Value::null())),
            (_, Some(name), _) => Ok(Spec::Same(name.to_owned())),
            (.., Some(number)) => Ok(Spec::Value(Value::literal(number))),
            _ => match text.split_once(['[', '=']) {
                Some((name, _)) => Err(format!("`{name}` is no type; the types are {}", type_names())),
                None => Err("expected a number, a buffer such as 'f32[1000]=random', or a .npy file".to_owned()),
            },
        }
    }
}

fn type_names() -> String {
    Type::all().map(|it| it.to_string()).collect::<Vec<_>>().join(", ")
}

/// `TYPE[SHAPE]=FILL`, `TYPE[SHAPE]`, `TYPE=FILL` or `FILE`. None if it is nothing of the sort.
fn contents(text: &str) -> SpecResult<Option<BufferSpec>> {
    let (head, fill) = text.split_once(['=', ':']).map_or((text, None), |(head, fill)| (head.trim(), Some(fill)));
    let (name, brackets) = head.split_at(head.find('[').unwrap_or(head.len()));
    let element = Type::named(name.trim()).filter(|_| fill.is_some() || !brackets.is_empty());
    if element.is_none() {
        // In `f23[8]=a.npy` the type is mistyped, but a file's name may hold anything.
        let is_file = is_npy(text) && (brackets.is_empty() || fill.is_none() || std::path::Path::new(text).exists());
        return Ok(is_file.then(|| BufferSpec { element, shape: None, fill: Fill::File(text.into()) }));
    }
    let fill = fill.map_or(Ok(Fill::Values(vec![Number::Integer(0)])), str::parse)?;
    let shape = (!["", "[]"].contains(&brackets)).then(|| shape(brackets)).transpose()?;
    if shape.is_none() && !(matches!(fill, Fill::File(_) | Fill::Values(_)) && head != text) {
        return Err(format!("the buffer needs a length, as in '{name}[1000]'"));
    }
    Ok(Some(BufferSpec { element, shape, fill }))
}

/// `[1000]`, `[64,64]`, `[64x64]` or `[64][64]`.
fn shape(brackets: &str) -> SpecResult<Vec<usize>> {
    let inside = brackets.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).map(|it| it.replace("][", ","));
    let side = |text: &str| number(text)?.to_integer()?.try_into().ok();
    let sides = inside.and_then(|inside| {
        // The `x` of `0x100` starts no dimension.
        let parts = inside.split(',').flat_map(|part| part.split(|c| c == 'x' && !part.trim_start().starts_with("0x")));
        parts.map(side).collect::<Option<Vec<usize>>>()
    });
    match sides {
        Some(_) if brackets.contains(",0") && !brackets.contains(",0]") => {
            Err(format!("in `{brackets}` a comma would start another dimension"))
        }
        Some(sides) => Ok(sides),
        None => Err(format!("`{brackets}` is no shape such as [1000] or [64,64]")),
    }
}

impl FromStr for Fill {
    type Err = String;

    fn from_str(text: &str) -> SpecResult<Fill> {
        let numbers = |list: &str| list.split(',').map(number).collect::<Option<Vec<_>>>();
        let text = text.trim();
        if let Some(range) = text.strip_prefix("random(").and_then(|rest| rest.strip_suffix(')')) {
            let range = numbers(range).and_then(|range| <[Number; 2]>::try_from(range).ok());
            let range = range.filter(|[low, high]| low.to_f64() < high.to_f64());
            return range
                .map(|range| Fill::Random(Some(range)))
                .ok_or("expected `random(LOW,HIGH)`, LOW < HIGH".into());
        }
        match text {
            "zero" | "zeros" => Ok(Fill::Values(vec![Number::Integer(0)])),
            "unset" => Ok(Fill::Unset),
            "count" => Ok(Fill::Count),
            "random" => Ok(Fill::Random(None)),
            _ if is_npy(text) => Ok(Fill::File(text.into())),
            _ => numbers(text.trim_matches(['[', ']'])).map(Fill::Values).ok_or_else(|| {
                format!("`{text}` is none of `zero`, `unset`, `count`, `random`, a list of numbers or a .npy file")
            }),
        }
    }
}

fn is_npy(text: &str) -> bool {
    [".npy", ".npz"].iter().any(|extension| text.to_ascii_lowercase().ends_with(extension))
}

/// As C writes it, give or take: `-3`, `0xff`, `1_000`, `1e6`, `2.5f`, `inf`, `true`.
fn number(text: &str) -> Option<Number> {
    let text = text.trim().replace('_', "").to_ascii_lowercase();
    let (sign, digits) = text.strip_prefix('-').map_or((1, &*text), |digits| (-1, digits));
    let whole = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => digits.trim_end_matches(['u', 'l']).parse().ok(),
    };
    if let Some(whole) = whole.or(["false", "true"].iter().position(|it| *it == text).map(|it| it as u64)) {
        return Some(Number::Integer(sign * i128::from(whole)));
    }
    let real: f64 = text.parse().ok().or_else(|| text.strip_suffix('f')?.parse().ok())?;
    let real = (!real.is_infinite() || text.contains("inf")).then_some(Number::Float(real))?;
    Some(real.to_integer().filter(|_| !text.contains(['.', 'f'])).map_or(real, Number::Integer))
}

fn named(text: &str) -> Named<&str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.:".contains(c));
    match text.split_once('=').filter(|(name, _)| is_name(name)) {
        Some((name, value)) => Named { name: Some(name.to_owned()), value },
        None => Named { name: None, value: text },
    }
}

pub fn variable(text: &str) -> SpecResult<(String, BufferSpec)> {
    let Named { name, value } = named(text);
    let contents = contents(value)?.filter(|contents| contents.fill != Fill::Unset);
    name.zip(contents).ok_or("expected a name and typed values, such as 'mask=f32[9]=count' or 'n=i32=5'".into())
}

pub fn saving(text: &str) -> SpecResult<Named<PathBuf>> {
    let Named { name, value } = named(text);
    let is_fit = value.to_ascii_lowercase().ends_with(".npy");
    is_fit.then(|| Named { name, value: value.into() }).ok_or("the file's name must end in .npy".into())
}

pub fn expectation(text: &str) -> SpecResult<Named<Fill>> {
    let Named { name, value } = named(text);
    match value.parse()? {
        Fill::Unset | Fill::Random(_) => Err(format!("`{value}` names no values to expect")),
        value => Ok(Named { name, value }),
    }
}

pub fn tolerance(text: &str) -> SpecResult<f64> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or("expected a number such as 1e-4".into())
}

pub fn sides(text: &str) -> SpecResult<Dim> {
    let sides = text.trim_matches(['(', ')']).split([',', 'x']).map(|side| side.trim().parse().ok());
    match sides.collect::<Option<Vec<u32>>>().as_deref() {
        Some(&[x]) => Ok(x.into()),
        Some(&[x, y]) => Ok([x, y].into()),
        Some(&[x, y, z]) => Ok([x, y, z].into()),
        _ => Err("expected one to three numbers, such as 256 or 16,16".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_people_write_them() {
        let whole = ["-3", "0xFF", "1_000", "1e6", "4u", "true", "18446744073709551615"].map(number);
        assert_eq!(whole, [-3, 255, 1000, 1_000_000, 4, 1, u64::MAX.into()].map(|it| Some(Number::Integer(it))));
        let real = ["2.0", "2.5f", "1e-3", "1e300", "-inf"].map(number);
        assert_eq!(real, [2.0, 2.5, 1e-3, 1e300, f64::NEG_INFINITY].map(|it| Some(Number::Float(it))));
        assert_eq!(["", "-", "1,5", "--1", "n", "1e999"].map(number), [None; 6]);
    }

    #[test]
    fn buffers_have_several_spellings() {
        let read = |text| contents(text).unwrap().unwrap();
        for text in ["f32[2,3]=count", "float[2x3]=count", "f32[2][3] = count"] {
            assert_eq!(read(text), BufferSpec { element: Some(Type::F32), shape: Some(vec![2, 3]), fill: Fill::Count });
        }
        assert_eq!(read("u8[0x100,2]").shape, Some(vec![256, 2]));
        assert_eq!(read("u8[4]").fill, read("u8[4]=zero").fill);
        assert_eq!(read("f16[]=x=1.npy").fill, Fill::File("x=1.npy".into()));
        assert_eq!(read("runs/n=4/a[0].NPY").element, None);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("f23[8]=a.npy", "`f23` is no type"),
            ("f32=random", "needs a length"),
            ("f32[]", "needs a length"),
            ("f32[n]=zero", "no shape"),
            ("f32[1,000]", "another dimension"),
            ("f32[8]=ones", "`ones` is none of"),
            ("f32[8]=random(1,1)", "LOW < HIGH"),
            ("u8=256", "u8 cannot hold 256"),
            ("data.csv", "or a .npy file"),
        ] {
            let message = text.parse::<Spec<BufferSpec>>().unwrap_err();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
