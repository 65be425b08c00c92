//! The findings of kind `missing-sync`.

use gpu::{Allocation, HostFault, MemoryKind, OperationId, StreamKind, Withdrawal};
use report::{Action, Evidence, Finding, Kind, Location};

use super::naming::{name, origin};
use crate::host::sync::TouchMode;
use crate::host::sync::history::{Actor, PendingUse, UseRole};
use crate::tensors;

pub fn on_the_host(earlier: &PendingUse, fault: &HostFault, address: u64) -> Finding {
    let allocation = fault.allocation;
    let actor = &earlier.actor;
    let (verb, done) = if fault.touch.is_write { ("writes", "written") } else { ("reads", "read") };
    let message = format!("the host {verb} {} {}", name(allocation), still(earlier));
    let label =
        format!("byte {} is {done} here, and nothing has waited for {}", address - allocation.address, actor.noun());
    let wait = match actor.stream_kind {
        StreamKind::Legacy => "call `cudaDeviceSynchronize()`",
        _ => "call `cudaStreamSynchronize` on that stream",
    };
    let purpose =
        if fault.touch.is_write { "before the host changes the data" } else { "before the host reads the result" };
    let finding = Finding::new(Kind::MissingSync, message).at(fault.site().labelled(label));
    let finding = explain(finding, earlier, actor.stream(), allocation, origin(allocation));
    let evidence = Evidence::of(Action::of_access(fault.touch.is_write)).on(allocation.spot(address));
    let finding = finding.help(format!("{wait} {purpose}")).evidence(evidence);
    match (allocation.kind, &actor.role, earlier.mode) {
        (MemoryKind::Pinned | MemoryKind::Registered, UseRole::Kernel { .. }, TouchMode::Write | TouchMode::Update) => {
            finding.note("a flag for the host to poll must be written as `volatile`, after a `__threadfence_system()`")
        }
        _ => finding,
    }
}

pub fn between_streams(earlier: &PendingUse, later: &PendingUse, allocation: &Allocation, address: u64) -> Finding {
    let first = &earlier.actor;
    let second = &later.actor;
    let memory = MemoryPhrase::of(allocation, address, [second, first]);
    let message = format!("{} {} {} {}", second.subject(), verbs(later).0, memory.name, still(earlier));
    let is_in_graph = first.stream == second.stream;
    let (own, other) = match (first.stream_kind, second.stream_kind) {
        _ if is_in_graph => ("one branch of a graph", "another branch"),
        (StreamKind::Legacy, StreamKind::Legacy) => (second.stream(), "the default stream of another device"),
        (one, other) if one == other => ("one stream", "another stream"),
        _ => (second.stream(), first.stream()),
    };
    let label = match (&first.role, &second.role) {
        (UseRole::Allocation, _) | (_, UseRole::Free) => format!("in {own}, which does not wait for {}", first.noun()),
        _ => format!("{} {} in {own}, which does not wait for {}", verbs(later).0, memory.place, first.noun()),
    };
    let kinds = [first.stream_kind, second.stream_kind];
    let help = if is_in_graph {
        "make one node depend on the other; during capture, use `cudaEventRecord` and `cudaStreamWaitEvent`"
    } else if first.root().is_some() && first.root() == second.root() {
        "put both in one stream, or the second in `cudaStreamTailLaunch`; each block has a null stream of its own, and \
         `cudaStreamFireAndForget` orders nothing"
    } else if allocation.kind == MemoryKind::Tensor {
        "put both in one stream, or call `wait_stream` on the second stream, with the first, between them"
    } else if kinds.contains(&StreamKind::Legacy) && kinds.contains(&StreamKind::NonBlocking) {
        "a `cudaStreamNonBlocking` stream is not ordered with the default stream: put both in one stream, or \
         synchronise between them"
    } else {
        "put both in one stream, or call `cudaEventRecord` after the first and `cudaStreamWaitEvent` before the second"
    };
    let finding = Finding::new(Kind::MissingSync, message).at(second.site.labelled(label)).at(kernel_line(later));
    let finding = finding.evidence(evidence(later).on(allocation.spot(address)));
    explain(finding, earlier, other, allocation, memory.origin).context(second.context()).help(help)
}

/// `later` writes a new tensor, which may have the bytes of the `freed` one that `earlier` uses.
pub fn on_reuse(earlier: &PendingUse, later: &PendingUse, freed: &Allocation) -> Finding {
    let first = &earlier.actor;
    let second = &later.actor;
    let (own, other) = match (first.stream_kind, second.stream_kind) {
        (one, other) if one == other => ("the stream that made it", "another stream"),
        _ => (second.stream(), first.stream()),
    };
    let message = format!("a tensor's memory may be used again {}", still(earlier));
    let freed_label = format!("freed here, so the next tensor in {own} may get its memory");
    let later_label = format!("{} writes such a tensor, and does not wait for {}", second.subject(), first.noun());
    let finding = Finding::new(Kind::MissingSync, message)
        .at(freed.freed_at().and_then(|site| site.labelled(freed_label)))
        .at(second.site.labelled(later_label))
        .evidence(evidence(later).on(freed.as_a_whole()));
    explain(finding, earlier, other, freed, origin(freed)).help(
        "call the tensor's `record_stream` with the stream that uses it, or keep the tensor until its own stream has \
         waited for that one",
    )
}

