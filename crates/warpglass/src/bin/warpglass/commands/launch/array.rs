//! A buffer's values on the host, and the ways to make them.

use std::path::Path;

use report::text::{bytes, counted};
use warpglass::{Number, Result, Type};

use super::spec::{BufferSpec, Fill};
use super::{npy, refuse};

/// Random integers stay below this unless told otherwise, so that sums do not overflow.
const RANDOM_INTEGERS_BELOW: i128 = 100;

/// Little-endian elements in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct HostArray {
    pub element: Type,
    pub shape: Vec<usize>,
    /// Empty while it is unset.
    pub bytes: Vec<u8>,
}

impl HostArray {
    /// `random` values follow from the seed and nothing else. The array may take `room` bytes.
    pub fn new(contents: &BufferSpec, seed: [u64; 2], room: u64) -> Result<HostArray> {
        let BufferSpec { element, shape, fill } = contents;
        let listed = match fill {
            Fill::File(path) => return HostArray::from_file(path, *element, shape.as_deref()),
            Fill::Values(values) => values.len(),
            _ => 0,
        };
        let element = element.unwrap_or(Type::F32);
        let shape = shape.clone().unwrap_or(vec![listed]);
        let blank = HostArray { element, shape, bytes: Vec::new() };
        let size = blank.shape.iter().try_fold(element.size(), |size, side| size.checked_mul(*side));
        if size.is_none_or(|size| size as u64 > room) {
            return Err(refuse(format!("{} does not fit the device's {}", blank.declaration(), bytes(room)), ""));
        }
        match fill {
            Fill::Values(values) if listed == 1 => blank.repeating(values[0]),
            Fill::Values(values) if listed == blank.len() => blank.filled(|at| values[at]),
            Fill::Values(_) => {
                let message = format!("{} was given {}", blank.declaration(), counted(listed as u64, "value"));
                Err(refuse(message, "give one value for each element, or one for all"))
            }
            Fill::Count => blank.filled(|at| counting(element, at)),
            Fill::Random(range) => blank.random(*range, seed),
            Fill::Unset | Fill::File(_) => Ok(blank),
        }
    }

    fn from_file(path: &Path, element: Option<Type>, shape: Option<&[usize]>) -> Result<HostArray> {
        let mut array = npy::read(path)?;
        let wanted = HostArray { element: element.unwrap_or(array.element), shape: Vec::new(), bytes: Vec::new() };
        let wanted = HostArray { shape: shape.unwrap_or(&array.shape).to_vec(), ..wanted };
        // A flat array fits any shape of its length. Two matrices of different shapes are a mistake.
        let long_sides = |array: &HostArray| array.shape.iter().copied().filter(|side| *side != 1).collect::<Vec<_>>();
        let own = long_sides(&array);
        let other = long_sides(&wanted);
        if array.len() != wanted.len() || own.len() > 1 && other.len() > 1 && own != other {
            let held = array.declaration();
            let wanted = wanted.declaration();
            return Err(refuse(format!("{} holds {held}, which is not the shape of {wanted}", path.display()), ""));
        }
        if wanted.element == array.element {
            array.shape = wanted.shape;
            return Ok(array);
        }
        wanted.filled(|at| array.get(at)).map_err(|error| refuse(format!("in {}, {error}", path.display()), ""))
    }

    fn random(self, range: Option<[Number; 2]>, [seed, stream]: [u64; 2]) -> Result<HostArray> {
        let start = mix(mix(seed).wrapping_add(stream));
        let bits = move |at: usize| mix(start.wrapping_add((at as u64).wrapping_mul(GOLDEN_RATIO)));
        if let Some(fraction_bits) = self.element.fraction_bits() {
            // No more bits than the type has, or rounding could reach the end of the range.
            let unit = |at| (bits(at) >> (63 - fraction_bits)) as f64 / (2u64 << fraction_bits) as f64;
            let [low, high] = range.map_or([0.0, 1.0], |range| range.map(Number::to_f64));
            if !(high - low).is_finite() {
                return Err(refuse("the range of `random` must be finite", ""));
            }
            return self.filled(|at| Number::Float(low + (high - low) * unit(at)));
        }
        let usual = [0, if self.element == Type::Bool { 2 } else { RANDOM_INTEGERS_BELOW }].map(Number::Integer);
        let bounds = range.unwrap_or(usual).map(|bound| bound.to_integer().filter(|it| it.unsigned_abs() <= 1 << 64));
        let [Some(low), Some(high)] = bounds else {
            return Err(refuse(format!("the range of `random` must be whole numbers for {}", self.element), ""));
        };
        self.filled(|at| Number::Integer(low + i128::from(bits(at)) % (high - low)))
    }

