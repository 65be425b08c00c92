//! What Warpglass has to say, as plain data, and the ways to say it.
//!
//! The command hands [`Settings`] to the library inside the user's program. The library appends [`Record`]s to one
//! file through a [`Recorder`]. Afterwards the command [`gather()`]s them into a [`Report`], of which the terminal text
//! and the JSON file are views.
//!
//! This crate knows nothing of PTX, execution or device models: it never decides that something is a bug.

#![forbid(unsafe_code)]

mod annotations;
mod baseline;
mod costs;
pub mod cpp;
mod encoding;
mod evidence;
mod finding;
mod gather;
mod json;
mod kind;
mod launch;
mod library;
mod mismatch;
mod name;
mod parts;
mod pasted;
mod peaks;
mod policy;
mod record;
mod report;
mod settings;
mod source;
mod summary;
pub mod terminal;
pub mod text;
mod timeline;
mod unchecked;
mod wording;

pub use annotations::{Annotations, NamedRange, NvtxMark, RangeTotal};
pub use baseline::{Baseline, BaselineError, KernelComparison, RunComparison, Totals, Unmatched};
pub use costs::{Costs, Hint, by_kernel};
pub use evidence::{Action, AddressEvidence, Arithmetic, Evidence, Object, ObjectKind, Witness};
pub use finding::{Finding, FindingContext, FindingKey, Frame, Location, Stop};
pub use gather::{RunOutcome, gather};
pub use kind::{Kind, Severity, UnknownKind};
pub use launch::*;
pub use library::LibraryCall;
pub use mismatch::{Mismatch, MismatchMap};
pub use name::{demangle, kernel_name, variable_name};
pub use parts::AccessPart;
pub use peaks::{Peaks, Share, Shares};
pub use policy::{Allow, Policy};
pub use record::{Record, Recorder, read_records};
pub use report::{Report, Status, write_atomically};
pub use settings::{CaptureSettings, Engine, EventClock, Mode, Settings, SettingsError};
pub use source::Sources;
pub use summary::{KernelSummary, LaunchGroup, Summary, TimeSplit};
pub use timeline::{Side, SpanKind, Timeline, TimelineSpan, Transfer, TransferKind};
pub use unchecked::Unchecked;
pub use wording::{Audience, Gap, Remedy};
