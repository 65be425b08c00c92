//! CUDA's two ways to name the format of a texel.

use gpu::texture::{ChannelKind, TexelFormat};
use gpu::{Code, Error, Result};

/// `cudaChannelFormatDesc`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Channels {
    bits: [u32; 4],
    kind: u32,
}

const CHANNEL_COUNTS: [u32; 3] = [1, 2, 4];

/// The values of `cudaChannelFormatKind`, from 0, that leave the sizes to the other fields.
const PLAIN_KINDS: [ChannelKind; 3] = [ChannelKind::Signed, ChannelKind::Unsigned, ChannelKind::Float];
const NO_KIND: u32 = 3;
/// Each of these has a kind for each number of channels, from [`FIRST_NORMALISED_KIND`] on.
const NORMALISED_KINDS: [(ChannelKind, u32); 4] = [
    (ChannelKind::UnsignedNormalised, 8),
    (ChannelKind::UnsignedNormalised, 16),
    (ChannelKind::SignedNormalised, 8),
    (ChannelKind::SignedNormalised, 16),
];
const FIRST_NORMALISED_KIND: u32 = 5;
const LAST_KIND: u32 = 45;

/// Each of these has a `cudaResourceViewFormat` for each number of channels, from 1 on.
const VIEW_FORMATS: [(ChannelKind, u32); 8] = [
    (ChannelKind::Unsigned, 8),
    (ChannelKind::Signed, 8),
    (ChannelKind::Unsigned, 16),
    (ChannelKind::Signed, 16),
    (ChannelKind::Unsigned, 32),
    (ChannelKind::Signed, 32),
    (ChannelKind::Float, 16),
    (ChannelKind::Float, 32),
];
const LAST_VIEW_FORMAT: u32 = 0x22;

/// The formats of such a table, with their numbers.
fn numbered(table: &[(ChannelKind, u32)], first: u32) -> impl Iterator<Item = (u32, TexelFormat)> {
    let formats =
        table.iter().flat_map(|&(kind, bits)| CHANNEL_COUNTS.map(|count| TexelFormat::new(kind, bits, count)));
    (first..).zip(formats.flatten())
}

impl Channels {
    pub fn format(self) -> Result<TexelFormat> {
        let invalid = |reason: &str| Err(Code::InvalidChannelDescriptor.because(reason));
        if let Some((_, format)) = numbered(&NORMALISED_KINDS, FIRST_NORMALISED_KIND).find(|entry| entry.0 == self.kind)
        {
            return if Channels::of(format) == self { Ok(format) } else { invalid("the sizes contradict the kind") };
        }
        let count = self.bits.iter().take_while(|&&bits| bits == self.bits[0]).count();
        match PLAIN_KINDS.get(self.kind as usize) {
            None if self.kind == NO_KIND || self.kind > LAST_KIND => invalid("the channels have no valid kind"),
            None => Err(Error::unsupported("a planar, packed or block-compressed texture format")),
            Some(_) if self.bits[count..].iter().any(|&bits| bits != 0) => invalid("the channels differ in size"),
            Some(&kind) => TexelFormat::new(kind, self.bits[0], count as u32),
        }
    }

    pub fn of(format: TexelFormat) -> Channels {
        let plain = PLAIN_KINDS.iter().position(|&kind| kind == format.kind()).map(|kind| kind as u32);
        let normalised = numbered(&NORMALISED_KINDS, FIRST_NORMALISED_KIND).find(|entry| entry.1 == format);
        let bits = [0, 1, 2, 3].map(|channel| if channel < format.channels() { 8 * format.channel_bytes() } else { 0 });
        Channels { bits, kind: plain.or(normalised.map(|entry| entry.0)).unwrap_or(NO_KIND) }
    }
}

/// The one function of the runtime that gives a structure, and cannot fail.
#[unsafe(no_mangle)]
extern "C" fn cudaCreateChannelDesc(x: u32, y: u32, z: u32, w: u32, kind: u32) -> Channels {
    Channels { bits: [x, y, z, w], kind }
}

#[cfg(test)]
pub const CALLS: &[&str] = &["cudaCreateChannelDesc"];

/// `cudaResourceViewFormat`
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ViewFormat(u32);

impl ViewFormat {
    /// None keeps the array's own.
    pub fn format(self) -> Result<Option<TexelFormat>> {
        match numbered(&VIEW_FORMATS, 1).find(|entry| entry.0 == self.0) {
            Some((_, format)) => Ok(Some(format)),
            None if self.0 == 0 => Ok(None),
            None if self.0 <= LAST_VIEW_FORMAT => Err(Error::unsupported("a block-compressed view of an array")),
            None => Err(Error::invalid(format!("{} is no `cudaResourceViewFormat`", self.0))),
        }
    }

    pub fn of(format: Option<TexelFormat>) -> ViewFormat {
        ViewFormat(numbered(&VIEW_FORMATS, 1).find(|entry| Some(entry.1) == format).map_or(0, |entry| entry.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_have_the_numbers_of_the_headers() {
        let channels = cudaCreateChannelDesc(16, 16, 0, 0, 15);
        assert_eq!(channels.format().unwrap(), TexelFormat::new(ChannelKind::SignedNormalised, 16, 2).unwrap());
        assert_eq!(Channels::of(channels.format().unwrap()), channels);
        assert_eq!(ViewFormat(0x15).format().unwrap(), TexelFormat::new(ChannelKind::Float, 16, 4).ok());
        assert_eq!(ViewFormat::of(TexelFormat::new(ChannelKind::Signed, 8, 1).ok()).0, 4);
    }

    #[test]
    fn impossible_channels_are_told_from_unsupported_ones() {
        let code = |[x, y, z, w, kind]: [u32; 5]| cudaCreateChannelDesc(x, y, z, w, kind).format().unwrap_err().code;
        for channels in
            [[8, 16, 0, 0, 0], [8, 0, 8, 0, 1], [0, 0, 0, 0, 0], [64, 0, 0, 0, 2], [8, 0, 0, 0, 3], [8, 0, 0, 0, 6]]
        {
            assert_eq!(code(channels), Code::InvalidChannelDescriptor, "{channels:?}");
        }
        assert_eq!(code([8, 8, 8, 8, 17]), Code::NotSupported);
    }
}