    fn repeating(self, value: Number) -> Result<HostArray> {
        let one = HostArray { shape: vec![1; self.shape.len()], ..self.clone() }.filled(|_| value)?;
        Ok(HostArray { bytes: self.tiled(&one.bytes)?, ..self })
    }

    /// As many bytes as it has, that repeat a pattern.
    pub fn tiled(&self, pattern: &[u8]) -> Result<Vec<u8>> {
        let mut bytes = self.room()?;
        bytes.extend(pattern.iter().take(self.size()));
        while bytes.len() < self.size() {
            bytes.extend_from_within(..bytes.len().min(self.size() - bytes.len()));
        }
        Ok(bytes)
    }

    fn room(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let reserved = bytes.try_reserve_exact(self.size());
        reserved.map(|()| bytes).map_err(|_| refuse(format!("this machine has no room for {}", self.declaration()), ""))
    }

    fn filled(mut self, value: impl Fn(usize) -> Number) -> Result<HostArray> {
        let mut bytes = self.room()?;
        let size = self.element.size();
        for at in 0..self.len() {
            let Some(encoded) = self.element.encode(value(at)) else {
                let index = self.index(at);
                let element = self.element;
                return Err(refuse(format!("element {index} is {}, which {element} cannot hold", value(at)), ""));
            };
            bytes.extend_from_slice(&encoded[..size]);
        }
        self.bytes = bytes;
        Ok(self)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |len, side| len.saturating_mul(*side))
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.len().saturating_mul(self.element.size())
    }

    pub fn is_unset(&self) -> bool {
        self.bytes.len() < self.size()
    }

    pub fn get(&self, at: usize) -> Number {
        self.element.decode(&self.bytes[at * self.element.size()..])
    }

    /// `f32[64,64]`
    pub fn declaration(&self) -> String {
        format!("{}{}", self.element, bracketed(&self.shape))
    }

    /// `[2,17]`, of the element at this place in memory.
    pub fn index(&self, mut at: usize) -> String {
        let mut index = vec![0; self.shape.len()];
        for (coordinate, side) in index.iter_mut().zip(&self.shape).rev() {
            *coordinate = at % side;
            at /= side;
        }
        bracketed(&index)
    }
}

fn bracketed(numbers: &[usize]) -> String {
    format!("[{}]", numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
}

/// Integers wrap around, as they would in C.
fn counting(element: Type, at: usize) -> Number {
    match element {
        Type::Bool => Number::Integer(at as i128 % 2),
        _ if element.is_float() => Number::Integer(at as i128),
        _ => element.decode(&(at as u64).to_le_bytes()),
    }
}

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64. It is written out because saved outputs rely on the same values in every release.
fn mix(state: u64) -> u64 {
    let bits = state.wrapping_add(GOLDEN_RATIO);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
pub mod tests {
    use super::super::spec::Spec;
    use super::*;

    pub fn array(text: &str) -> HostArray {
        let Ok(Spec::Buffer(contents)) = text.parse() else { panic!("{text} is no buffer") };
        HostArray::new(&contents, [0, 1], 1 << 20).unwrap()
    }

    pub fn values(array: &HostArray) -> Vec<f64> {
        (0..array.len()).map(|at| array.get(at).to_f64()).collect()
    }

    #[test]
    fn the_generator_is_splitmix64() {
        assert_eq!([0, GOLDEN_RATIO].map(mix), [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }

    #[test]
    fn random_values_fill_their_range_and_stay_in_it() {
        for (text, low, high) in [
            ("bf16[4000]=random", 0.0, 1.0),
            ("f32[4000]=random(-2,2)", -2.0, 2.0),
            ("i8[4000]=random(-128,128)", -128.0, 128.0),
        ] {
            let values = values(&array(text));
            let edge = (high - low) / 100.0;
            assert!(values.iter().all(|value| (low..high).contains(value)), "{text}");
            assert!(values.iter().any(|it| *it < low + edge) && values.iter().any(|it| *it > high - edge), "{text}");
        }
    }

    #[test]
    fn counting_wraps_integers() {
        assert_eq!(values(&array("i8[300]=count"))[126..130], [126.0, 127.0, -128.0, -127.0]);
        assert_eq!(values(&array("f16[2,2]=count")), [0.0, 1.0, 2.0, 3.0]);
    }
}
