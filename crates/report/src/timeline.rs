//! Data on the move, and when everything would happen on the modelled GPU.

use serde::{Deserialize, Serialize};

use crate::{Annotations, Location};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TransferKind {
    Copy,
    /// Managed memory moves, on a fault or a prefetch.
    Migration,
    /// A kernel reaches into mapped host memory.
    ZeroCopy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Host,
    Device,
}

impl Side {
    /// "to the device"
    pub fn way_to(self, to: Side) -> &'static str {
        match (self, to) {
            (Side::Host, Side::Device) => "to the device",
            (Side::Device, Side::Host) => "to the host",
            (Side::Device, Side::Device) => "device to device",
            (Side::Host, Side::Host) => "host to host",
        }
    }
}

/// All the transfers of one sort that one line caused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    pub kind: TransferKind,
    pub from: Side,
    pub to: Side,
    pub bytes: u64,
    /// The device that takes part; between two, the one that receives.
    pub device: u32,
    /// Calls, or for migrations the pieces that moved.
    pub count: u64,
    /// The page faults that asked for a migration. A prefetch has none.
    pub faults: u64,
    /// Whether the host's side of a copy was not pinned.
    pub pageable: bool,
    /// Whether a kernel caused it, so that its time is part of that kernel's.
    pub within_kernel: bool,
    pub estimated_seconds: f64,
    pub location: Location,
}

impl Transfer {
    /// One transfer on device 0 that takes no time.
    pub fn new(kind: TransferKind, from: Side, to: Side, bytes: u64) -> Self {
        Transfer {
            kind,
            from,
            to,
            bytes,
            device: 0,
            count: 1,
            faults: 0,
            pageable: false,
            within_kernel: false,
            estimated_seconds: 0.0,
            location: Location::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SpanKind {
    Kernel,
    /// A call of cuBLAS or its like.
    Library,
    Copy,
    Memset,
    Migration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimelineSpan {
    pub kind: SpanKind,
    /// A kernel's name, or words such as "4 MiB to the device".
    pub name: String,
    pub device: u32,
    /// Streams are numbered as they are first used. None for a migration that a fault of the host asked for.
    pub stream: Option<u32>,
    /// Seconds from the first call.
    pub start: f64,
    pub end: f64,
    /// The part of a kernel's or a library call's time that it waits for managed pages.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub fault_seconds: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

/// The host's own computing takes no time here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// When the last span ends, omitted ones included.
    pub seconds: f64,
    /// The first [`Timeline::MAX_SPANS`].
    pub spans: Vec<TimelineSpan>,
    pub omitted_spans: u64,
    #[serde(skip_serializing_if = "Annotations::is_empty")]
    pub nvtx: Annotations,
}

impl Timeline {
    pub const MAX_SPANS: usize = 2000;

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty() && self.omitted_spans == 0 && self.nvtx.is_empty()
    }

    pub fn push(&mut self, span: TimelineSpan) {
        self.seconds = self.seconds.max(span.end);
        if self.spans.len() < Timeline::MAX_SPANS {
            self.spans.push(span);
        } else {
            self.omitted_spans += 1;
        }
    }

    pub(crate) fn merge(&mut self, other: Timeline) {
        self.seconds = self.seconds.max(other.seconds);
        self.omitted_spans += other.omitted_spans;
        self.nvtx.merge(other.nvtx);
        other.spans.into_iter().for_each(|span| self.push(span));
    }
}
