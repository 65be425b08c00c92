//! Barriers, fences and waiting.

use ptx::Type::{Pred, U32};

use super::memory::SCOPES;
use crate::lower::{Lowered, Lowering};
use crate::{BarrierKind, Collective, Op, Scope, Type};

/// The barrier of a block that stands in for that of its cluster: the last one, which programs use least.
const CLUSTER_BARRIER: u32 = 15;

/// `bar` and `barrier`.
pub fn barrier(l: &mut Lowering) -> Lowered {
    match l.form.any_of(&["warp", "cluster", "cta"]) {
        Some("warp") => return warp_barrier(l),
        Some("cluster") => return cluster_barrier(l),
        _ => {}
    }
    let aligned = l.form.flag("aligned") || l.form.opcode == "bar";
    let kind = match l.form.one_of(&["sync", "arrive", "red"])? {
        "sync" => BarrierKind::Wait,
        "arrive" => BarrierKind::Arrive,
        _ => l.form.choice(&[("popc", BarrierKind::Count), ("and", BarrierKind::All), ("or", BarrierKind::Any)])?,
    };
    let outcome = match kind {
        BarrierKind::Wait | BarrierKind::Arrive => None,
        BarrierKind::Count => Some((l.form.ty(&[U32])?, Type::B32)),
        BarrierKind::All | BarrierKind::Any => Some((l.form.ty(&[Pred])?, Type::Pred)),
    };
    let (reduction, operands) = match (outcome, l.form.all_operands()?) {
        (Some(types), [d, operands @ .., c]) => (Some((types, d, c)), operands),
        (Some(_), _) => return l.form.miscounted(),
        (None, operands) => (None, operands),
    };
    let (id, threads) = match operands {
        [id] => (l.word(id)?, l.code.word(0)),
        [id, threads] => (l.word(id)?, l.word(threads)?),
        _ => return l.form.miscounted(),
    };
    let op = Op::Barrier { kind, aligned };
    let Some(((ty, register), d, c)) = reduction else {
        l.code.effect(op, &[id, threads]);
        return Ok(());
    };
    let vote = l.predicate(c)?;
    l.write(d, ty, l.code.value(op, &[id, threads, vote], register))
}

fn warp_barrier(l: &mut Lowering) -> Lowered {
    l.form.one_of(&["sync"])?;
    let [members] = l.form.operands()?;
    l.code.effect(Op::Collective(Collective::Sync), &[l.word(members)?]);
    Ok(())
}

/// Threads wait as they arrive, which leaves nothing for `.wait` to do.
fn cluster_barrier(l: &mut Lowering) -> Lowered {
    let arrives = l.form.one_of(&["arrive", "wait"])? == "arrive";
    l.form.any_of(&["release", "relaxed", "acquire"]);
    l.form.flag("aligned");
    let [] = l.form.operands()?;
    if arrives {
        let op = Op::Barrier { kind: BarrierKind::Wait, aligned: false };
        l.code.effect(op, &[l.code.word(CLUSTER_BARRIER), l.code.word(0)]);
    }
    Ok(())
}

/// `fence` and `membar`. Every fence is a full one. All accesses take one path, so proxies need no ordering.
pub fn fence(l: &mut Lowering) -> Lowered {
    let between_proxies = l.form.flag("proxy");
    l.form.any_of(&["sc", "acq_rel", "acquire", "release"]);
    l.form.any_of(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
    if between_proxies {
        l.form.one_of(&["alias", "async", "async::generic"])?;
        l.form.any_of(&["global", "shared::cta", "shared::cluster", "cluster"]);
        return l.form.operands::<0>().map(drop);
    }
    let scope = if l.form.flag("gl") { Scope::Device } else { l.form.choice(SCOPES)? };
    let [] = l.form.operands()?;
    l.code.effect(Op::Fence(scope), &[]);
    Ok(())
}

pub fn sleep(l: &mut Lowering) -> Lowered {
    l.form.ty(&[U32])?;
    let [nanoseconds] = l.form.operands()?;
    l.code.effect(Op::Sleep, &[l.word(nanoseconds)?]);
    Ok(())
}

/// `griddepcontrol`. A launch never starts before the one that it depends on has ended.
pub fn grid_dependency(l: &mut Lowering) -> Lowered {
    l.form.one_of(&["launch_dependents", "wait"])?;
    l.form.operands::<0>().map(drop)
}
