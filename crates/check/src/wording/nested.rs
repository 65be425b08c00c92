//! A race between a grid and the work that it has enqueued.

use engine::Thread;
use gpu::{Allocation, HostSite};
use report::text::dimensions;
use report::{Evidence, Finding, Kind, Witness};

use super::naming::{name, origin};
use super::sync::{kernel_line, verbs, verbs_of};
use crate::host::parent::{ParentAccess, ParentRecord};
use crate::host::sync::history::PendingUse;

pub struct ChildLaunch<'a> {
    /// The parent's.
    pub record: &'a ParentRecord,
    pub launcher: Thread,
    pub site: &'a HostSite,
}

impl ChildLaunch<'_> {
    /// Between an access of the parent and `later`, which is the child or comes from it.
    pub fn race(&self, access: &ParentAccess, later: &PendingUse, allocation: &Allocation, address: u64) -> Finding {
        let (verb, _) = verbs_of(access.mode);
        let message = format!(
            "kernel `{}` {verb} {} while its descendant, {}, may be {} it",
            self.record.kernel,
            name(allocation),
            later.actor.subject(),
            verbs(later).1
        );
        let thread = access.thread();
        let launcher = self.launcher;
        let (launch_label, help) = if thread == launcher {
            let help = "a kernel cannot wait for its children: do this before the launch, or in a kernel that is \
                        launched into `cudaStreamTailLaunch`";
            ("launched here, earlier, by the same thread".to_owned(), help)
        } else {
            let help = match thread.block == launcher.block {
                true => "call `__syncthreads()` after the access and before the launch, or use `cudaStreamTailLaunch`",
                false => "launch into `cudaStreamTailLaunch`, which waits for all blocks of the parent",
            };
            (format!("launched here by {}, which has not waited for that", self.thread(launcher)), help)
        };
        let label = format!("{} {verb} byte {}", self.thread(thread), address - allocation.address);
        let evidence = Evidence::of(access.mode.action()).in_kernel(&self.record.kernel).on(allocation.spot(address));
        let line = self.record.lines.get(&access.site).cloned().flatten();
        let finding = Finding::new(Kind::DataRace, message)
            .at(line.map(|line| line.labelled(label)))
            .at(self.site.labelled(launch_label))
            .at(kernel_line(later))
            .context(later.actor.context())
            .evidence(evidence.by(self.witness(thread)).by(self.witness(launcher)));
        Finding { notes: origin(allocation).into_iter().collect(), ..finding }.help(help)
    }

    fn thread(&self, thread: Thread) -> String {
        let shape = self.record.shape;
        let block = dimensions(engine::coordinates(thread.block, shape.grid));
        format!("thread {} of block {block}", dimensions(engine::coordinates(thread.thread.into(), shape.block)))
    }

    fn witness(&self, thread: Thread) -> Witness {
        let shape = self.record.shape;
        let index = engine::coordinates(thread.thread.into(), shape.block);
        Witness { block: engine::coordinates(thread.block, shape.grid), thread: Some(index) }
    }
}
