//! Finds the PTX in what a program points at: a wrapper, a fat binary, or text.

use gpu::{Call, PtxSource, Result};
use ptx::fatbin::{HEADER_SIZE, WRAPPER_MAGIC, container_size};

use crate::abi::In;

/// What nvcc puts around a fat binary.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    container: In<u8>,
    /// After a device link, the containers of the linked objects, ended by null. Only they hold PTX.
    linked: In<In<u8>>,
}

const LINKED_VERSION: u32 = 2;
/// Stands between the texts of a bundle: ASCII's file separator.
const SEPARATOR: u8 = 0x1c;

pub fn sources(call: &Call, image: In<u8>) -> Result<Vec<PtxSource>> {
    let read = |image| sources_in(call, bytes(image)?);
    if !starts_with(image, &WRAPPER_MAGIC.to_le_bytes())? {
        return read(image);
    }
    let wrapper = image.cast::<Wrapper>().get()?;
    if wrapper.version != LINKED_VERSION || wrapper.linked.is_null() {
        return read(wrapper.container);
    }
    let containers =
        (0..).map_while(|index| wrapper.linked.get_at(index).ok().filter(|container| !container.is_null()));
    let (sources, errors): (Vec<_>, Vec<_>) = containers.map(read).partition(Result::is_ok);
    // A library may have been linked in without PTX. What is missing is named if it is reached.
    if sources.is_empty() { errors } else { sources }.into_iter().collect::<Result<Vec<_>>>().map(|all| all.concat())
}

/// The bytes that a registered image holds, unless it comes from a device link.
pub fn size(image: In<u8>) -> Option<usize> {
    let is_wrapper = starts_with(image, &WRAPPER_MAGIC.to_le_bytes()).ok()?;
    let wrapper = is_wrapper.then(|| image.cast::<Wrapper>().get().ok())??;
    (wrapper.version != LINKED_VERSION).then(|| bytes(wrapper.container).ok())?.map(<[u8]>::len)
}

/// Like [`sources`], for bytes of known length, which are no wrapper.
pub fn sources_in(call: &Call, bytes: &[u8]) -> Result<Vec<PtxSource>> {
    let read = |image| PtxSource::from_image(image, call.model().sm_version());
    if str::from_utf8(bytes).is_ok() {
        bytes.split(|byte| *byte == SEPARATOR).map(read).collect()
    } else {
        Ok(vec![read(bytes)?])
    }
}

/// One image, ended by a NUL, from which [`sources_in`] gets the sources back.
pub fn bundle(sources: &[PtxSource]) -> Vec<u8> {
    let mut bundle = sources.iter().map(|source| source.ptx.as_bytes()).collect::<Vec<_>>().join(&SEPARATOR);
    bundle.push(0);
    bundle
}

/// Stops at the first difference, so that it never reads past the end of a short text.
fn starts_with(image: In<u8>, prefix: &[u8]) -> Result<bool> {
    image.get()?;
    Ok(prefix.iter().enumerate().all(|(index, byte)| image.get_at(index).ok() == Some(*byte)))
}

/// A container says how long it is. Anything else is taken up to its first NUL, which is enough to tell a cubin.
fn bytes<'a>(image: In<u8>) -> Result<&'a [u8]> {
    let text = image.cast().c_str()?.to_bytes();
    let is_binary = text.len() >= 4 && !text[..4].is_ascii();
    match if is_binary { container_size(image.bytes(HEADER_SIZE)?) } else { None } {
        Some(size) => image.bytes(size),
        None => Ok(text),
    }
}
