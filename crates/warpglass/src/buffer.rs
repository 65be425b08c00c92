//! Typed memory on a device.

use std::marker::PhantomData;

use bytemuck::Pod;
use embed::requests::{Allocate, AllocateRows, Download, Free, Upload, Zero};
use embed::{BufferRows, HostAddress, Memory};
use report::text::counted;

use crate::{Argument, Device, Error, Result, Type, Value};

/// Elements in a device's memory, which are freed when it is dropped. As an argument it is a pointer to the first.
///
/// `T` is any plain data: a number, an array, or a `#[repr(C)]` struct that implements [`Pod`].
///
/// ```
/// use warpglass::{Device, Memory};
///
/// let gpu = Device::new()?;
/// for memory in [Memory::Device, Memory::Managed, Memory::Pinned] {
///     let points = gpu.unset_in::<[f32; 2]>(memory, 2)?;
///     points.write(&[[0.0, 1.0], [2.0, 3.0]])?;
///     assert_eq!(points.to_vec()?[1], [2.0, 3.0]);
/// }
/// # Ok::<(), warpglass::Error>(())
/// ```
#[derive(Debug)]
pub struct Buffer<'d, T> {
    pub(crate) device: &'d Device,
    pub(crate) region: BufferRows,
    /// A module's variable is not ours to free.
    is_owned: bool,
    element: PhantomData<T>,
}

impl Device {
    /// Device memory that holds a copy of `values`.
    #[track_caller]
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<'_, T>> {
        let buffer = self.unset(values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// Device memory for `len` elements, all zero.
    #[track_caller]
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<'_, T>> {
        let buffer = self.unset(len)?;
        self.ask(Zero { region: buffer.region })?;
        Ok(buffer)
    }

    /// Device memory for `len` elements, as `cudaMalloc` leaves it. Use it for outputs: `check` then reports an
    /// element that is used before it is written, or that is never written.
    #[track_caller]
    pub fn unset<T: Pod>(&self, len: usize) -> Result<Buffer<'_, T>> {
        self.unset_in(Memory::Device, len)
    }

    /// The same in any kind of memory. Reading and writing managed or pinned memory counts as the host's own access,
    /// not as a copy, so `profile` shows pages that migrate and bytes that cross the bus.
    #[track_caller]
    pub fn unset_in<T: Pod>(&self, memory: Memory, len: usize) -> Result<Buffer<'_, T>> {
        Buffer::new(self, self.ask(Allocate { memory, bytes: bytes_of::<T>(len)?, name: None })?, true)
    }

    /// Unset device memory for `height` rows of `width` elements, [`Buffer::pitch`] bytes apart, as from
    /// `cudaMallocPitch`. [`Buffer::write`] and [`Buffer::to_vec`] leave the padding out.
    ///
    /// ```
    /// let gpu = warpglass::Device::new()?;
    /// let image = gpu.pitched::<u8>(3, 2)?;
    /// image.write(&[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!((image.pitch(), image.to_vec()?), (512, vec![1, 2, 3, 4, 5, 6]));
    /// # Ok::<(), warpglass::Error>(())
    /// ```
    #[track_caller]
    pub fn pitched<T: Pod>(&self, width: usize, height: usize) -> Result<Buffer<'_, T>> {
        Buffer::new(self, self.ask(AllocateRows { width: bytes_of::<T>(width)?, count: height as u64 })?, true)
    }
}

fn bytes_of<T>(len: usize) -> Result<u64> {
    let bytes = len.checked_mul(size_of::<T>()).map(|bytes| bytes as u64);
    bytes.ok_or_else(|| Error::refused(format!("{} overflow a size", counted(len as u64, "element")), ""))
}

impl<'d, T: Pod> Buffer<'d, T> {
    pub(crate) fn new(device: &'d Device, region: BufferRows, is_owned: bool) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's elements must have a size") };
        if !region.width.is_multiple_of(size_of::<T>() as u64) {
            let message = format!("its {} bytes are no whole number of `{}`", region.width, std::any::type_name::<T>());
            return Err(Error::refused(message, "ask for the type that the source declares"));
        }
        Ok(Buffer { device, region, is_owned, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        (self.region.width * self.region.count) as usize / size_of::<T>()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes from one row to the next. Only [`Device::pitched`] makes more than one row.
    pub fn pitch(&self) -> usize {
        self.region.pitch as usize
    }

    /// The device's address of the first element, to store in another buffer. The host cannot follow it.
    pub fn address(&self) -> u64 {
        self.region.address
    }

    /// An argument that points at the element with this index.
    pub fn at(&self, index: usize) -> Value {
        let offset = (index as u64).wrapping_mul(size_of::<T>() as u64);
        let width = self.region.width.max(1);
        let offset = (offset / width).wrapping_mul(self.region.pitch).wrapping_add(offset % width);
        Value::pointer(self.device, self.region.address.wrapping_add(offset), Type::of::<T>())
    }

    /// Sets all the elements.
    #[track_caller]
    pub fn write(&self, values: &[T]) -> Result<()> {
        if values.len() != self.len() {
            let given = counted(values.len() as u64, "element");
            let held = self.len();
            return Err(Error::refused(format!("cannot write {given} to a buffer of {held}"), ""));
        }
        // SAFETY: the slice has as many bytes as the region's rows.
        let from = unsafe { HostAddress::new(values.as_ptr()) };
        self.device.ask(Upload { region: self.region, from })
    }

    /// Reads all the elements.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = bytemuck::allocation::try_zeroed_vec::<T>(self.len())
            .map_err(|()| Error::refused(format!("this machine has no room for {} elements", self.len()), ""))?;
        // SAFETY: the vector has as many bytes as the region's rows, and any bytes are a valid `T`.
        let to = unsafe { HostAddress::new(values.as_mut_ptr()) };
        self.device.ask(Download { region: self.region, to })?;
        Ok(values)
    }
}

impl<T: Pod> Argument for Buffer<'_, T> {
    fn value(&self) -> Value {
        self.at(0)
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        if self.is_owned {
            self.device.release(Free { address: self.region.address });
        }
    }
}
