//! A surface object: unconverted reads and writes of an array.

use engine::{Texel, TexelMemory, Texture, TextureCall, TextureFault, TextureFaultKind, WARP};
use ir::{Boundary, SurfaceAccess, TextureAttribute, TextureOp};

use super::image::Texels;

/// The operands of a place, which come before the elements of a store.
const PLACE_OPERANDS: usize = 4;

#[derive(Debug)]
pub(super) struct Surface(pub Texels);

impl Surface {
    /// The byte, row and slice that a lane reaches, if any.
    #[inline(always)]
    fn place(
        &self,
        call: &TextureCall<'_>,
        access: SurfaceAccess,
        lane: usize,
    ) -> Result<Option<[u32; 3]>, TextureFault> {
        let image = &self.0.levels[0];
        let [layer, x, y, z] = [0, 1, 2, 3].map(|operand| call.operands[operand].lane(lane) as i32);
        // A layer is unsigned.
        let slice = if layer < 0 { i32::MAX } else { layer.wrapping_add(z) };
        let place = [x, y, slice];
        let bytes = access.bytes() as i32;
        let last = [(image.pitch as i32 / bytes - 1) * bytes, image.size[1] as i32 - 1, image.size[2] as i32 - 1];
        let is_inside = (0..3).all(|axis| (0..=last[axis]).contains(&place[axis]));
        match access.boundary {
            _ if x & (bytes - 1) != 0 => Err(self.fault(TextureFaultKind::Misaligned, lane, access, place)),
            _ if is_inside => Ok(Some(place.map(|index| index as u32))),
            Boundary::Trap => {
                Err(self.fault(TextureFaultKind::OutOfBounds, lane, access, [x, y, layer.wrapping_add(z)]))
            }
            Boundary::Clamp if last[0] >= 0 => Ok(Some([0, 1, 2].map(|axis| place[axis].clamp(0, last[axis]) as u32))),
            Boundary::Clamp | Boundary::Zero => Ok(None),
        }
    }

    #[cold]
    fn fault(&self, kind: TextureFaultKind, lane: usize, access: SurfaceAccess, [x, y, z]: [i32; 3]) -> TextureFault {
        let image = &self.0.levels[0];
        let bytes = access.bytes();
        let pitch = image.pitch;
        let [_, height, depth] = image.size;
        let message = if kind == TextureFaultKind::Misaligned {
            format!(
                "accesses {bytes} bytes of a surface at x = {x}, which counts bytes and must be a multiple of {bytes}"
            )
        } else {
            format!(
                "accesses {bytes} bytes at ({x}, {y}, {z}), outside a surface of {pitch} bytes by {height} by {depth}"
            )
        };
        TextureFault { lane, kind, message }
    }

    #[inline(always)]
    fn transfer<const ELEMENT_BYTES: usize>(
        &self,
        call: &TextureCall<'_>,
        access: SurfaceAccess,
        memory: TexelMemory,
        results: &mut [[u64; WARP]],
    ) -> Result<(), TextureFault> {
        for lane in call.lanes {
            let Some(place) = self.place(call, access, lane)? else { continue };
            let offsets = (self.0.levels[0].locate(place)..).step_by(ELEMENT_BYTES);
            // A load has no further operands, and a store no results.
            for (offset, result) in offsets.clone().zip(&mut *results) {
                result[lane] = memory.read::<ELEMENT_BYTES>(offset);
            }
            for (offset, element) in offsets.zip(&call.operands[PLACE_OPERANDS..]) {
                memory.write::<ELEMENT_BYTES>(offset, element.lane(lane));
            }
        }
        Ok(())
    }
}

impl Texture for Surface {
    fn address(&self) -> u64 {
        self.0.address
    }

    fn footprint(&self, call: &TextureCall<'_>) -> Vec<Texel> {
        let (TextureOp::Load(access) | TextureOp::Store(access)) = call.op else { return Vec::new() };
        let texel =
            |lane| Some(self.0.texel(&self.0.levels[0], lane, self.place(call, access, lane).ok()??, access.bytes()));
        call.lanes.into_iter().filter_map(texel).collect()
    }

    fn execute(
        &self,
        call: &TextureCall<'_>,
        memory: TexelMemory,
        results: &mut [[u64; WARP]],
    ) -> Result<(), TextureFault> {
        match call.op {
            TextureOp::Load(access) | TextureOp::Store(access) => match access.element_bytes {
                1 => self.transfer::<1>(call, access, memory, results),
                2 => self.transfer::<2>(call, access, memory, results),
                4 => self.transfer::<4>(call, access, memory, results),
                _ => self.transfer::<8>(call, access, memory, results),
            },
            TextureOp::Query(attribute) => {
                let answer = match attribute {
                    TextureAttribute::Size(axis) => self.0.surface_size()[usize::from(axis)],
                    _ => self.0.count(attribute),
                };
                results[0] = [answer.into(); WARP];
                Ok(())
            }
            _ => Err(call.bad_handle("uses a surface object as a texture".into())),
        }
    }
}
