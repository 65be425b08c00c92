//! Work that goes on beside the host's, and beside that of other streams.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use embed::requests::{AwaitEvent, CopyBetween, CreateStream, DestroyEvent, DestroyStream};
use embed::requests::{RecordEvent, StartKernel, Synchronize};
use embed::{EventId, StreamId};

use crate::{Argument, Buffer, Device, Dim, Error, Kernel, Result};

/// A queue of work on a device. Its calls return at once, and `check` reports work that nothing puts in order.
///
/// ```
/// use warpglass::Kind;
///
/// let report = warpglass::check(|gpu| {
///     let [first, second, third] = [gpu.upload(&[1, 2])?, gpu.zeros::<i32>(2)?, gpu.zeros::<i32>(2)?];
///     let [one, other] = [gpu.stream()?, gpu.stream()?];
///     one.copy(&second, &first)?;
///     other.wait(&one.record()?)?; // Without this, the next copy is a `missing-sync`.
///     other.copy(&third, &second)?;
///     assert_eq!(third.to_vec()?, [1, 2]);
///     Ok(())
/// })?;
/// assert!(!report.has(Kind::MissingSync));
/// # Ok::<(), warpglass::Error>(())
/// ```
#[derive(Debug)]
pub struct Stream<'d> {
    device: &'d Device,
    id: StreamId,
}

/// A place in a [`Stream`], for others to wait for.
#[derive(Debug)]
pub struct Event<'d> {
    device: &'d Device,
    id: EventId,
}

impl Device {
    /// As from `cudaStreamCreate`: [`Kernel::launch`], and copies between the host and device memory, wait for it.
    #[track_caller]
    pub fn stream(&self) -> Result<Stream<'_>> {
        self.create_stream(CreateStream { non_blocking: false })
    }

    /// As with `cudaStreamNonBlocking`: only what asks to waits for it.
    #[track_caller]
    pub fn non_blocking_stream(&self) -> Result<Stream<'_>> {
        self.create_stream(CreateStream { non_blocking: true })
    }

    #[track_caller]
    fn create_stream(&self, request: CreateStream) -> Result<Stream<'_>> {
        self.has_had_streams.store(true, Relaxed);
        Ok(Stream { device: self, id: self.ask(request)? })
    }
}

impl<'d> Stream<'d> {
    /// Queues a launch. A fault of the kernel's comes back from a later call, such as [`Stream::synchronize`].
    #[track_caller]
    pub fn launch(
        &self,
        kernel: &Kernel,
        grid: impl Into<Dim>,
        block: impl Into<Dim>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        self.require_own("kernel", kernel.device)?;
        let request = kernel.request(grid.into(), block.into(), arguments)?;
        self.device.ask(StartKernel { stream: Some(self.id), ..request })
    }

    /// Queues a copy between two buffers of one shape. For the host's side, use [`Memory::Pinned`](crate::Memory).
    #[track_caller]
    pub fn copy<T: Pod>(&self, to: &Buffer<T>, from: &Buffer<T>) -> Result<()> {
        self.require_own("buffer", to.device)?;
        self.require_own("buffer", from.device)?;
        let sides = |buffer: &Buffer<T>| (buffer.region.width, buffer.region.count);
        if sides(to) != sides(from) {
            let shape = |buffer: &Buffer<T>| format!("{} × {} bytes", buffer.region.count, buffer.region.width);
            return Err(Error::refused(format!("cannot copy {} to a buffer of {}", shape(from), shape(to)), ""));
        }
        if to.is_empty() {
            return Ok(());
        }
        self.device.ask(CopyBetween { to: to.region, from: from.region, stream: self.id })
    }

    /// An event that happens when all that has been queued so far is done.
    #[track_caller]
    pub fn record(&self) -> Result<Event<'d>> {
        Ok(Event { device: self.device, id: self.device.ask(RecordEvent { stream: self.id })? })
    }

    /// Makes what is queued from now on wait for the event.
    #[track_caller]
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.require_own("event", event.device)?;
        self.device.ask(AwaitEvent { stream: self.id, event: event.id })
    }

    /// Waits until all that has been queued is done.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.device.wait(Synchronize { stream: Some(self.id) })
    }

    fn require_own(&self, what: &str, owner: &Device) -> Result<()> {
        if owner.id == self.device.id {
            return Ok(());
        }
        Err(Error::refused(format!("the {what} belongs to another device than the stream"), ""))
    }
}

/// Its work goes on.
impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.device.release(DestroyStream { stream: self.id });
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        self.device.release(DestroyEvent { event: self.id });
    }
}
