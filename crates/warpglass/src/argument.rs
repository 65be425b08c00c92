//! What a launch is given, and whether it fits the kernel's parameters.

use bytemuck::NoUninit;
use report::text::counted;

use crate::{Device, Number, Parameter, Takes, Type};

/// What a kernel's parameter can be given: a [`Buffer`](crate::Buffer), a number, or any other plain data.
///
/// A number is converted to its parameter's type as in C, except that it must be in range, and that a float never
/// becomes an integer. Other data must have its parameter's size.
pub trait Argument {
    /// What the kernel gets.
    fn value(&self) -> Value;
}

/// An argument of a type that is known only at run time, or that is made of others.
///
/// ```
/// use warpglass::Value;
///
/// let gpu = warpglass::Device::new()?;
/// let elements = gpu.zeros::<f32>(12)?;
/// // For a parameter of type `struct Matrix { int width, height; float* elements; }`.
/// let matrix = Value::fields(&[&4, &3, &elements]);
/// # Ok::<(), warpglass::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Value(ValueForm);

#[derive(Clone, Debug)]
enum ValueForm {
    /// It takes its parameter's type.
    Literal(Number),
    Data {
        of: Option<Type>,
        bytes: Vec<u8>,
        alignment: usize,
    },
    Null,
    Pointer {
        device: u64,
        address: u64,
        element: Option<Type>,
    },
    Fields(Vec<Value>),
}

impl<T: NoUninit> Argument for T {
    fn value(&self) -> Value {
        Value(ValueForm::Data {
            of: Type::of::<T>(),
            bytes: bytemuck::bytes_of(self).to_vec(),
            alignment: align_of::<T>(),
        })
    }
}

impl Argument for Value {
    fn value(&self) -> Value {
        self.clone()
    }
}

/// Why a value does not fit: what it is, and what to do.
pub(crate) struct Misfit {
    pub given: String,
    pub help: String,
}

impl Value {
    /// A null pointer.
    pub fn null() -> Value {
        Value(ValueForm::Null)
    }

    /// A number that takes the type of its parameter.
    pub fn literal(number: Number) -> Value {
        Value(ValueForm::Literal(number))
    }

    /// A number of this type, if it fits.
    pub fn scalar(of: Type, number: Number) -> Option<Value> {
        let bytes = of.encode(number)?[..of.size()].to_vec();
        Some(Value(ValueForm::Data { of: Some(of), bytes, alignment: of.size() }))
    }

    /// A struct with these members, laid out as in C. Only its size can be checked against the parameter.
    pub fn fields(members: &[&dyn Argument]) -> Value {
        Value(ValueForm::Fields(members.iter().map(|member| member.value()).collect()))
    }

    /// The same pointer, to elements of another type.
    pub fn pointing_to(mut self, to: Type) -> Value {
        if let ValueForm::Pointer { element, .. } = &mut self.0 {
            *element = Some(to);
        }
        self
    }

    pub(crate) fn pointer(device: &Device, address: u64, element: Option<Type>) -> Value {
        Value(ValueForm::Pointer { device: device.id, address, element })
    }

    /// The bytes that the parameter gets.
    pub(crate) fn fit(&self, parameter: &Parameter, device: &Device) -> Result<Vec<u8>, Misfit> {
        let misfit = |help: &str| Misfit { given: self.describe(), help: help.to_owned() };
        let (is_typed, number) = match &self.0 {
            ValueForm::Literal(number) => (false, Some(*number)),
            ValueForm::Data { of, bytes, .. } => (true, of.map(|of| of.decode(bytes))),
            _ => (true, None),
        };
        let encode = |number, types: &[Type]| {
            let bytes = types.iter().find_map(|it| Some(it.encode(number)?[..it.size()].to_vec()));
            bytes.ok_or_else(|| misfit("that is out of the parameter's range"))
        };
        match (&self.0, number, parameter.takes) {
            (ValueForm::Pointer { element: Some(given), .. }, _, Takes::Pointer(Some(wanted)))
                if !may_stand_for(*given, wanted) =>
            {
                return Err(misfit(&format!("give it a buffer of {wanted}")));
            }
            (ValueForm::Pointer { .. } | ValueForm::Null, _, Takes::Number(_)) => {
                return Err(misfit("give it a number"));
            }
            (ValueForm::Literal(Number::Integer(0)), _, Takes::Pointer(_)) => return Ok(vec![0; parameter.size]),
            (ValueForm::Literal(_) | ValueForm::Data { .. } | ValueForm::Fields(_), _, Takes::Pointer(_)) => {
                return Err(misfit("give it a buffer"));
            }
            (_, Some(number), Takes::Number(wanted)) if wanted.is_float() => return encode(number, &[wanted]),
            (_, Some(Number::Float(_)), Takes::Number(_) | Takes::Integer) => {
                return Err(misfit("give it a whole number"));
            }
            (_, Some(number), Takes::Number(wanted)) => return encode(number, &[wanted]),
            (_, Some(number), Takes::Integer) => {
                let fits = |it: &Type| !it.is_float() && it.size() == parameter.size;
                return encode(number, &Type::all().filter(fits).collect::<Vec<_>>());
            }
            _ if !is_typed => return Err(misfit("only its size is known, so give the value a type")),
            _ => {}
        }
        let (mut bytes, _) = self.lay_out(device).map_err(misfit)?;
        if matches!(self.0, ValueForm::Fields(_)) {
            bytes.resize(bytes.len().next_multiple_of(parameter.alignment), 0);
        }
        if bytes.len() != parameter.size {
            return Err(misfit(&format!("it takes {}, not {}", counted(parameter.size as u64, "byte"), bytes.len())));
        }
        Ok(bytes)
    }

    /// The bytes as they are, and their alignment.
    fn lay_out(&self, on: &Device) -> Result<(Vec<u8>, usize), &'static str> {
        match &self.0 {
            ValueForm::Literal(_) => Err("give each member of a struct a type"),
            ValueForm::Data { bytes, alignment, .. } => Ok((bytes.clone(), *alignment)),
            ValueForm::Null => Ok((vec![0; 8], 8)),
            ValueForm::Pointer { device, .. } if *device != on.id => Err("the buffer belongs to another device"),
            ValueForm::Pointer { address, .. } => Ok((address.to_le_bytes().to_vec(), 8)),
            ValueForm::Fields(members) => {
                let mut bytes = Vec::new();
                let mut widest = 1;
                for member in members {
                    let (more, alignment) = member.lay_out(on)?;
                    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
                    bytes.extend(more);
                    widest = widest.max(alignment);
                }
                bytes.resize(bytes.len().next_multiple_of(widest), 0);
                Ok((bytes, widest))
            }
        }
    }

    fn describe(&self) -> String {
        match &self.0 {
            ValueForm::Literal(number) => format!("the number {number}"),
            ValueForm::Data { of: Some(of), bytes, .. } => format!("the {of} {}", of.decode(bytes)),
            ValueForm::Data { bytes, .. } => counted(bytes.len() as u64, "byte"),
            ValueForm::Null => "a null pointer".to_owned(),
            ValueForm::Pointer { element: Some(element), .. } => format!("a buffer of {element}"),
            ValueForm::Pointer { .. } => "a buffer".to_owned(),
            ValueForm::Fields(members) => format!("a struct of {}", counted(members.len() as u64, "member")),
        }
    }
}

/// Integers of one size differ only in how they print, and Rust has nothing but `u16` to hold a half in.
fn may_stand_for(given: Type, wanted: Type) -> bool {
    given == wanted || given.size() == wanted.size() && (given == Type::U16 || !given.is_float() && !wanted.is_float())
}
