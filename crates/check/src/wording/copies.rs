//! Copies whose sides overlap, and calls that leave a buffer of the program's.

use std::ops::Range;

use gpu::{
    Allocation, BufferEnding, BufferKind, Extent, HostBuffer, HostSite, Memcpy, StreamOperation, Task, TransferSpan,
};
use report::text::{counted, number};
use report::{Action, Evidence, Finding, Kind, Location};

use super::naming::{buffer_name, buffer_origin, buffer_spot, graph_launch, origin};

/// A call that is given some of the program's own memory.
pub struct Borrower<'a> {
    call: &'static str,
    site: &'a HostSite,
    action: Action,
    addresses: Range<u64>,
    /// Only for a copy of several rows.
    rows: Option<&'a TransferSpan>,
    graph_launch: Option<Location>,
    is_in_graph: bool,
}

impl<'a> Borrower<'a> {
    pub fn of_copy(operation: &'a StreamOperation, span: &'a TransferSpan, is_written: bool) -> Borrower<'a> {
        Borrower {
            call: operation.task.call,
            site: &operation.task.site,
            action: Action::of_access(is_written),
            addresses: span.bounds(),
            rows: Some(span).filter(|span| span.extent.height * span.extent.depth > 1),
            graph_launch: graph_launch(operation),
            is_in_graph: operation.graph_launch.is_some(),
        }
    }

    pub fn of_registration(call: &'static str, range: &'a Allocation) -> Borrower<'a> {
        Borrower {
            call,
            site: &range.site,
            action: Action::Call,
            addresses: range.range(),
            rows: None,
            graph_launch: None,
            is_in_graph: false,
        }
    }

    pub fn overruns(&self, buffer: &HostBuffer) -> Finding {
        let verb = self.verb();
        let taken = match self.rows {
            Some(TransferSpan { layout, extent: Extent { width, height, depth }, .. }) => {
                let rows = counted(height * depth, "row");
                format!("{rows} of {}, with a pitch of {}", counted(*width, "byte"), number(layout.pitch))
            }
            None => counted(self.bytes(), "byte"),
        };
        let excess = number(self.addresses.end - buffer.addresses.end);
        let label = match self.addresses.start - buffer.addresses.start {
            _ if buffer.kind == BufferKind::Frame => format!("{verb} {taken}, which leave its function's frame"),
            0 => format!("{verb} {taken}: {excess} too many"),
            offset => format!("{verb} {taken}, from byte {}: {excess} too many", number(offset)),
        };
        let mut finding = self.finding(Kind::OutOfBounds, "past the end of", buffer, label).at(buffer_origin(buffer));
        if buffer.kind != BufferKind::Frame && buffer.origin.location().is_none() {
            finding = finding.note(format!("it has {}", counted(buffer.size(), "byte")));
        }
        finding.help(match buffer.kind {
            BufferKind::Local if buffer.size() == size_of::<usize>() as u64 && self.rows.is_none() => {
                "if the variable is a pointer, pass it without `&`; otherwise make the size match the variable's"
            }
            BufferKind::Local if buffer.size() == 3 * size_of::<usize>() as u64 && self.rows.is_none() => {
                "if the variable is a `std::vector`, pass its `data()`; otherwise make the size match the variable's"
            }
            _ if self.rows.is_some() => {
                "the host's side needs a pitch of its own, which is mostly the width of a row in bytes"
            }
            BufferKind::Heap => {
                "make the two sizes agree: `malloc` and CUDA count bytes, `new[]` and `std::vector` count elements"
            }
            _ => "make the buffer as large as the copy, or the copy as small as the buffer",
        })
    }

    pub fn outlives(&self, buffer: &HostBuffer, ending: &BufferEnding) -> Finding {
        let label = if self.is_in_graph { "the graph keeps this address" } else { "uses it here" };
        let mut finding = self.finding(Kind::UseAfterFree, "", buffer, label.to_owned()).at(self.graph_launch.clone());
        match ending {
            BufferEnding::Freed(site) => {
                finding.message += " that has been freed";
                finding = finding.at(site.labelled("freed here"));
            }
            BufferEnding::OutOfScope => finding.message += ", which has gone out of scope",
        }
        finding.at(buffer_origin(buffer)).help(match ending {
            _ if self.is_in_graph => {
                "a graph copies at each launch, not when it is made: keep the buffer until after its last launch"
            }
            BufferEnding::Freed(_) => "free it after its last use; a `std::vector` also frees its data when it grows",
            BufferEnding::OutOfScope => "a local variable ends with its function: declare the buffer in the caller",
        })
    }

    fn finding(&self, kind: Kind, relation: &str, buffer: &HostBuffer, label: String) -> Finding {
        let subject = buffer_name(buffer);
        let words = [&format!("`{}`", self.call), self.verb(), relation, &subject];
        let evidence = Evidence::of(self.action).call(self.call).bytes(self.bytes());
        Finding::new(kind, words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
            .at(self.site.labelled(label))
            .subject(format!("{} {subject}", self.call))
            .evidence(evidence.on(buffer_spot(buffer, self.addresses.start)))
    }

    fn bytes(&self) -> u64 {
        self.rows.map_or(self.addresses.end - self.addresses.start, |span| span.extent.bytes())
    }

    fn verb(&self) -> &'static str {
        match self.action {
            Action::Write => "writes",
            Action::Read => "reads",
            _ => "registers",
        }
    }
}

/// `shared` bytes are both read and written, starting at the address `first`.
pub fn overlapping(task: &Task, copy: &Memcpy, first: u64, shared: u64) -> Finding {
    let [from, to] = [&copy.source, &copy.destination].map(|span| span.layout.address);
    let distance = match to.cmp(&from) {
        std::cmp::Ordering::Less => format!("starts {} before the source", counted(from - to, "byte")),
        std::cmp::Ordering::Equal => "starts where the source does".to_owned(),
        std::cmp::Ordering::Greater => format!("starts {} after the source", counted(to - from, "byte")),
    };
    let label =
        format!("{} of these {} bytes are both read and written", number(shared), number(copy.source.extent.bytes()));
    let allocation = copy.source.allocation();
    let spot = allocation.map(|it| it.spot(first)).or_else(|| Some(buffer_spot(copy.source.buffer.as_ref()?, first)));
    let mut finding =
        Finding::new(Kind::OverlappingCopy, format!("the source and destination of `{}` overlap", task.call))
            .at(task.site.labelled(label))
            .subject(task.call)
            .note(format!("the destination {distance}"))
            .evidence(Evidence::of(Action::Copy).call(task.call).bytes(shared).on(spot));
    finding.notes.extend(allocation.and_then(|allocation| origin(allocation)));
    finding.help("a GPU copies in any order, and CUDA has no `memmove`: go through a second buffer, or swap two")
}
