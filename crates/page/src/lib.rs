//! A [`report::Report`] as files for other programs to show: a [`Page`] for browsers, and [`sarif()`] for code review.
//!
//! The page is one file. Rust embeds the run as JSON, cut to a fixed budget, and the scripts in `assets/` draw it.
//!
//! This crate reads the report and the user's sources. It knows nothing of execution or device models, and only the
//! command uses it: nothing here goes into the library that programs load.

#![forbid(unsafe_code)]

mod data;
mod document;
mod excerpts;
mod kernels;
mod remark;
mod sarif;

use report::{Launch, Report};

pub use sarif::sarif;

/// All that the HTML report shows.
#[derive(Clone, Copy, Debug)]
pub struct Page<'a> {
    pub report: &'a Report,
    /// What was run, such as `sum.cu`.
    pub title: &'a str,
    /// The kernels of `--baseline`, one entry for each.
    pub baseline: &'a [Launch],
}

impl Page<'_> {
    /// One self-contained document, of less than 10 MB whatever the run.
    pub fn html(&self) -> String {
        document::assemble(&data::embedded(&data::of(self)))
    }
}
