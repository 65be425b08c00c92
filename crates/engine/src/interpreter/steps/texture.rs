//! Texture and surface instructions: the texture unit does the work.

use ir::TextureOp;
use smallvec::SmallVec;

use super::Decoded;
use crate::interpreter::code::Step;
use crate::{FaultKind, Operand, WARP};

pub fn texture(op: TextureOp, decoded: Decoded<'_>) -> Step {
    let (operands, results, site) = (decoded.operands.to_vec(), decoded.results.to_vec(), decoded.site);
    Box::new(move |machine| {
        let at = machine.at(site);
        let values = &mut [[0; WARP]; 4][..results.len()];
        let operands: SmallVec<[Operand<'_>; 14]> = operands.iter().map(|&slot| machine.registers.get(slot)).collect();
        let outcome =
            machine.textures.run(op, &operands, &at, machine.grid.device, machine.observer.as_deref_mut(), values);
        drop(operands);
        outcome.map_err(|fault| machine.fault(FaultKind::Texture(fault.kind, fault.message), fault.lane, site))?;
        for (&slot, values) in results.iter().zip(&*values) {
            machine.registers.set(slot, at.lanes, |lane| values[lane]);
        }
        machine.effects += u64::from(matches!(op, TextureOp::Store(_)));
        Ok(())
    })
}
