//! Copies and memsets, in up to three dimensions, and when their calls return.

mod span;

use std::sync::{Arc, OnceLock};

pub use span::{BoxLayout, Extent, TransferSpan};

use crate::stream::Return;
use crate::{Call, Code, DeviceId, Error, Mistake, Result, StreamId, Work};

/// Where the program says that the two sides of a copy are. `None` leaves it to the pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Direction {
    pub from: Option<Side>,
    pub to: Option<Side>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

/// Which form of a call asks for a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallForm {
    /// `cudaMemcpy`, `cudaMemset`: in the default stream.
    Synchronous,
    /// `cudaMemcpyAsync`, `cudaMemsetAsync`.
    In(StreamId),
}

impl CallForm {
    fn stream(self) -> StreamId {
        match self {
            CallForm::Synchronous => StreamId::DEFAULT,
            CallForm::In(stream) => stream,
        }
    }
}

#[derive(Debug)]
pub struct Memcpy {
    pub destination: TransferSpan,
    pub source: TransferSpan,
    pub direction: Direction,
    /// The rows of a pageable source, if the call had to return before they could be copied.
    staged: OnceLock<Vec<u8>>,
}

impl Memcpy {
    /// Ties each side to a buffer of the program's, which must have given both pointers to this very call.
    pub fn with_buffers(mut self, call: &Call<'_>) -> Memcpy {
        self.destination.find_buffer(call);
        self.source.find_buffer(call);
        self
    }

    /// None if all its buffers are still there.
    pub(crate) fn without_lost_buffers(&self) -> Option<Memcpy> {
        let [to, from] = [&self.destination, &self.source].map(|span| span.buffer.as_ref()?.ending());
        (to.is_some() || from.is_some()).then(|| Memcpy {
            destination: TransferSpan { ending: to, ..self.destination.clone() },
            source: TransferSpan { ending: from, ..self.source.clone() },
            direction: self.direction,
            staged: OnceLock::new(),
        })
    }

    pub(crate) fn stage(&self) {
        let mut bytes = Vec::with_capacity(self.source.extent.bytes() as usize);
        for row in self.source.rows() {
            // SAFETY: whoever planned the copy vouched for its pageable source.
            bytes.extend(unsafe { std::slice::from_raw_parts(self.source.pointer(row.start), row.count()) });
        }
        self.staged.get_or_init(|| bytes);
    }

    pub(crate) fn perform(&self) {
        let width = self.source.extent.width as usize;
        for (index, (to, from)) in self.destination.rows().zip(self.source.rows()).enumerate() {
            let usable = |span: &TransferSpan, start: u64| span.usable_end().saturating_sub(start) as usize;
            let length = width.min(usable(&self.destination, to.start)).min(usable(&self.source, from.start));
            let from = match self.staged.get() {
                Some(staged) => staged[index * width..].as_ptr(),
                None => self.source.pointer(from.start),
            };
            // SAFETY: each row lies in storage that its span keeps alive, or in pageable memory that was vouched for.
            unsafe { std::ptr::copy(from, self.destination.pointer(to.start), length) };
        }
    }
}

#[derive(Debug)]
pub struct Memset {
    pub destination: TransferSpan,
    /// The low `element_size` bytes are repeated.
    pub value: u32,
    /// 1, 2 or 4.
    pub element_size: u32,
    /// What is wrong with one that was captured. It is never performed, since its graph cannot be instantiated.
    pub(crate) refusal: Option<Error>,
}

impl Memset {
    pub(crate) fn perform(&self) {
        let width = self.destination.extent.width as usize;
        for row in self.destination.rows() {
            let start = self.destination.pointer(row.start);
            // SAFETY: the row lies in storage that the span keeps alive, and its start and width suit the element.
            unsafe {
                match self.element_size {
                    1 => start.write_bytes(self.value as u8, width),
                    2 => (0..width / 2).for_each(|at| start.cast::<u16>().add(at).write_unaligned(self.value as u16)),
                    _ => (0..width / 4).for_each(|at| start.cast::<u32>().add(at).write_unaligned(self.value)),
                }
            }
        }
    }
}

