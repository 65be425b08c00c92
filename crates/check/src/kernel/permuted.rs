//! Finds a transposed or `channels_last` tensor that a kernel takes for contiguous.
//!
//! Such a tensor has just the bytes of a contiguous one, and an elementwise kernel is right to walk them in order. So
//! the evidence is in who touches what. Each element's *owner* is the thread that touched it, and there are two signs:
//!
//! - Two tensors of one shape and different layouts have the same owner at each offset, and so not at each index.
//! - Each block owns one row of the contiguous form, which is no row of the tensor, and works on it as a whole.
//!
//! Neither is proof, so both are warnings.

use std::sync::Arc;

use engine::{AccessKind, At, Lanes, Request, Thread};
use gpu::{Allocation, Language, Running};
use ir::{Collective, Op, SharedVariable, SiteId};
use report::Finding;

use super::mistakes::LaneAccess;
use crate::scene::Scene;
use crate::tensors::Passed;
use crate::wording::permuted::Misreading;

/// One more than the number of a block, times [`THREADS`], plus the number of a thread.
type WriterId = u32;

const NOBODY: WriterId = 0;
const THREADS: u32 = 1024;

/// The permuted tensors of a launch, and all that have the shape of one.
pub struct Permuted(Vec<Walked>);

struct Walked {
    /// Its position among the scene's tensors.
    tensor: usize,
    storage: Arc<Allocation>,
    /// For each element in the order of memory, the lowest thread. Empty once two blocks have met on one.
    owners: Vec<WriterId>,
    first_site: Option<SiteId>,
    is_written: bool,
}

impl Permuted {
    pub fn of(scene: &Scene<'_>, running: &Running<'_>) -> Option<Permuted> {
        // `torch.compile` takes views of its buffers as it likes.
        if scene.language() == Language::Inductor {
            return None;
        }
        let shapes: Vec<_> = scene.tensors.iter().filter(|it| is_permuted(it)).map(|it| &it.tensor().shape).collect();
        let walked = |(position, tensor): (usize, &Passed<'_>)| {
            if !shapes.contains(&&tensor.tensor().shape) || !tensor.geometry.is_dense() {
                return None;
            }
            let (storage, _) = running.nearest(tensor.tensor().address).filter(|(it, _)| tensor.is_in(it))?;
            let owners = vec![NOBODY; tensor.tensor().count() as usize];
            Some(Walked { tensor: position, storage, owners, first_site: None, is_written: false })
        };
        let all: Vec<_> = scene.tensors.iter().enumerate().filter_map(walked).collect();
        (!all.is_empty()).then_some(Permuted(all))
    }

    pub fn request(&mut self, scene: &Scene<'_>, at: &At, request: &Request<'_>, skipped: Lanes) {
        let source = scene.source_of(at.site).or_else(|| only_holder(&scene.tensors, request.spread.lowest));
        let Some(walked) = self.0.iter_mut().find(|it| Some(it.tensor) == source) else { return };
        walked.first_site.get_or_insert(at.user_site);
        walked.is_written |= request.kind != AccessKind::Load;
        let tensor = &scene.tensors[walked.tensor];
        if !(at.lanes - skipped).into_iter().all(|lane| walked.claim(tensor, LaneAccess { at, request, lane })) {
            walked.owners = Vec::new();
        }
    }

    pub fn findings(mut self, scene: &Scene<'_>, parameters: &[u8]) -> Vec<Finding> {
        self.0.retain(|walked| !walked.owners.is_empty() && !walked.owners.contains(&NOBODY));
        let walks = Walks { scene, parameters, all: &self.0 };
        let suspects = self.0.iter().filter(|walked| is_permuted(&scene.tensors[walked.tensor]));
        let judge = |walked| {
            let mut partners = self.0.iter();
            partners.find_map(|partner| walks.of_pair(walked, partner)).or_else(|| walks.of_rows(walked))
        };
        // A result is often permuted only because it was made like the input.
        let (results, inputs): (Vec<_>, Vec<_>) = suspects.partition(|walked| walked.is_written);
        let findings: Vec<_> = inputs.into_iter().filter_map(judge).collect();
        if findings.is_empty() { results.into_iter().filter_map(judge).collect() } else { findings }
    }
}

fn is_permuted(tensor: &Passed<'_>) -> bool {
    tensor.is_certain && tensor.geometry.is_dense() && !tensor.geometry.is_contiguous()
}

