//! What the debugger's front end and the program say to each other. It holds no logic of either.
//!
//! They meet in a [`Folder`]. The front end leaves its [`Orders`] there, which each launch reads. A process that stops
//! connects to the folder's socket, says so, and answers one [`DebugRequest`] after another until it goes on.

#![forbid(unsafe_code)]

mod folder;

pub use folder::{Channel, Folder};
use report::{Finding, Frame};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    pub breakpoints: Vec<Breakpoint>,
    pub watchpoints: Vec<Watchpoint>,
    pub stops_at_findings: bool,
    /// At the first line of the next launch.
    pub stops_at_entry: bool,
    /// After the last launch, as the program ends.
    pub stops_at_exit: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakpoint {
    pub number: u32,
    pub target: BreakTarget,
    pub condition: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BreakTarget {
    /// `file` is the end of a path, and empty for any of the user's files.
    Line { file: String, line: u32 },
    /// A kernel, or a function that one calls.
    Function(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watchpoint {
    pub number: u32,
    pub expression: String,
}

/// `frame` counts from the innermost of [`DebugRequest::Backtrace`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DebugRequest {
    Move(Motion),
    Thread {
        block: [u32; 3],
        thread: [u32; 3],
    },
    /// Settles what it means, here and now.
    Watch {
        watchpoint: Watchpoint,
        frame: usize,
    },
    Backtrace,
    Evaluate {
        expression: String,
        frame: usize,
    },
    Children {
        expression: String,
        frame: usize,
    },
    Locals {
        frame: usize,
    },
    /// All that an expression could start with.
    Names {
        frame: usize,
    },
    Lanes {
        expression: String,
        frame: usize,
    },
    Why {
        expression: String,
        frame: usize,
    },
    Trace,
    Warps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Motion {
    Continue,
    ReverseContinue,
    Step(StepKind),
    ReverseStep(StepKind),
    /// To where every thread has ended.
    EndOfLaunch,
    /// Goes on as if there had been no stop.
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    Into,
    Over,
    Out,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Stopped(Box<DebugStop>),
    /// The program goes on, and the connection ends.
    Left,
    Text(String),
    Frames(Vec<Frame>),
    Values(Vec<ShownValue>),
    Names(Vec<String>),
    /// Why there is no answer. Nothing has changed.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DebugStop {
    pub reason: Reason,
    /// Such as "kernel sum<<<(4,1,1), (256,1,1)>>>, launched at sum.cu:31".
    pub launch: String,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// None at the end of a launch.
    pub place: Option<Frame>,
    pub warp: u32,
    /// The lanes that stand here together.
    pub lanes: u32,
    /// Whole sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    Entry,
    Breakpoint(u32),
    Watchpoint {
        number: u32,
        expression: String,
        old: String,
        new: String,
    },
    Finding(Box<Finding>),
    Interrupt,
    Step,
    /// Another thread has been chosen.
    Switch,
    EndOfLaunch,
    /// The same for the last launch, when the program ends.
    Exit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShownValue {
    pub expression: String,
    /// Its name among the parts of another value.
    pub label: String,
    pub type_name: String,
    /// On one line.
    pub summary: String,
    /// The same, or for an array a table that starts with a line break.
    pub text: String,
    pub has_children: bool,
}

/// "0-3, 8, 16-31"
pub fn lane_ranges(mask: u32) -> String {
    let lanes: Vec<u32> = (0..u32::BITS).filter(|lane| mask >> lane & 1 != 0).collect();
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    lanes.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(", ")
}