/// `cuMemUnmap` or `cuMemSetAccess` takes away an address that `user` may still need.
pub fn on_withdrawal(withdrawal: &Withdrawal<'_>, user: &PendingUse, address: u64) -> Finding {
    let &Withdrawal { call, site, reservation, .. } = withdrawal;
    let label =
        format!("it does not wait for {}, which uses byte {}", user.actor.noun(), address - reservation.address);
    let finding = Finding::new(Kind::MissingSync, format!("`{call}` takes memory away {}", still(user)))
        .at(site.labelled(label))
        .evidence(Evidence::of(Action::Free).call(call).on(reservation.spot(address)));
    let finding = explain(finding, user, user.actor.stream(), reservation, origin(reservation));
    finding.help("call `cudaStreamSynchronize` or `cudaDeviceSynchronize` first")
}

/// What an operation does to memory, and which it is.
pub fn evidence(by: &PendingUse) -> Evidence {
    match &by.actor.role {
        UseRole::Kernel { kernel, .. } => Evidence::of(by.mode.action()).in_kernel(kernel.name()),
        UseRole::Free => Evidence::of(Action::Free).call(by.actor.call),
        _ => Evidence::of(by.mode.action()).call(by.actor.call),
    }
}

/// The words for where two operations meet.
struct MemoryPhrase {
    name: String,
    place: String,
    origin: Option<String>,
}

impl MemoryPhrase {
    /// A tensor, if one of the two is a launch that knows it.
    fn of(allocation: &Allocation, address: u64, actors: [&Actor; 2]) -> MemoryPhrase {
        let as_tensor = |actor: &Actor| {
            let all = tensors::of_launch(actor.launch.as_ref()?);
            let tensor = tensors::nearest(&all, allocation, address)?;
            let origin = Some(tensor.description_with_origin(allocation));
            Some(MemoryPhrase { name: tensor.title(), place: tensor.element(address), origin })
        };
        actors.into_iter().find_map(as_tensor).unwrap_or_else(|| MemoryPhrase {
            name: name(allocation),
            place: format!("byte {}", address - allocation.address),
            origin: origin(allocation),
        })
    }
}

/// Adds the earlier operation's lines, and what there is to know of the memory.
pub fn explain(
    finding: Finding,
    earlier: &PendingUse,
    stream: &str,
    allocation: &Allocation,
    origin: Option<String>,
) -> Finding {
    let actor = &earlier.actor;
    let mut finding = queued(finding, earlier, stream);
    finding.notes.extend(origin);
    if actor.returns.only_looks_synchronous() && !allocation.kind.is_host() {
        finding.notes.push(format!("`{}` can return before the device has the data", actor.call));
    }
    finding
}

/// Adds the earlier operation's lines.
pub fn queued(finding: Finding, earlier: &PendingUse, stream: &str) -> Finding {
    let actor = &earlier.actor;
    let verb = if matches!(actor.role, UseRole::Kernel { .. }) { "launched" } else { "queued" };
    let mut finding = finding.at(actor.site.labelled(format!("{verb} here, in {stream}"))).at(kernel_line(earlier));
    if let [.., one, _, other] = &finding.locations[..]
        && one.is_on_line_of(other)
        && one.label == other.label
    {
        finding.locations.pop();
    }
    // Without lines, this is all that tells one bug from another.
    let subject = if finding.locations.is_empty() { finding.message.clone() } else { String::new() };
    finding.subject(subject)
}

pub fn kernel_line(by: &PendingUse) -> Option<Location> {
    Some(by.line.clone()?.labelled(format!("{} {} it here", by.actor.subject(), verbs(by).0)))
}

pub fn still(earlier: &PendingUse) -> String {
    match earlier.actor.role {
        UseRole::Allocation => format!("before {} is sure to have allocated it", earlier.actor.subject()),
        _ => format!("while {} may still be {} it", earlier.actor.subject(), verbs(earlier).1),
    }
}

pub fn verbs(by: &PendingUse) -> (&'static str, &'static str) {
    if let UseRole::Free = by.actor.role { ("frees", "freeing") } else { verbs_of(by.mode) }
}

pub fn verbs_of(mode: TouchMode) -> (&'static str, &'static str) {
    match mode {
        TouchMode::Read | TouchMode::Poll => ("reads", "reading"),
        TouchMode::Write | TouchMode::Signal => ("writes", "writing"),
        TouchMode::Update => ("updates", "updating"),
    }
}

impl Actor {
    pub fn subject(&self) -> String {
        match &self.role {
            UseRole::Kernel { kernel, .. } => format!("kernel `{}`", kernel.name()),
            _ => format!("`{}`", self.call),
        }
    }

    fn root(&self) -> Option<OperationId> {
        self.lineage.as_ref().map(|lineage| lineage.root)
    }

    /// The chain of launches that leads to it, if a kernel enqueued it.
    pub fn context(&self) -> String {
        let Some(lineage) = &self.lineage else { return String::new() };
        let place = self.site.location().map(|line| format!(" at {line}")).unwrap_or_default();
        format!("{}, enqueued{place} by {lineage}", self.subject())
    }

    pub fn noun(&self) -> &'static str {
        match self.role {
            UseRole::Kernel { .. } => "the kernel",
            UseRole::Memset { .. } => "the memset",
            UseRole::Copy { .. } => "the copy",
            UseRole::Routine => "the library call",
            UseRole::Allocation => "the allocation",
            UseRole::Free => "the free",
        }
    }

    pub fn stream(&self) -> &'static str {
        match self.stream_kind {
            _ if self.lineage.is_some() => "a kernel's stream",
            StreamKind::Legacy => "the default stream",
            StreamKind::Blocking => "a stream",
            StreamKind::NonBlocking => "a non-blocking stream",
        }
    }
}
