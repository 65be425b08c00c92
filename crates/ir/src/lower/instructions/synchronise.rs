//! Barriers, fences and waiting.

use ptx::Type::{Pred, U32};

use super::memory::SCOPES;
use crate::lower::operands::immediate;
use crate::lower::{LowerResult, Lowering};
use crate::{Async, AsyncGroup, BarrierKind, Collective, Fence, FenceKind, MemoryScope, Op, Proxy, Type};

/// `bar` and `barrier`.
pub fn barrier(l: &mut Lowering) -> LowerResult {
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
        BarrierKind::Count => Some((l.form.ty(&[U32])?, Type::B32)),
        BarrierKind::All | BarrierKind::Any => Some((l.form.ty(&[Pred])?, Type::Pred)),
        _ => None,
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

fn warp_barrier(l: &mut Lowering) -> LowerResult {
    l.form.one_of(&["sync"])?;
    let [members] = l.form.operands()?;
    l.code.effect(Op::Collective(Collective::Sync), &[l.word(members)?]);
    Ok(())
}

fn cluster_barrier(l: &mut Lowering) -> LowerResult {
    let kind = match l.form.one_of(&["arrive", "wait"])? {
        "arrive" => BarrierKind::ClusterArrive { releases: l.form.any_of(&["release", "relaxed"]) != Some("relaxed") },
        _ => BarrierKind::ClusterWait,
    };
    l.form.flag("acquire");
    let aligned = l.form.flag("aligned");
    let [] = l.form.operands()?;
    l.code.effect(Op::Barrier { kind, aligned }, &[l.code.word(0), l.code.word(0)]);
    Ok(())
}

/// `fence` and `membar`.
pub fn fence(l: &mut Lowering) -> LowerResult {
    let between_proxies = l.form.flag("proxy");
    let semantics = l.form.any_of(&["sc", "acq_rel", "acquire", "release"]);
    l.form.any_of(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
    if between_proxies {
        return proxy_fence(l, semantics == Some("acquire"));
    }
    let scope = if l.form.flag("gl") { MemoryScope::Device } else { l.form.choice(SCOPES)? };
    let [] = l.form.operands()?;
    let kind = match semantics {
        Some("acquire") => FenceKind::Acquire,
        Some("release") => FenceKind::Release,
        Some("sc") => FenceKind::Sequential,
        _ if l.form.opcode == "membar" => FenceKind::Sequential,
        _ => FenceKind::AcquireRelease,
    };
    l.code.effect(Op::Fence(Fence { kind, scope }), &[]);
    Ok(())
}

fn proxy_fence(l: &mut Lowering, acquires: bool) -> LowerResult {
    let kind = l.form.one_of(&["alias", "async", "async::generic", "tensormap::generic"])?;
    l.form.option(SCOPES);
    let proxies: &[Proxy] = match (kind, l.form.any_of(&["global", "shared::cta", "shared::cluster"])) {
        // All addresses of a byte reach it by one path.
        ("alias", _) => &[],
        ("async", None) => &[Proxy::Shared, Proxy::Global],
        ("async", Some("global")) => &[Proxy::Global],
        ("async" | "async::generic", _) => &[Proxy::Shared],
        _ if acquires => &[Proxy::TensorMapAcquire],
        _ => &[Proxy::TensorMapRelease],
    };
    if proxies == [Proxy::TensorMapAcquire] {
        let [_map, _bytes] = l.form.operands()?;
    } else {
        let [] = l.form.operands()?;
    }
    proxies.iter().for_each(|&proxy| l.code.effect(Op::Async(Async::ProxyFence(proxy)), &[]));
    Ok(())
}

/// What follows `commit_group` or `wait_group` in an instruction on asynchronous operations. None for any other.
pub fn commit_or_wait(l: &mut Lowering, group: AsyncGroup) -> Option<LowerResult> {
    let commits = l.form.any_of(&["commit_group", "wait_group"])? == "commit_group";
    if group == AsyncGroup::Products {
        l.form.flag("sync");
        l.form.flag("aligned");
    }
    Some(if commits { commit(l, group) } else { wait(l, group) })
}

fn commit(l: &mut Lowering, group: AsyncGroup) -> LowerResult {
    let [] = l.form.operands()?;
    if group == AsyncGroup::Products {
        // One warp's wait stands for the whole warpgroup's, so all four must have done their part by then.
        meet_warpgroup(l);
    }
    l.code.effect(Op::Async(Async::Commit(group)), &[]);
    Ok(())
}

fn meet_warpgroup(l: &Lowering) {
    l.code.effect(Op::Barrier { kind: BarrierKind::Warpgroup, aligned: false }, &[l.code.word(0), l.code.word(0)]);
}

fn wait(l: &mut Lowering, group: AsyncGroup) -> LowerResult {
    let reads_only = group == AsyncGroup::Bulk && l.form.flag("read");
    let [pending] = l.form.operands()?;
    let pending = immediate(pending)?.min(u32::MAX.into()) as u32;
    l.code.effect(Op::Async(Async::Await { group, pending, reads_only }), &[]);
    Ok(())
}

/// `wgmma.fence`, `wgmma.commit_group` and `wgmma.wait_group`. None for a product.
pub fn order_products(l: &mut Lowering) -> Option<LowerResult> {
    if !l.form.flag("fence") {
        return commit_or_wait(l, AsyncGroup::Products);
    }
    l.form.flag("sync");
    l.form.flag("aligned");
    // On an H100, no warp's product starts before all four have come this far.
    meet_warpgroup(l);
    l.code.effect(Op::Async(Async::ProductFence), &[]);
    Some(l.form.operands::<0>().map(drop))
}

pub fn sleep(l: &mut Lowering) -> LowerResult {
    l.form.ty(&[U32])?;
    let [nanoseconds] = l.form.operands()?;
    l.code.effect(Op::Sleep, &[l.word(nanoseconds)?]);
    Ok(())
}

/// `griddepcontrol`. A launch never starts before the one that it depends on has ended.
pub fn grid_dependency(l: &mut Lowering) -> LowerResult {
    let op = l.form.choice(&[("launch_dependents", Async::ReleaseDependents), ("wait", Async::AwaitPrerequisites)])?;
    let [] = l.form.operands()?;
    l.code.effect(Op::Async(op), &[]);
    Ok(())
}
