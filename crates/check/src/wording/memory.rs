//! What the host's calls do wrong with an allocation: leaks, stale addresses, ignored pitches and unwritten results.

use std::ops::Range;

use gpu::{Allocation, HostSite, MemoryKind, PitchedRows, RoutineOperand, StreamOperation, Task, TransferSpan, Work};
use report::text::{bytes, counted, number};
use report::{Action, Audience, Evidence, Finding, Kind, Remedy};

use super::naming::{graph_launch, name, origin};

/// `count` allocations from the line of the `first`, of `size` bytes in all, which `function` would free.
pub fn leak(first: &Allocation, count: u64, size: u64, function: &str) -> Finding {
    let message = match count {
        1 => format!("{first} is never freed"),
        _ => format!("{}, of {} in all, are never freed", counted(count, "allocation"), bytes(size)),
    };
    let side = match first.kind {
        MemoryKind::Heap => " in a kernel",
        MemoryKind::Physical => " and `cuMemUnmap`",
        _ => "",
    };
    Finding::new(Kind::Leak, message)
        .at(first.site.labelled("allocated here"))
        .subject(function)
        .times(count)
        .evidence(Evidence::of(Action::Allocate).bytes(size).on(first.spot(first.address)))
        .help(format!("call `{function}`{side} after the last use, on every path; an owning class does that for you"))
}

/// By a copy or memset whose memory was still there when it was asked for.
pub fn used_after_free(operation: &StreamOperation, allocation: &Allocation, freed_at: &HostSite) -> Finding {
    let task = &operation.task;
    let action = if matches!(task.work, Work::Memset(_)) { Action::Fill } else { Action::Copy };
    Finding::new(Kind::UseAfterFree, format!("`{}` uses {allocation} that has been freed", task.call))
        .at(task.site.labelled("asked for here, and carried out later"))
        .at(graph_launch(operation))
        .at(freed_at.labelled("freed here"))
        .at(allocation.site.labelled("allocated here"))
        .evidence(Evidence::of(action).call(task.call).on(allocation.as_a_whole()))
        .help("a graph keeps the addresses that it was made with: free them after its last launch")
}

/// A call that treats a pitched allocation as if its rows were packed.
pub struct InPadding<'a> {
    pub allocation: &'a Allocation,
    pub rows: PitchedRows,
    /// Of the first byte of padding that it reaches.
    pub offset: u64,
    pub is_write: bool,
}

impl InPadding<'_> {
    pub fn by_transfer(&self, task: &Task, span: &TransferSpan) -> Finding {
        self.finding(task).help(match span.extent.height * span.extent.depth {
            1 if matches!(task.work, Work::Memset(_)) => {
                "use `cudaMemset2D` with the pitch, or set all of `pitch * height` bytes"
            }
            1 => "use `cudaMemcpy2D`, and give it the pitch that the allocation returned",
            _ => "pass the pitch that the allocation returned, and the width of a row in bytes",
        })
    }

    pub fn by_routine(&self, task: &Task, operand: &RoutineOperand) -> Finding {
        let help = "the leading dimension is the pitch that the allocation returned, divided by the size of an element";
        self.finding(task).note(format!("{operand} is {}", operand.elements)).help(help)
    }

    fn finding(&self, task: &Task) -> Finding {
        let InPadding { allocation, rows, offset, is_write } = *self;
        let [width, pitch] = [rows.width, rows.pitch].map(number);
        let row = offset / rows.pitch;
        let verb = if is_write { "writes" } else { "reads" };
        let message = format!("`{}` {verb} the padding between the rows of a pitched allocation", task.call);
        let label = format!("runs past the {width} bytes of row {row}, but the next row starts {pitch} bytes after it");
        let made = format!("{} of {width} bytes, with a pitch of {pitch}", counted(rows.count, "row"));
        let evidence = Evidence::of(Action::of_access(is_write)).call(task.call);
        Finding::new(Kind::PitchPadding, message)
            .at(task.site.labelled(label))
            .at(allocation.site.labelled(made))
            .evidence(evidence.on(allocation.spot(allocation.address + offset)))
    }
}

/// Device memory that is copied back, though some of it was never written.
pub struct Unwritten<'a> {
    pub allocation: &'a Allocation,
    /// The offsets of the first hole.
    pub first: Range<u64>,
    pub missing: u64,
    pub copied: u64,
}

impl Unwritten<'_> {
    pub fn finding(&self, task: &Task, audience: Audience) -> Finding {
        let Unwritten { allocation, ref first, missing, copied } = *self;
        let (extent, remedy) = if missing == copied {
            (format!("none of these {} was written", counted(copied, "byte")), Remedy::WriteTheOutput)
        } else {
            let [missing, copied, from, to] = [missing, copied, first.start, first.end - 1].map(number);
            (format!("{missing} of these {copied} bytes, first those from {from} to {to}"), Remedy::CoverEveryElement)
        };
        let evidence = Evidence::of(Action::Copy).bytes(missing).on(allocation.spot(allocation.address + first.start));
        let mut finding = match audience {
            Audience::Program => {
                let message = format!("`{}` copies back device memory that was never written", task.call);
                Finding::new(Kind::UnwrittenOutput, message)
                    .at(task.site.labelled(extent))
                    .evidence(evidence.call(task.call))
            }
            Audience::Kernel => {
                let message = format!("the kernel does not write all of {}", name(allocation));
                Finding::new(Kind::UnwrittenOutput, message)
                    .note(format!("left unwritten: {extent}"))
                    .evidence(evidence)
            }
        };
        finding.notes.extend(origin(allocation));
        finding.remedy(remedy)
    }
}
