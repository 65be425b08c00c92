//! The accesses that miss their elements in or around a tensor.

use gpu::{Allocation, Language};
use report::text::counted;
use report::{Finding, Kind, Severity};

use crate::kernel::mistakes::LaneAccess;
use crate::scene::Scene;
use crate::tensors::{Passed, lines_of};

pub const KEEP_THE_TENSOR: &str =
    "a pointer from `data_ptr()` does not keep its tensor alive: keep the tensor until its last use";

pub fn how_to_pack(is_written: bool) -> &'static str {
    match is_written {
        true => "pass the tensor's `.contiguous()` and `copy_` the result back, or give the kernel its strides",
        false => "pass the tensor's `.contiguous()`, or give the kernel its strides",
    }
}

/// Adds to a finding about memory that the kernel's device cannot reach, if that is a tensor's.
pub fn on_wrong_device(finding: Finding, scene: &Scene<'_>, address: u64) -> Finding {
    let tensor = scene.tensors.iter().find(|tensor| tensor.geometry.span().contains(&address));
    match tensor.filter(|_| finding.kind == Kind::WrongSpace) {
        Some(tensor) => finding
            .note(format!("this is {}; {}", tensor.element(address), tensor.layout()))
            .help("move the tensor to the kernel's GPU first, with `.cuda()` or `.to(device)`"),
        None => finding,
    }
}

/// An access, and the tensor that it was meant for.
#[derive(Clone, Copy)]
pub struct TensorAccess<'a> {
    pub scene: &'a Scene<'a>,
    pub access: LaneAccess<'a>,
    pub tensor: &'a Passed<'a>,
    pub storage: &'a Allocation,
}

impl<'a> TensorAccess<'a> {
    /// None unless the launch knows a tensor in this storage.
    pub fn of(scene: &'a Scene<'a>, access: LaneAccess<'a>, storage: &'a Allocation) -> Option<TensorAccess<'a>> {
        let tensor = scene.tensor_at(access.at.site, storage, access.address())?;
        Some(TensorAccess { scene, access, tensor, storage })
    }

    /// `what` has `{}` for the tensor, and `address` is that of the element to name.
    fn finding(self, kind: Kind, what: &str, address: u64) -> Finding {
        let TensorAccess { scene, access, tensor, storage } = self;
        let message = format!("a thread {} {}", access.verb(), what.replace("{}", &tensor.title()));
        let place = match address == access.address() {
            true => format!("at {}", tensor.element(address)),
            false => format!("that reach {}", tensor.element(address)),
        };
        let mut finding = access.finding(scene, kind, message, place, tensor.spot(storage, address));
        finding.locations.extend(storage.freed_at().iter().flat_map(|site| lines_of(site, "freed")));
        finding.locations.extend(lines_of(&storage.site, "allocated"));
        finding.subject(tensor.name().unwrap_or_default()).note(tensor.description(storage))
    }

    pub fn outside_storage(self) -> Finding {
        let geometry = &self.tensor.geometry;
        if self.access.address() < self.storage.address {
            let help = match self.scene.language() {
                Language::Cuda => "keep the index from going below 0: the first threads need a test of their own",
                _ => "keep the offsets from going below 0, as with `mask=offsets >= 0`",
            };
            return self.finding(Kind::OutOfBounds, "before the start of {}", self.access.address()).help(help);
        }
        let address = self.access.address().max(geometry.span().end);
        let finding = self.finding(Kind::OutOfBounds, "past the end of {}", address);
        if geometry.flat_span().contains(&address) {
            let sort =
                if geometry.repeats() { "is expanded: a stride of 0 repeats its elements" } else { "overlaps itself" };
            let note =
                format!("{} {sort}, and this address would be in bounds if it were contiguous", self.tensor.title());
            return finding.note(note).help(format!("{}; if it has them, {}", self.how_to_pack(), self.how_to_guard()));
        }
        let finding = match &geometry.indices(address)[..] {
            [_, other] => finding.note(format!("the same address would be {}", self.tensor.indexed(other))),
            _ => finding,
        };
        finding.help(self.how_to_guard())
    }

    /// The launch has touched just the bytes that the tensor would have if it were contiguous, such as `address`.
    pub fn as_if_contiguous(self, address: u64) -> Finding {
        let note = "the kernel touches exactly the bytes that a contiguous tensor of this shape would have";
        self.finding(Kind::OutOfBounds, "{} as if it were contiguous", address).note(note).help(self.how_to_pack())
    }

    /// `address` is in the storage, but in none of the launch's tensors.
    pub fn outside_view(self, address: u64) -> Finding {
        let geometry = &self.tensor.geometry;
        let help = match geometry.is_dense() {
            true => self.how_to_guard().to_owned(),
            false => format!("{}; if it has them, {}", self.how_to_pack(), self.how_to_guard()),
        };
        self.finding(Kind::OutOfBounds, "outside the view {}, in the rest of its storage", address)
            .note("if the kernel is meant to reach the rest of the storage, this is no bug")
            .severity(Severity::Warning)
            .help(help)
    }

    pub fn misaligned(self) -> Finding {
        let address = self.access.address();
        let bytes = self.access.bytes();
        let help = match self.tensor.geometry.span().start.is_multiple_of(bytes) {
            true => format!("pad each row to a multiple of {bytes} bytes, or use narrower accesses"),
            false => {
                "the view itself starts at such an address: pass a `.clone()` of it, since `.contiguous()` need not \
                      copy, or use narrower accesses"
                    .to_owned()
            }
        };
        self.finding(Kind::Misaligned, &format!("{{}} at an address that is not a multiple of {bytes}"), address)
            .note(format!("the address is {} past such a multiple", counted(address % bytes, "byte")))
            .help(help)
    }

    pub fn after_free(self) -> Finding {
        self.finding(Kind::UseAfterFree, "{} after it was freed", self.access.address()).help(KEEP_THE_TENSOR)
    }

    fn how_to_pack(self) -> &'static str {
        how_to_pack(self.access.request.kind != engine::AccessKind::Load)
    }

    fn how_to_guard(self) -> &'static str {
        match self.scene.language() {
            Language::Cuda => "test the index, as in `if (i < n)`, and see that the kernel expects this shape and type",
            Language::Triton => "mask the access with the tensor's own sizes, as in `mask=offsets < n`",
            Language::Inductor => {
                "`torch.compile` wrote this kernel: see that indices are in range, and that custom operators return \
                 the shapes and strides that their fake forms promise"
            }
        }
    }
}
