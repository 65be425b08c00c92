//! Texture and surface instructions: the texture unit does the work.

use ir::TextureOp;
use smallvec::SmallVec;

use super::Decoded;
use crate::interpreter::step::Step;
use crate::{At, FaultKind, KernelEvent, Operand, Shadows, TextureRequest, WARP};

pub fn texture(op: TextureOp, decoded: Decoded<'_>) -> Step {
    let operands = decoded.operands.to_vec();
    let results = decoded.results.to_vec();
    let site = decoded.site;
    let annex = decoded.annex.clone();
    Step::new(move |machine| {
        machine.flush_trace();
        let at = machine.at(site);
        let values = &mut [[0; WARP]; 4][..results.len()];
        let operands: SmallVec<[Operand<'_>; 14]> = operands.iter().map(|&slot| machine.registers.get(slot)).collect();
        let shadows = &mut Shadows::new(&[], annex.room(&mut machine.result_shadows));
        let mut announce = machine.observer.as_mut().map(|observer| {
            |at: &At, request: &TextureRequest<'_>| {
                observer.hear(&mut KernelEvent::RequestsTexels { at, request, shadows })
            }
        });
        let outcome = machine.textures.run(op, &operands, &at, machine.grid.device, announce.as_mut(), values);
        let has_answer = shadows.has_answer();
        drop(operands);
        annex.write(machine, has_answer);
        outcome.map_err(|fault| machine.fault(FaultKind::Texture(fault.kind, fault.message), fault.lane, site))?;
        for (&slot, values) in results.iter().zip(&*values) {
            machine.registers.set(slot, at.lanes, |lane| values[lane]);
        }
        machine.effects += u64::from(matches!(op, TextureOp::Store(_)));
        Ok(())
    })
}
