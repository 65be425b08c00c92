//! Holds a kernel to the elements of the views that it was given, which the bounds of their storage cannot do.
//!
//! Nothing here is illegal on a GPU, and honest kernels load more than they use or take a view as the base of its whole
//! storage. So no access is vetoed, and only one thing is an error: to touch, through the pointer of a view with gaps,
//! exactly the bytes that it would have if it were contiguous. A part of such a walk is a warning, and so is a write
//! that lands in none of the launch's tensors. Other reads pass. Tensors with no gaps are left to [`Permuted`].

use std::ops::Range;
use std::sync::Arc;

use engine::{AccessKind, At, Lanes, Request};
use gpu::{Allocation, Language, Running};
use report::Finding;

use super::mistakes::LaneAccess;
use super::permuted::Permuted;
use crate::scene::Scene;
use crate::tensors::Passed;
use crate::wording::tensors::TensorAccess;

pub struct Views {
    views: Vec<TensorView>,
    permuted: Option<Permuted>,
}

struct TensorView {
    /// Its position among the scene's tensors.
    tensor: usize,
    storage: Arc<Allocation>,
    /// The launch has no other tensor in this storage.
    is_alone: bool,
    /// An access has left the storage, which has been reported.
    has_strayed: bool,
    /// Its reads, and its writes.
    walks: [ViewWalk; 2],
}

struct ViewWalk {
    /// The slots of the contiguous form that were touched, until anything else is.
    flat: Option<BitSet>,
    /// For the first access that missed the view's own elements.
    if_contiguous: Option<Finding>,
    /// For the first that missed those of all tensors.
    otherwise: Option<Finding>,
}

impl Views {
    /// None if no tensor leaves room for a mistake.
    pub fn of(scene: &Scene<'_>, running: &Running<'_>) -> Option<Views> {
        let view = |(position, tensor): (usize, &Passed<'_>)| {
            let geometry = &tensor.geometry;
            // `torch.compile` takes views of its buffers as it likes.
            if !tensor.is_certain || scene.language() == Language::Inductor {
                return None;
            }
            let (storage, _) = running.nearest(geometry.span().start).filter(|(it, _)| tensor.is_in(it))?;
            if geometry.span() == storage.range() && geometry.has_no_gaps() {
                return None;
            }
            let may_be_flat = !geometry.is_dense() && geometry.flat_span().end <= storage.range().end;
            let walk = || ViewWalk {
                flat: may_be_flat.then(|| BitSet::new(geometry.slots(&geometry.flat_span()).end)),
                if_contiguous: None,
                otherwise: None,
            };
            let is_alone = scene.tensors.iter().all(|other| !other.is_in(&storage) || other.is_same_as(tensor));
            Some(TensorView { tensor: position, storage, is_alone, has_strayed: false, walks: [walk(), walk()] })
        };
        let views: Vec<_> = scene.tensors.iter().enumerate().filter_map(view).collect();
        let permuted = Permuted::of(scene, running);
        (!views.is_empty() || permuted.is_some()).then_some(Views { views, permuted })
    }

    #[inline(never)]
    pub fn request(&mut self, scene: &Scene<'_>, at: &At, request: &Request<'_>, skipped: Lanes) {
        if let Some(permuted) = &mut self.permuted {
            permuted.request(scene, at, request, skipped);
        }
        let source = scene.source_of(at.site);
        let is_meant = |view: &&mut TensorView| match source {
            Some(position) => view.tensor == position,
            None => view.is_alone && view.storage.range().contains(&request.spread.lowest),
        };
        let Some(view) = self.views.iter_mut().find(is_meant) else { return };
        view.has_strayed |= !skipped.is_empty();
        let is_write = request.kind != AccessKind::Load;
        let walk = &mut view.walks[usize::from(is_write)];
        // A pointer that came from memory may be that of a view which the launch was not given.
        let may_warn = source.is_some();
        let tensor = &scene.tensors[view.tensor];
        for lane in at.lanes - skipped {
            if walk.flat.is_none() && !(is_write && may_warn && walk.otherwise.is_none()) {
                return;
            }
            let access = LaneAccess { at, request, lane };
            if view.storage.range().contains(&access.address()) {
                walk.follow(TensorAccess { scene, access, tensor, storage: &view.storage }, may_warn);
            }
        }
    }

    pub fn findings(self, scene: &Scene<'_>, parameters: &[u8]) -> Vec<Finding> {
        let mut findings = self.permuted.map(|permuted| permuted.findings(scene, parameters)).unwrap_or_default();
        for view in self.views {
            let [reads, writes] = view.walks;
            for (walk, is_write) in [(reads, false), (writes, true)] {
                findings.extend(match walk.flat {
                    Some(slots) if slots.is_full() => walk.if_contiguous,
                    flat => walk.otherwise.filter(|_| !view.has_strayed && (is_write || flat.is_some())),
                });
            }
        }
        findings
    }
}

impl ViewWalk {
    fn follow(&mut self, access: TensorAccess<'_>, may_warn: bool) {
        let geometry = &access.tensor.geometry;
        let used = access.access.used();
        let flat_span = geometry.flat_span();
        self.flat.take_if(|_| used.start < flat_span.start || flat_span.end < used.end);
        if let Some(slots) = &mut self.flat {
            slots.insert(geometry.slots(&used));
        }
        let seeks_warning = may_warn && self.otherwise.is_none();
        if self.if_contiguous.is_some() && !seeks_warning {
            return;
        }
        let Some(missed) = geometry.first_outside(used.clone()) else { return };
        self.if_contiguous.get_or_insert_with(|| access.as_if_contiguous(missed));
        if seeks_warning {
            let unowned = first_unowned(&access.scene.tensors, missed..used.end);
            self.otherwise = unowned.map(|address| access.outside_view(address));
        }
    }
}

/// The first of these addresses that is in no element of any argument.
fn first_unowned(tensors: &[Passed<'_>], addresses: Range<u64>) -> Option<u64> {
    let arguments = || tensors.iter().filter(|tensor| tensor.is_argument());
    let mut address = addresses.start;
    while address < addresses.end {
        match arguments().find_map(|tensor| tensor.geometry.end_of_run(address)) {
            Some(end) => address = end,
            None => return Some(address),
        }
    }
    None
}

/// A set of the numbers below some count.
struct BitSet {
    words: Vec<u64>,
    count: u64,
}

impl BitSet {
    fn new(count: u64) -> BitSet {
        BitSet { words: vec![0; count.div_ceil(64) as usize], count }
    }

    fn insert(&mut self, slots: Range<u64>) {
        slots.for_each(|slot| self.words[(slot / 64) as usize] |= 1 << (slot % 64));
    }

    fn is_full(&self) -> bool {
        self.words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>() == self.count
    }
}
