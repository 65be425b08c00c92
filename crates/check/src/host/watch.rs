//! Stands between a launch and its checker, to gather which bytes the launch touches.

use engine::{
    Arrival, At, CopyEvent, Failure, Lanes, Launch, Observer, Operand, Request, Schedule, Standing, TextureRequest,
    WARP,
};
use gpu::LaunchObserver;
use ir::{BlockId, Collective, FunctionId, Scope, SharedLayout, Space};

use super::gather::Gatherer;

pub struct Watched<'a, Inner> {
    pub inner: Inner,
    pub gatherer: Gatherer<'a>,
}

/// `name(parameters) -> result;` for each event that only the inner observer needs.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        fn $name(&mut self, $($argument: $type),*) $(-> $result)? {
            self.inner.$name($($argument),*)
        }
    )*};
}

impl<Inner: Observer> Observer for Watched<'_, Inner> {
    fn requests(&mut self, at: &At, request: &Request<'_>) -> Lanes {
        let vetoed = self.inner.requests(at, request);
        if matches!(request.space, Space::Global | Space::Constant) {
            self.gatherer.request(at, request, vetoed);
        }
        vetoed
    }

    fn requests_texels(&mut self, at: &At, request: &TextureRequest<'_>) {
        self.inner.requests_texels(at, request);
        self.gatherer.texels(at, request);
    }

    fn fences(&mut self, at: &At, scope: Scope) {
        self.inner.fences(at, scope);
        self.gatherer.fence(at, scope);
    }

    forward! {
        begin(kernel: &ir::Kernel, launch: &Launch<'_>, shared: &SharedLayout) -> Schedule;
        block_begins(block: u64, seat: u32);
        block_ends(block: u64, seat: u32);
        enters(at: &At, function: FunctionId, block: BlockId);
        branches(at: &At, taken: Lanes);
        atomic_done(at: &At, request: &Request<'_>, stored: Lanes);
        copies(at: &At, event: CopyEvent);
        barrier_opens(barrier: u32, arrivals: &[Arrival]);
        arrives(barrier: u32, arrival: &Arrival);
        collects(collective: Collective, groups: &[At], members: &[u32; WARP]);
        block_is_stuck(standings: &[Standing]) -> bool;
        exits(at: &At);
        hook(at: &At, id: u32, operands: &[Operand<'_>], results: &mut [[u32; WARP]]) -> bool;
    }
}

impl<Inner: LaunchObserver> LaunchObserver for Watched<'_, Inner> {
    fn end(self: Box<Self>, failure: Option<&Failure>) -> bool {
        let Watched { inner, gatherer } = *self;
        gatherer.finish();
        Box::new(inner).end(failure)
    }
}
