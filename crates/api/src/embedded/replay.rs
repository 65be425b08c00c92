//! Replays a saved launch, once the tensor maps of a real driver have been made anew for this GPU.

use std::path::Path;

use embed::{EmbedResult, Refusal, Replayed};
use gpu::tensor_map::{TensorMap, Window};
use gpu::{Call, Error, Result, require};
use saved::PlacedMap;

pub fn read(path: &Path) -> EmbedResult<saved::Launch> {
    saved::Launch::read(path).map_err(|error| Refusal::because(error.to_string()))
}

pub fn run(call: &Call, mut launch: saved::Launch) -> Result<Replayed> {
    for PlacedMap { buffer, offset, map } in std::mem::take(&mut launch.tensor_maps) {
        let encoded = call.encode_tensor_map(&translated(call, map)?)?;
        let places = match buffer.map(|position| launch.buffers.get_mut(position)) {
            None => vec![&mut launch.parameters],
            // The GPU's results hold the map too.
            Some(buffer) => buffer.into_iter().flat_map(|buffer| [&mut buffer.before, &mut buffer.after]).collect(),
        };
        let rooms = places.into_iter().filter_map(|bytes| bytes.get_mut(offset..)?.first_chunk_mut());
        rooms.for_each(|room| *room = encoded);
    }
    let gpu::Replayed { gap, mismatch } = call.replay(&launch)?;
    Ok(Replayed { gap, mismatch })
}

fn translated(call: &Call, map: saved::TensorMap) -> Result<TensorMap> {
    let saved::TensorMap { element, rank, address, sizes, strides, steps, window, interleave, swizzle, fill } = map;
    let least_rank = if matches!(window, saved::Window::Tile(_)) { 1 } else { 3 };
    require((least_rank..=sizes.len()).contains(&(rank as usize)), "a saved tensor map has a wrong rank")?;
    let interleave = TensorMap::INTERLEAVES.get(interleave as usize);
    Ok(TensorMap {
        address,
        element: call.tensor_element(element)?,
        rank: rank as usize,
        sizes,
        strides,
        steps,
        window: match window {
            saved::Window::Tile(sides) => Window::Tile(sides),
            saved::Window::Im2col { channels, pixels, lower, upper } => {
                Window::Im2col { channels, pixels, lower, upper }
            }
        },
        interleave: *interleave.ok_or_else(|| Error::invalid("a saved tensor map has an unknown interleave"))?,
        swizzle: call.tensor_swizzle(swizzle)?,
        fills_with_nan: fill == 1,
    })
}
