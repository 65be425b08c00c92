//! Fat binaries: the containers in which nvcc embeds device code in a host program.
//!
//! A container is a header and a run of entries, each with a header of its own and a payload that may be compressed.
//! NVIDIA does not document the layout; this is the one that open-source projects describe.

use std::io::Read;

use crate::limits;

/// The first word of the wrapper that `__cudaRegisterFatBinary` receives. Its third field points at a container.
pub const WRAPPER_MAGIC: u32 = 0x4662_43B1;

/// How many bytes [`container_size`] needs to see.
pub const HEADER_SIZE: usize = 16;

const CONTAINER_MAGIC: u32 = 0xBA55_ED50;
const ELF_MAGIC: &[u8] = b"\x7fELF";
const KIND_PTX: u64 = 1;
const KIND_CONCATENATED: u64 = 256;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ONE_ARCHITECTURE: u64 = 0x10_0000;

/// Why no PTX could be taken from an image.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The image is sound, but holds only machine code (or nothing, as after a device link).
    #[error(
        "the device code holds no PTX; rebuild it with `-arch=sm_XX` or `-gencode arch=compute_XX,code=compute_XX`"
    )]
    NoPtx,
    #[error("the device code was packed with `--concat`, which is not supported; rebuild it without that flag")]
    Concatenated,
    #[error("the fat binary is damaged: {0}")]
    Damaged(&'static str),
    #[error("the PTX is longer than the limit of {} MiB", limits::TEXT_BYTES >> 20)]
    TooLarge,
}

/// The size in bytes, header included, of the container that starts with `header`; `None` if it is no container.
pub fn container_size(header: &[u8]) -> Option<usize> {
    if field(header, 0, 4)? != u64::from(CONTAINER_MAGIC) {
        return None;
    }
    usize::try_from(field(header, 6, 2)?.checked_add(field(header, 8, 8)?)?).ok()
}

/// The PTX in `image`: a container, or PTX text, which ends at its first NUL. A cubin is [`Error::NoPtx`].
///
/// `architecture` is the device's (80 for `sm_80`). Of several entries this takes the newest that the device could
/// run, or else the oldest there is; compare [`crate::Module::architecture`] to tell the two cases apart.
pub fn extract_ptx(image: &[u8], architecture: u32) -> Result<String, Error> {
    if image.starts_with(ELF_MAGIC) {
        return Err(Error::NoPtx);
    }
    if !image.starts_with(&CONTAINER_MAGIC.to_le_bytes()) {
        return text(image.to_vec());
    }
    text(best_entry(image, architecture)?.unpack()?)
}

/// Whether a container has PTX that a device of this architecture could run. Text is taken to be such PTX.
pub fn has_ptx_for(image: &[u8], architecture: u32) -> bool {
    match container_size(image) {
        Some(_) => best_entry(image, architecture).is_ok_and(|entry| entry.architecture <= architecture.into()),
        None => !image.starts_with(ELF_MAGIC),
    }
}

/// The options for `ptxas` that came with the PTX which [`extract_ptx`] takes, such as `-maxrregcount=32`.
pub fn assembler_options(image: &[u8], architecture: u32) -> String {
    let options = |header: &[u8]| {
        let place = field(header, 20, 4).filter(|&place| place != 0)? as usize;
        let text = header.get(field(header, place, 4)? as usize..)?.get(..field(header, place + 4, 4)? as usize)?;
        Some(String::from_utf8_lossy(text).trim().to_owned())
    };
    best_entry(image, architecture).ok().and_then(|entry| options(entry.header)).unwrap_or_default()
}

