//! Tensor maps, from the driver's arguments.

use gpu::tensor_map::{EncodedMap, MAX_RANK, TensorMap, Window};
use gpu::{Call, Error, Result, require};

use crate::abi::{Address, In, Out};
use crate::entry::calls;

/// What both kinds of map are made from.
struct TensorMapArguments {
    element: u32,
    rank: u32,
    address: Address,
    sizes: In<u64>,
    strides: In<u64>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
}

/// The first `count` numbers of an argument, which must not be null even if there are none.
fn leading<T: Copy + Default, const N: usize>(name: &str, numbers: In<T>, count: usize) -> Result<[T; N]> {
    require(!numbers.is_null(), &format!("`{name}` is null"))?;
    let mut array = [T::default(); N];
    array[..count].copy_from_slice(&numbers.list(count)?);
    Ok(array)
}

/// `number`, if it is one of an enumeration's `count` values.
fn among(count: usize, number: u32, enumeration: &str) -> Result<usize> {
    require((number as usize) < count, &format!("{number} is no `{enumeration}`")).map(|()| number as usize)
}

impl TensorMapArguments {
    fn encode(self, call: &Call, least_rank: usize, window: impl Fn(usize) -> Result<Window>) -> Result<EncodedMap> {
        let rank = self.rank as usize;
        if !(least_rank..=MAX_RANK).contains(&rank) {
            return Err(Error::invalid(format!("`tensorRank` is {rank}, not {least_rank} to {MAX_RANK}")));
        }
        // How much L2 fetches at once changes no result.
        among(4, self.promotion, "CUtensorMapL2promotion")?;
        let interleave = among(TensorMap::INTERLEAVES.len(), self.interleave, "CUtensorMapInterleave")?;
        call.encode_tensor_map(&TensorMap {
            address: self.address,
            element: call.tensor_element(self.element)?,
            rank,
            sizes: leading("globalDim", self.sizes, rank)?,
            strides: leading("globalStrides", self.strides, rank - 1)?,
            steps: leading("elementStrides", self.steps, rank)?,
            window: window(rank)?,
            interleave: TensorMap::INTERLEAVES[interleave],
            swizzle: call.tensor_swizzle(self.swizzle)?,
            fills_with_nan: among(2, self.fill, "CUtensorMapFloatOOBfill")? == 1,
        })
    }
}

calls! {
    fn cuTensorMapEncodeTiled(
        call, map: Out<EncodedMap>, element: u32, rank: u32, address: Address, sizes: In<u64>, strides: In<u64>,
        sides: In<u32>, steps: In<u32>, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        let arguments = TensorMapArguments { element, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill };
        map.set_with(|| arguments.encode(call, 1, |rank| leading("boxDim", sides, rank).map(Window::Tile)))
    }

    fn cuTensorMapEncodeIm2col(
        call, map: Out<EncodedMap>, element: u32, rank: u32, address: Address, sizes: In<u64>, strides: In<u64>,
        lower: In<i32>, upper: In<i32>, channels: u32, pixels: u32, steps: In<u32>, interleave: u32, swizzle: u32,
        promotion: u32, fill: u32,
    ) {
        let arguments = TensorMapArguments { element, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill };
        let window = |rank| {
            let lower = leading("pixelBoxLowerCorner", lower, rank - 2)?;
            let upper = leading("pixelBoxUpperCorner", upper, rank - 2)?;
            Ok(Window::Im2col { channels, pixels, lower, upper })
        };
        map.set_with(|| arguments.encode(call, 3, window))
    }

    fn cuTensorMapReplaceAddress(call, map: Out<EncodedMap>, address: Address) {
        let mut bytes = map.get()?;
        call.replace_tensor_address(&mut bytes, address)?;
        map.set(bytes)
    }
}
