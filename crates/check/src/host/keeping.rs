//! Keeps what a launch under the full checker overwrites in global memory, as an attempt does by itself.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use engine::{AccessKind, KernelEvent, Originals, PageKeeper};
use gpu::Running;
use gpu::sync::lock;
use ir::Space;

/// One launch at a time has them, so that their spare pages serve the next.
#[derive(Default)]
pub struct SharedOriginals {
    originals: Originals,
    is_lent: AtomicBool,
}

pub struct Keeping<'a> {
    /// It is dropped first, and lets go of the pages.
    keeper: Mutex<PageKeeper<'a>>,
    loan: Loan<'a>,
}

struct Loan<'a>(&'a SharedOriginals);

impl SharedOriginals {
    /// None while a launch that has given way to this one has them.
    pub fn lend<'a>(&'a self, running: &'a Running<'a>) -> Option<Keeping<'a>> {
        let keeping = || Keeping { keeper: Mutex::new(PageKeeper::new(&self.originals, running)), loan: Loan(self) };
        (!self.is_lent.swap(true, Ordering::Acquire)).then(keeping)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.originals.forget();
        self.0.is_lent.store(false, Ordering::Release);
    }
}

impl Keeping<'_> {
    pub fn originals(&self) -> &Originals {
        &self.loan.0.originals
    }

    #[inline]
    pub fn hear(&self, event: &KernelEvent<'_, '_>) {
        match event {
            KernelEvent::Requests { at, request, .. }
                if request.kind != AccessKind::Load && request.space == Space::Global =>
            {
                let keeper = &mut *lock(&self.keeper);
                let mut keep =
                    |first: u64, last: u64| keeper.keep(first..last.saturating_add(request.access.bytes().into()));
                if request.spread.is_dense && request.extent().is_some() {
                    keep(request.spread.lowest, request.spread.highest);
                } else {
                    at.lanes.into_iter().for_each(|lane| keep(request.addresses[lane], request.addresses[lane]));
                }
            }
            KernelEvent::Transfers { transfer, .. } if transfer.to == Space::Global => {
                let keeper = &mut *lock(&self.keeper);
                transfer
                    .pieces
                    .iter()
                    .for_each(|piece| keeper.keep(piece.to..piece.to.saturating_add(piece.bytes.into())));
            }
            _ => {}
        }
    }
}