/// The position of the tensor that holds an address, unless a different one does too.
fn only_holder(tensors: &[Passed<'_>], address: u64) -> Option<usize> {
    let holds = |tensor: &Passed<'_>| tensor.geometry.span().contains(&address);
    let first = tensors.iter().position(holds)?;
    let is_rival = |other: &Passed<'_>| other.is_argument() && holds(other) && !other.is_same_as(&tensors[first]);
    (!tensors.iter().any(is_rival)).then_some(first)
}

impl Walked {
    /// False if the elements can have no owners.
    fn claim(&mut self, tensor: &Passed<'_>, access: LaneAccess<'_>) -> bool {
        let Thread { block, thread } = access.at.thread(access.lane);
        let Ok(owner) = WriterId::try_from((block + 1) * u64::from(THREADS) + u64::from(thread)) else { return false };
        let used = access.used();
        if used.start < tensor.tensor().address {
            return false;
        }
        let slots = tensor.geometry.slots(&used);
        let Some(owners) = self.owners.get_mut(slots.start as usize..slots.end as usize) else { return false };
        for known in owners {
            match *known {
                NOBODY => *known = owner,
                earlier if earlier / THREADS == owner / THREADS => *known = earlier.min(owner),
                _ => return false,
            }
        }
        true
    }

    /// The owners, counted in groups of so many threads.
    fn groups(&self, threads: u32) -> impl Iterator<Item = u32> {
        self.owners.iter().map(move |owner| owner / threads)
    }
}

/// The tensors that a launch has walked whole.
struct Walks<'a> {
    scene: &'a Scene<'a>,
    parameters: &'a [u8],
    all: &'a [Walked],
}

impl Walks<'_> {
    fn of_pair(&self, walked: &Walked, partner: &Walked) -> Option<Finding> {
        let one = &self.scene.tensors[walked.tensor];
        let other = &self.scene.tensors[partner.tensor];
        // An extension may have taken any view of a tensor that it made, but it fills its results as they were made.
        let is_known = other.is_certain || (partner.is_written && !other.is_argument());
        let are_both_written = walked.is_written && partner.is_written;
        if !is_known || are_both_written || one.tensor().shape != other.tensor().shape {
            return None;
        }
        // The transpose of a transposed square is a copy in the order of memory.
        let may_transpose = one.geometry.sizes_in_memory().eq(other.geometry.sizes_in_memory());
        if may_transpose && (self.is_given_a_stride(one) || !self.is_given(one.tensor().count())) {
            return None;
        }
        // Threads that pass values on need not store the elements that they loaded.
        let threads = if self.threads_cooperate() { THREADS } else { 1 };
        if !walked.groups(threads).eq(partner.groups(threads)) {
            return None;
        }
        let group = |slot: u64| walked.owners[slot as usize] / threads;
        let slot = (0..one.tensor().count())
            .find(|&slot| group(slot) != group(one.geometry.same_index_in(&other.geometry, slot)))?;
        Some(self.misreading(walked, slot).paired_with(other))
    }

    fn of_rows(&self, walked: &Walked) -> Option<Finding> {
        let passed = &self.scene.tensors[walked.tensor];
        let tensor = passed.tensor();
        let width = *tensor.shape.last().filter(|width| **width > 1)?;
        let width_in_memory = passed.geometry.sizes_in_memory().last()?;
        // A kernel that knows the layout may take some of its true rows at a time.
        if width == width_in_memory || (width.is_multiple_of(width_in_memory) && self.is_given_a_stride(passed)) {
            return None;
        }
        let mut parts = walked.owners.chunk_by(|one, next| one / THREADS == next / THREADS);
        // A sum of all elements is right in any order, so there must be a result for each element.
        let is_result = |other: &Walked| other.is_written && other.groups(THREADS).eq(walked.groups(THREADS));
        let is_along_rows = |other: &Passed<'_>| [width, tensor.count() / width].contains(&other.tensor().count());
        let takes_rows_whole = self.threads_cooperate() || self.scene.tensors.iter().any(is_along_rows);
        if !(parts.all(|part| part.len() as u64 == width) && self.all.iter().any(is_result) && takes_rows_whole) {
            return None;
        }
        Some(self.misreading(walked, 1).in_rows_of(width))
    }

    fn misreading<'w>(&'w self, walked: &'w Walked, slot: u64) -> Misreading<'w> {
        let owner = walked.owners[slot as usize];
        Misreading {
            scene: self.scene,
            tensor: &self.scene.tensors[walked.tensor],
            storage: &walked.storage,
            site: walked.first_site,
            thread: Thread { block: u64::from(owner / THREADS - 1), thread: owner % THREADS },
            slot,
            is_written: walked.is_written,
        }
    }

    fn is_given(&self, number: u64) -> bool {
        self.parameters.as_chunks().0.iter().any(|word| u64::from(u32::from_le_bytes(*word)) == number)
    }

    /// A size may be taken for one, since strides are products of sizes.
    fn is_given_a_stride(&self, tensor: &Passed<'_>) -> bool {
        let count = tensor.tensor().count();
        tensor.tensor().strides.iter().any(|&stride| 1 < stride && stride < count && self.is_given(stride))
    }

    /// Whether they have shared memory, or instructions that pass values between lanes.
    fn threads_cooperate(&self) -> bool {
        let Scene { code, shared, .. } = self.scene;
        let mut variables = code.shared.iter().zip(&shared.variables);
        let mut instructions = code.functions.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.instructions);
        variables.any(|(variable, bytes)| !bytes.is_empty() && *variable.name != *SharedVariable::RESERVED)
            || instructions.any(|it| matches!(it.op, Op::Collective(kind) if kind != Collective::Sync))
    }
}