/// Whether [`assembler_options`] such as `--fmad false` or `-O0` keep `ptxas` from fusing products into sums.
pub fn turns_fusing_off(options: &str) -> bool {
    let options = options.replace("-O", "-O ");
    let words: Vec<&str> = options.split([' ', '=']).filter(|word| !word.is_empty()).collect();
    let last_value = |names: [&str; 2]| words.windows(2).rfind(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
    last_value(["-fmad", "--fmad"]) == Some("false") || last_value(["-O", "--opt-level"]) == Some("0")
}

fn best_entry(container: &[u8], architecture: u32) -> Result<FatbinEntry<'_>, Error> {
    let entries = entries(container)?;
    let missing =
        if entries.iter().any(|entry| entry.kind == KIND_CONCATENATED) { Error::Concatenated } else { Error::NoPtx };
    let best = entries.into_iter().filter(|entry| entry.kind == KIND_PTX).min_by_key(|entry| {
        let distance = entry.architecture.abs_diff(architecture.into());
        // Code for one architecture, such as `sm_90a`, is the best there and the worst elsewhere.
        let is_specific = entry.flags & FLAG_ONE_ARCHITECTURE != 0;
        (entry.architecture > architecture.into(), distance, is_specific != (distance == 0))
    });
    best.ok_or(missing)
}

struct FatbinEntry<'a> {
    kind: u64,
    architecture: u64,
    flags: u64,
    packed_size: usize,
    unpacked_size: u64,
    header: &'a [u8],
    payload: &'a [u8],
}

fn entries(container: &[u8]) -> Result<Vec<FatbinEntry<'_>>, Error> {
    let body = || container.get(field(container, 6, 2)? as usize..container_size(container)?);
    let mut rest = body().ok_or(Error::Damaged("it is shorter than its header says"))?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        entries.push(FatbinEntry::take(&mut rest).ok_or(Error::Damaged("an entry runs past its end"))?);
    }
    Ok(entries)
}

impl<'a> FatbinEntry<'a> {
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (header, rest) = bytes.split_at_checked(field(bytes, 4, 4)? as usize)?;
        let (payload, rest) = rest.split_at_checked(usize::try_from(field(header, 8, 8)?).ok()?)?;
        *bytes = rest;
        Some(FatbinEntry {
            kind: field(header, 0, 2)?,
            architecture: field(header, 28, 4)?,
            flags: field(header, 40, 8)?,
            packed_size: field(header, 16, 4)? as usize,
            unpacked_size: field(header, 56, 8)?,
            header,
            payload,
        })
    }

    fn unpack(&self) -> Result<Vec<u8>, Error> {
        const UNDECODABLE: Error = Error::Damaged("its PTX does not decompress");
        if self.flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 {
            return Ok(self.payload.to_vec());
        }
        if self.unpacked_size > limits::TEXT_BYTES as u64 {
            return Err(Error::TooLarge);
        }
        let packed = self.payload.get(..self.packed_size).ok_or(UNDECODABLE)?;
        if self.flags & FLAG_LZ4 != 0 {
            // One byte of LZ4 stands for at most 255, which bounds what a false size can make us allocate.
            let size = (self.unpacked_size as usize).min(packed.len().saturating_mul(255));
            return lz4_flex::block::decompress(packed, size).map_err(|_| UNDECODABLE);
        }
        let decoder = ruzstd::decoding::StreamingDecoder::new(packed).map_err(|_| UNDECODABLE)?;
        let mut bytes = Vec::new();
        decoder.take(self.unpacked_size).read_to_end(&mut bytes).map_err(|_| UNDECODABLE)?;
        Ok(bytes)
    }
}

/// Bytes that are not UTF-8 can only stand in comments and file names, so they are replaced rather than refused.
fn text(mut bytes: Vec<u8>) -> Result<String, Error> {
    if let Ok(terminated) = std::ffi::CStr::from_bytes_until_nul(&bytes) {
        bytes.truncate(terminated.count_bytes());
    }
    if bytes.len() > limits::TEXT_BYTES {
        return Err(Error::TooLarge);
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The little-endian number of `size` bytes at `offset`.
pub(crate) fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(bytes.get(offset..offset.checked_add(size)?)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}
