//! The threads that help with pipelines. They outlast a launch, since many launches are over before one would start.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};

use super::{Pipeline, Stages};

pub struct Crew<S: Stages> {
    size: usize,
    helpers: OnceLock<Vec<SyncSender<Arc<Pipeline<S>>>>>,
}

impl<S: Stages + Send + 'static> Crew<S> {
    /// One of the `threads` makes the batches, and each stage has use for one more.
    pub fn new(threads: usize) -> Self {
        Crew { size: threads.saturating_sub(1).min(S::COUNT), helpers: OnceLock::new() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Those who are still busy with another pipeline may never come, which only makes this one slower.
    pub fn call_to(&self, pipeline: &Arc<Pipeline<S>>) {
        let helpers = self.helpers.get_or_init(|| (0..self.size).map(start_helper).collect());
        helpers.iter().for_each(|helper| _ = helper.try_send(pipeline.clone()));
    }
}

fn start_helper<S: Stages + Send + 'static>(number: usize) -> SyncSender<Arc<Pipeline<S>>> {
    let (helper, calls) = sync_channel::<Arc<Pipeline<S>>>(1);
    let work = move || {
        let _own = engine::OwnThread::enter();
        calls.into_iter().for_each(|pipeline| pipeline.help(number));
    };
    _ = std::thread::Builder::new().name("warpglass-model".into()).spawn(work);
    helper
}
