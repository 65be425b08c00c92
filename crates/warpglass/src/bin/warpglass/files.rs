//! The report as files: JSON, HTML and SARIF.

use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{ArgMatches, Args};
use page::Page;
use report::{Baseline, Report, write_atomically};

use crate::{CommandFailure, Result};

#[derive(Args, Default)]
pub struct ReportFiles {
    /// Write the report as JSON too, whatever the outcome
    #[arg(long, value_name = "FILE", value_parser = report_file(), help_heading = "Report")]
    json: Option<PathBuf>,
    /// Write it as one web page, with the source and pictures of its requests
    #[arg(long, value_name = "FILE", value_parser = report_file(), help_heading = "Report")]
    html: Option<PathBuf>,
    /// Write its findings and hints as SARIF 2.1.0, for pull requests
    #[arg(long, value_name = "FILE", value_parser = report_file(), help_heading = "Report")]
    sarif: Option<PathBuf>,
}

/// What the files tell of a run, beside its report.
#[derive(Default)]
pub struct RunFacts<'a> {
    /// The first source, or the program.
    pub target: &'a str,
    pub baseline: Option<&'a Baseline>,
}

impl ReportFiles {
    /// Those that a faulty command line names.
    pub fn salvaged(matches: &ArgMatches) -> Self {
        let path = |name: &str| matches.try_get_one::<PathBuf>(name).ok()?.cloned();
        ReportFiles { json: path("json"), html: path("html"), sarif: path("sarif") }
    }

    /// Tries them all, so that one bad path does not cost the others.
    pub fn write(&self, report: &Report, subject: &RunFacts) -> Result<()> {
        let page = Page {
            report,
            title: report::text::file_name(subject.target),
            baseline: subject.baseline.map(Baseline::kernels).unwrap_or_default(),
        };
        let sarif =
            |path: &Path| write_atomically(path, page::sarif(report, &env::current_dir()?, subject.target).as_bytes());
        let attempts = [
            self.json.as_ref().map(|path| (path, report.write_json(path))),
            self.html.as_ref().map(|path| (path, write_atomically(path, page.html().as_bytes()))),
            self.sarif.as_ref().map(|path| (path, sarif(path))),
        ];
        attempts.into_iter().flatten().try_for_each(|(path, written)| {
            written.map_err(|cause| {
                CommandFailure::new(format!("cannot write the report to {}: {cause}", path.display()), "")
            })
        })
    }
}

/// Guards against `--json a.cu b.cu`, where the file's name was forgotten.
fn report_file() -> impl TypedValueParser<Value = PathBuf> {
    let refusal = "the report would overwrite a source file";
    PathBufValueParser::new().try_map(move |path| {
        if toolkit::is_source(&path) || holds_header_or_ptx(&path) { Err(refusal) } else { Ok(path) }
    })
}

/// A report may have such a name, as long as it replaces no code. Reports start with a bracket.
fn holds_header_or_ptx(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["cuh", "h", "hpp", "ptx"].iter().any(|it| extension == *it)
        && path.is_file()
        && fs::read(path).is_ok_and(|bytes| bytes.first().is_some_and(|first| !b"{<".contains(first)))
}
