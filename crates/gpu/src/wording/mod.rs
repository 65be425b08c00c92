//! Every sentence of the platform's own findings, with a file for each subject.
//!
//! [`crate::findings`] decides what has gone wrong, and hands over the facts. Here they become a finding: its message,
//! labels and help for people, and its [`report::Evidence`] for programs. Only the one-line reason for which a call is
//! refused stays with the test that refuses it, in its [`crate::Error`].

mod access;
pub mod bulk;
pub mod calls;
mod cluster;
mod evidence;
mod fault;
pub mod host;
pub mod nested;
mod obstacle;
pub mod operand;
mod standing;

use std::sync::Arc;

pub use evidence::action_of;
use report::Finding;

use crate::Allocation;

fn verb(is_write: bool) -> &'static str {
    if is_write { "writes" } else { "reads" }
}

/// Adds the lines that made and freed the allocation.
fn with_history(finding: Finding, allocation: Option<&Arc<Allocation>>) -> Finding {
    let Some(allocation) = allocation else { return finding };
    finding
        .at(allocation.freed_at().and_then(|site| site.labelled("freed here")))
        .at(allocation.site.labelled("allocated here"))
}