impl Call<'_> {
    /// Checks a copy, for [`Call::copy`] or a graph node.
    ///
    /// # Safety
    /// A side that is not in an allocation must be host memory that may be read or written whenever the copy runs:
    /// until `copy` returns, or for as long as a graph holds it.
    pub unsafe fn plan_copy(
        &self,
        to: BoxLayout,
        from: BoxLayout,
        extent: Extent,
        direction: Direction,
    ) -> Result<Memcpy> {
        let destination = self.shared.span(to, extent, true)?;
        let source = self.shared.span(from, extent, false)?;
        let contradiction = |role: &str, is: &str, said: &str| {
            let message = format!("{role} is {is} memory, but the direction says that it is on the {said}");
            Error::new(Code::InvalidValue, Mistake::WrongSpace, message)
                .help("the destination comes first; correct the direction, or use `cudaMemcpyDefault`")
        };
        let sides = [(&destination, direction.to, "the destination"), (&source, direction.from, "the source")];
        let said = |side| sides.iter().filter(move |(_, said, _)| *said == Some(side) && extent.bytes() > 0);
        if let Some((_, _, role)) = said(Side::Device).find(|(span, ..)| span.backed.is_none()) {
            let help = "the destination comes first; correct the direction, or use `cudaMemcpyDefault`. \
                        A `__device__` variable takes `cudaMemcpyToSymbol` or `cudaMemcpyFromSymbol`";
            return Err(contradiction(role, "pageable host", "device").help(help));
        }
        // With unified addressing a GPU copies these all the same, though CUDA leaves it undefined.
        if let Some((_, _, role)) = said(Side::Host).find(|(span, ..)| span.is_device_only()) {
            self.tolerate(&contradiction(role, "device", "host"));
        }
        Ok(Memcpy { destination, source, direction, staged: OnceLock::new() })
    }

    /// Pageable memory is done with on return, unless the stream is being captured.
    pub fn copy(&self, copy: Memcpy, order: CallForm) -> Result<()> {
        let to = &copy.destination;
        let from = &copy.source;
        if from.extent.bytes() == 0 {
            return self.stream(order.stream()).map(drop);
        }
        let is_host = |span: &TransferSpan| span.kind().is_none_or(|kind| kind.is_host());
        let returns = match (order, from.kind(), to.kind()) {
            (CallForm::Synchronous, None, _) if to.is_device_only() => Return::AfterEarlierWork,
            (CallForm::Synchronous, ..) if from.is_device_only() && to.is_device_only() => Return::Early,
            (CallForm::Synchronous, ..) | (_, _, None) => Return::WhenDone,
            _ if is_host(from) && is_host(to) => Return::WhenDone,
            (_, None, _) => Return::WhenStaged,
            _ => Return::AtOnce,
        };
        self.enqueue_returning(order.stream(), Work::Memcpy(Arc::new(copy)), returns)
    }

    /// Like a synchronous [`Call::copy`] on the device, but in order with the legacy streams of `peers` too.
    pub fn copy_between(&self, copy: Memcpy, peers: [DeviceId; 2]) -> Result<()> {
        let own = self.stream(StreamId::DEFAULT)?.id;
        let others = peers.into_iter().filter(|peer| *peer != self.device);
        let others = others.map(|peer| Ok(self.on(peer)?.stream(StreamId::LEGACY)?.id)).collect::<Result<Vec<_>>>()?;
        others.iter().try_for_each(|other| self.join(own, *other))?;
        self.copy(copy, CallForm::Synchronous)?;
        others.iter().try_for_each(|other| self.join(*other, own))
    }

    /// Copies `bytes` to `address`, as `cudaMemcpy` does.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let direction = Direction { from: Some(Side::Host), to: Some(Side::Device) };
        // SAFETY: the destination must be an allocation, and the slice outlives a synchronous copy.
        unsafe { self.copy_linear(address, bytes.as_ptr() as u64, bytes.len(), direction) }
    }

    /// Fills `bytes` from `address`, as `cudaMemcpy` does.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let direction = Direction { from: Some(Side::Device), to: Some(Side::Host) };
        // SAFETY: the source must be an allocation, and the slice outlives a synchronous copy.
        unsafe { self.copy_linear(bytes.as_mut_ptr() as u64, address, bytes.len(), direction) }
    }

    /// # Safety
    /// As for [`Call::plan_copy`].
    unsafe fn copy_linear(&self, to: u64, from: u64, length: usize, direction: Direction) -> Result<()> {
        // A captured copy would keep the slice's address.
        crate::require(self.capture_of(StreamId::DEFAULT)?.is_none(), "the default stream is being captured")?;
        let extent = Extent::linear(length as u64);
        // SAFETY: the caller vouches for both sides.
        let copy = unsafe {
            self.plan_copy(BoxLayout::packed(to, extent), BoxLayout::packed(from, extent), extent, direction)
        };
        self.copy(copy?, CallForm::Synchronous)
    }

    /// Checks a memset, for [`Call::fill`] or a graph node. The extent's width is in bytes.
    pub fn plan_fill(&self, to: BoxLayout, extent: Extent, value: u32, element_size: u32) -> Result<Memset> {
        crate::require(matches!(element_size, 1 | 2 | 4), "the element size is not 1, 2 or 4")?;
        crate::require(to.address.is_multiple_of(element_size.into()), "the address is not aligned to the element")?;
        let destination = self.shared.span(to, extent, true).map_err(|error| match error.code {
            Code::InvalidPitchValue => Error { code: Code::InvalidValue, ..error },
            _ => error,
        })?;
        if destination.backed.is_none() && extent.bytes() > 0 {
            return Err(Error::new(Code::InvalidValue, Mistake::WrongSpace, "the destination is pageable host memory")
                .help("use `memset` for host memory; for a `__device__` variable, ask `cudaGetSymbolAddress`"));
        }
        Ok(Memset { destination, value, element_size, refusal: None })
    }

    /// The same, except that a capture takes a bad destination, which a GPU refuses only with the whole graph.
    pub fn plan_fill_in(
        &self,
        order: CallForm,
        to: BoxLayout,
        extent: Extent,
        value: u32,
        element_size: u32,
    ) -> Result<Memset> {
        self.plan_fill(to, extent, value, element_size).or_else(|error| {
            let is_captured = matches!(order, CallForm::In(stream) if matches!(self.capture_of(stream), Ok(Some(_))));
            let is_stray =
                matches!(error.mistake(), Mistake::OutOfBounds | Mistake::UseAfterFree | Mistake::WrongSpace);
            if !is_captured || !is_stray {
                return Err(error);
            }
            self.tolerate(&error);
            let mut destination = self.shared.span(to, Extent::linear(0), true)?;
            destination.extent = extent;
            Ok(Memset { destination, value, element_size, refusal: Some(error) })
        })
    }

    pub fn fill(&self, fill: Memset, order: CallForm) -> Result<()> {
        if fill.destination.extent.bytes() == 0 {
            return self.stream(order.stream()).map(drop);
        }
        let returns = match (order, fill.destination.kind()) {
            (CallForm::Synchronous, Some(kind)) if kind.is_host() => Return::WhenDone,
            // The manual of CUDA 11.1 still promised that this waits, and programs rely on it.
            (CallForm::Synchronous, Some(kind)) if kind.is_managed() => Return::AtOnceOrDone,
            (CallForm::Synchronous, _) => Return::Early,
            (CallForm::In(_), _) => Return::AtOnce,
        };
        self.enqueue_returning(order.stream(), Work::Memset(Arc::new(fill)), returns)
    }
}
