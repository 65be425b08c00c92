//! Finds the objects that texture instructions name, and has them do the work.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use ir::TextureOp;
use rustc_hash::FxHashMap;

use crate::{AccessKind, At, DeviceServices, Lanes, Operand, TexelMemory, WARP};
use crate::{Texture, TextureCall, TextureFault, TextureFaultKind, TextureRequest};

/// Carries out texture instructions for one CPU thread of one launch, and remembers the objects that it has met.
#[derive(Default)]
pub struct TextureUnit {
    objects: FxHashMap<u64, (Arc<dyn Texture>, TexelMemory)>,
}

impl TextureUnit {
    /// Serves the lanes of `at`, object by object. The first operand is the handle; the results start as zeros.
    pub fn run(
        &mut self,
        op: TextureOp,
        operands: &[Operand<'_>],
        at: &At,
        device: &dyn DeviceServices,
        mut announce: Option<&mut impl FnMut(&At, &TextureRequest<'_>)>,
        results: &mut [[u64; WARP]],
    ) -> Result<(), TextureFault> {
        let handles = operands[0];
        let operands = &operands[1..];
        let mut waiting = at.lanes;
        while !waiting.is_empty() {
            let handle = handles.lane(waiting.first());
            let lanes = match handles {
                Operand::Uniform(_) => waiting,
                _ => waiting & Lanes::matching(|lane| handles.lane(lane) == handle),
            };
            let call = TextureCall { op, lanes, operands };
            let (texture, memory) = match self.objects.entry(handle) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(find(device, handle, &call)?),
            };
            if let Some(announce) = &mut announce
                && !matches!(op, TextureOp::Query(_))
            {
                let kind = if matches!(op, TextureOp::Store(_)) { AccessKind::Store } else { AccessKind::Load };
                let request =
                    TextureRequest { op, kind, texels: &texture.footprint(&call), operands, region: memory.region };
                announce(&At { lanes, ..*at }, &request);
            }
            let earlier: Vec<_> = match waiting == at.lanes {
                true => Vec::new(),
                false => results.iter_mut().map(std::mem::take).collect(),
            };
            texture.execute(&call, *memory, results)?;
            for (result, earlier) in results.iter_mut().zip(&earlier) {
                (at.lanes - waiting).into_iter().for_each(|lane| result[lane] = earlier[lane]);
            }
            waiting -= lanes;
        }
        Ok(())
    }
}

fn find(
    device: &dyn DeviceServices,
    handle: u64,
    call: &TextureCall<'_>,
) -> Result<(Arc<dyn Texture>, TexelMemory), TextureFault> {
    let Some(texture) = device.texture(handle) else {
        return Err(call.bad_handle(format!(
            "uses a texture or surface object ({handle:#x}) that was never made, or has been destroyed"
        )));
    };
    let Some(region) = device.region(texture.address()) else {
        let message = "uses a texture or surface object whose memory has been freed".into();
        return Err(TextureFault { lane: call.lanes.first(), kind: TextureFaultKind::Freed, message });
    };
    let memory = TexelMemory::new(region, texture.address());
    Ok((texture, memory))
}
