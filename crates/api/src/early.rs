//! What a program says through NVTX before its first CUDA call.

use std::sync::Mutex;

use gpu::sync::lock;
use gpu::{Annotation, Platform};

/// Past this many, what ends before the first CUDA call is forgotten.
const MOST_EARLY: usize = 10_000;

/// Annotations wait here until the platform starts. They must not start it, since a process may fork its workers
/// inside a range, and the child of one that has used CUDA cannot use it.
static EARLY: Mutex<Option<Early>> = Mutex::new(Some(Early { process: 0, annotations: Vec::new() }));

struct Early {
    process: u32,
    annotations: Vec<Annotation>,
}

impl Early {
    /// What a forked child has inherited is its parent's to report.
    fn own(&mut self) -> &mut Vec<Annotation> {
        let process = std::process::id();
        if std::mem::replace(&mut self.process, process) != process {
            self.annotations.clear();
        }
        &mut self.annotations
    }
}

/// Gives the annotation back if the platform has started.
pub fn unless_kept(annotation: Annotation) -> Option<Annotation> {
    let Some(early) = &mut *lock(&EARLY) else { return Some(annotation) };
    keep(early.own(), annotation);
    None
}

fn keep(early: &mut Vec<Annotation>, annotation: Annotation) {
    let beginning =
        |id: u64| early.iter().rposition(|it| matches!(it, Annotation::RangeBegins { id: begun, .. } if *begun == id));
    match annotation {
        Annotation::Mark(_) if early.len() >= MOST_EARLY => {}
        Annotation::RangeEnds { id } if early.len() >= MOST_EARLY => drop(beginning(id).map(|at| early.remove(at))),
        _ => early.push(annotation),
    }
}

/// Passes on what the program said before its first CUDA call.
pub fn catch_up(platform: &Platform) {
    let Some(mut early) = lock(&EARLY).take() else { return };
    early.own().drain(..).for_each(|annotation| platform.call("NVTX").annotate(annotation));
}
