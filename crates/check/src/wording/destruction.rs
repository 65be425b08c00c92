//! Objects that go while queued work, or a graph, still needs them.

use gpu::{BufferEnding, Destruction, Doomed, HostBuffer, HostSite, Kernel, StreamOperation};
use report::{Action, AddressEvidence, Evidence, Finding, Kind, ObjectKind};

use super::naming::{buffer_name, buffer_origin, buffer_spot, graph_launch, name, origin};
use super::sync::{queued, still};
use crate::host::sync::history::PendingUse;

const WAIT_FIRST: &str = "call `cudaStreamSynchronize` or `cudaDeviceSynchronize` first";

pub fn by_call(destruction: &Destruction<'_>, user: &PendingUse) -> Finding {
    let Destruction { call, ref site, object } = *destruction;
    let of_handle = |verb: &str, noun: &str| {
        let message = format!("`{call}` {verb} a {noun} while {} may still be using it", user.actor.subject());
        (message, AddressEvidence::handle(ObjectKind::Handle, noun))
    };
    let (message, spot) = match object {
        Doomed::Memory(it) => (format!("`{call}` releases {} {}", name(it), still(user)), it.spot(it.address)),
        Doomed::Texture(_) => of_handle("destroys", "texture object"),
        Doomed::Surface(_) => of_handle("destroys", "surface object"),
        Doomed::Module(_) => of_handle("unloads", "module"),
    };
    let finding = Finding::new(Kind::MissingSync, message)
        .at(site.labelled(format!("nothing has waited for {}", user.actor.noun())))
        .evidence(Evidence::of(Action::Free).call(call).on(spot));
    let mut finding = queued(finding, user, user.actor.stream()).help(WAIT_FIRST);
    if let Doomed::Memory(allocation) = object {
        finding.notes.extend(origin(allocation));
    }
    match object {
        Doomed::Memory(allocation) if allocation.kind.is_stream_ordered() => finding
            .note(format!("`{call}` does not wait for the device if the memory came from `cudaMallocAsync`"))
            .help("call `cudaFreeAsync` in the stream that uses it, or `cudaStreamSynchronize` first"),
        Doomed::Texture(_) | Doomed::Surface(_) => finding.note(format!("`{call}` does not wait for the device")),
        _ => finding.note(format!("today's driver waits in `{call}`, but CUDA does not promise it")),
    }
}

pub fn of_buffer(buffer: &HostBuffer, ending: &BufferEnding, user: &PendingUse) -> Finding {
    let (event, place) = match ending {
        BufferEnding::Freed(site) => {
            ("is freed", site.labelled(format!("nothing has waited for {}", user.actor.noun())))
        }
        BufferEnding::OutOfScope => ("goes out of scope", None),
    };
    let finding = Finding::new(Kind::MissingSync, format!("{} {event} {}", buffer_name(buffer), still(user)))
        .at(place)
        .evidence(Evidence::of(Action::Free).on(buffer_spot(buffer, buffer.addresses.start)));
    queued(finding, user, user.actor.stream())
        .at(buffer_origin(buffer))
        .help("call `cudaStreamSynchronize` while the buffer is still there, and then `cudaHostUnregister` if it is registered")
}

pub fn unloaded_kernel(operation: &StreamOperation, kernel: &Kernel, unloaded_at: &HostSite) -> Finding {
    let name = kernel.name();
    Finding::new(Kind::UseAfterFree, format!("a graph launches kernel `{name}`, whose module has been unloaded"))
        .at(graph_launch(operation))
        .at(operation.task.site.labelled("the kernel was put in the graph here"))
        .at(unloaded_at.labelled("unloaded here"))
        .evidence(
            Evidence::of(Action::Launch).in_kernel(name).on(AddressEvidence::handle(ObjectKind::Handle, "module")),
        )
        .help("unload the module after the graph's last launch")
}
