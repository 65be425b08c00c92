//! One bug in the user's program, and one reason why Warpglass gave up.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::text::number;
use crate::{Audience, Evidence, Kind, Remedy, Severity, Status};

/// A place in the user's source. Lines and columns count from 1; 0 means unknown. Columns count bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Location {
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub column: u32,
    /// What happened here, such as "write by thread (3,0,0) of block (0,0,0)".
    pub label: String,
    /// In device code: this line, and then each call that leads to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
}

/// A line of a device function, whether that was inlined or really called.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// Empty if the code does not say.
    pub function: String,
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub column: u32,
    /// The file comes with the toolkit, as Thrust's do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub library: bool,
}

impl Frame {
    pub fn location(&self) -> Location {
        Location::new(&self.file, self.line, self.column)
    }
}

fn is_zero(column: &u32) -> bool {
    *column == 0
}

impl Location {
    pub fn new(file: impl Into<String>, line: u32, column: u32) -> Self {
        Location { file: crate::text::with_quotes(file.into()), line, column, label: String::new(), stack: Vec::new() }
    }

    pub fn labelled(self, label: impl Into<String>) -> Self {
        Location { label: label.into(), ..self }
    }

    pub fn is_on_line_of(&self, other: &Location) -> bool {
        self.line == other.line && self.file == other.file
    }

    /// The last component of the file's path.
    pub fn file_name(&self) -> &str {
        crate::text::file_name(&self.file)
    }
}

/// `sum.cu:12`, for use inside a sentence.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 if self.file.is_empty() => f.write_str("an unknown line"),
            0 => f.write_str(self.file_name()),
            line => write!(f, "{}:{line}", self.file_name()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// One line, in lower case and without a full stop, as rustc words its errors.
    pub message: String,
    /// What to change.
    pub help: String,
    /// How often it happened.
    pub count: u64,
    /// The guilty place first, then the places that explain it.
    pub locations: Vec<Location>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Where it first happened, such as "kernel sum<<<(4,1,1), (256,1,1)>>>, launched at sum.cu:31".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
    /// The line that launched that kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launched_at: Option<Location>,
    /// The variable or call concerned. It tells apart two bugs of one kind on the same lines.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The command line of the process that met it. Filled in by the [`crate::Recorder`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// Every finding of `check` has it. A regression or a denied hint has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// What `help` says, where that depends on who reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

/// What fills [`Finding::context`] and [`Finding::launched_at`].
#[derive(Clone, Debug)]
pub struct FindingContext {
    pub text: String,
    pub launched_at: Option<Location>,
}

impl<T: Into<String>> From<T> for FindingContext {
    fn from(text: T) -> Self {
        FindingContext { text: text.into(), launched_at: None }
    }
}

/// What makes two occurrences the same bug. Equal in all the processes of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FindingKey(u64);

impl Finding {
    /// One occurrence, with the usual severity of its kind.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Finding {
            kind,
            severity: kind.severity(),
            message: message.into(),
            help: String::new(),
            count: 1,
            locations: Vec::new(),
            notes: Vec::new(),
            context: String::new(),
            launched_at: None,
            subject: String::new(),
            command: String::new(),
            evidence: None,
            remedy: None,
        }
    }

    pub fn evidence(self, evidence: Evidence) -> Self {
        Finding { evidence: Some(evidence), ..self }
    }

    /// In place of [`Finding::help`].
    pub fn remedy(self, remedy: Remedy) -> Self {
        Finding { help: remedy.help(Audience::Program).to_owned(), remedy: Some(remedy), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Finding { help: help.into(), remedy: None, ..self }
    }

    /// Words the remedy for these readers.
    pub(crate) fn address_to(&mut self, audience: Audience) {
        if let Some(remedy) = self.remedy {
            remedy.help(audience).clone_into(&mut self.help);
        }
    }

    pub fn context(self, context: impl Into<FindingContext>) -> Self {
        let FindingContext { text, launched_at } = context.into();
        Finding { context: text, launched_at, ..self }
    }

    pub fn subject(self, subject: impl Into<String>) -> Self {
        Finding { subject: subject.into(), ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Finding { severity, ..self }
    }

    pub fn times(self, count: u64) -> Self {
        Finding { count, ..self }
    }

    /// Its notes, then how often and where it happened.
    pub fn all_notes(&self) -> Vec<String> {
        let times = format!("{} times", number(self.count));
        let mut notes = self.notes.clone();
        match (self.count, self.context.as_str()) {
            (..=1, "") => {}
            (..=1, context) => notes.push(format!("in {context}")),
            (_, "") => notes.push(times),
            (_, context) => notes.push(format!("{times} in {context}")),
        }
        if !self.command.is_empty() {
            notes.push(format!("while running `{}`", self.command));
        }
        notes
    }

    /// The kind, the subject and the set of lines. With neither subject nor line, the message has to serve.
    pub fn key(&self) -> FindingKey {
        let mut lines: Vec<_> = self.locations.iter().map(|place| (&place.file, place.line)).collect();
        lines.sort_unstable();
        lines.dedup();
        let mut hasher = DefaultHasher::new();
        (self.kind, &self.subject, &lines).hash(&mut hasher);
        if self.subject.is_empty() && lines.iter().all(|&(_, line)| line == 0) {
            self.message.hash(&mut hasher);
        }
        FindingKey(hasher.finish())
    }
}

/// Why Warpglass did not finish its job: a verdict on the tool or on a budget, not on the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub message: String,
    pub help: String,
    /// The unsupported line, or where the unfinished warps stand.
    pub locations: Vec<Location>,
    pub notes: Vec<String>,
}

impl Stop {
    /// An instruction or call that Warpglass does not have. Exit status 125.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Stop::new(Status::Unsupported, message.into())
    }

    /// `--timeout` or `--max-instructions` ran out. Exit status 124.
    pub fn timeout(message: impl Into<String>) -> Self {
        Stop::new(Status::Timeout, message.into())
    }

    /// Bad usage, a missing tool, or a fault of Warpglass's own. Exit status 125.
    pub fn tool_error(message: impl Into<String>) -> Self {
        Stop::new(Status::ToolError, message.into())
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Stop { help: help.into(), ..self }
    }

    fn new(status: Status, message: String) -> Self {
        Stop { status, message, help: String::new(), locations: Vec::new(), notes: Vec::new() }
    }
}

/// The builder methods of whatever has places and notes.
macro_rules! explained {
    ($($name:ident),*) => {$(
        impl $name {
            /// Adds a place, or none when given `None`.
            pub fn at(mut self, location: impl Into<Option<Location>>) -> Self {
                self.locations.extend(location.into());
                self
            }

            pub fn note(mut self, note: impl Into<String>) -> Self {
                self.notes.push(note.into());
                self
            }
        }
    )*};
}

explained!(Finding, Stop);
