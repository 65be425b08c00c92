//! A kernel's copies and memsets, which are children as its launches are.

use engine::RuntimeReply;
use ir::Space;

use super::calls::Caller;
use crate::{BoxLayout, Code, Direction, Error, Extent, Mistake, Result, Side, Work, require};

const DEVICE_TO_DEVICE: u64 = 3;
const BY_THE_POINTERS: u64 = 4;

impl Caller<'_> {
    pub fn copy_linear(&mut self) -> Result<RuntimeReply> {
        let [to, from, bytes] = self.scalars();
        let extent = Extent::linear(bytes);
        self.copy(BoxLayout::packed(to, extent), BoxLayout::packed(from, extent), extent)
    }

    pub fn copy_rows(&mut self) -> Result<RuntimeReply> {
        let [to, to_pitch, from, from_pitch, width, height] = self.scalars();
        self.copy(pitched(to, to_pitch, height), pitched(from, from_pitch, height), Extent { width, height, depth: 1 })
    }

    pub fn copy_volume(&mut self) -> Result<RuntimeReply> {
        let from = self.side_of_volume()?;
        let to = self.side_of_volume()?;
        let [width, height, depth] = self.scalars();
        self.copy(to, from, Extent { width, height, depth })
    }

    pub fn fill_linear(&mut self) -> Result<RuntimeReply> {
        let [to, value, bytes] = self.scalars();
        let extent = Extent::linear(bytes);
        self.fill(BoxLayout::packed(to, extent), value, extent)
    }

    pub fn fill_rows(&mut self) -> Result<RuntimeReply> {
        let [to, pitch, value, width, height] = self.scalars();
        self.fill(pitched(to, pitch, height), value, Extent { width, height, depth: 1 })
    }

    pub fn fill_volume(&mut self) -> Result<RuntimeReply> {
        let [to, pitch, _, rows] = [(); 4].map(|()| self.arguments.member());
        let value = self.arguments.scalar();
        let [width, height, depth] = [(); 3].map(|()| self.arguments.member());
        self.fill(pitched(to, pitch, rows), value, Extent { width, height, depth })
    }

    fn scalars<const N: usize>(&mut self) -> [u64; N] {
        [(); N].map(|()| self.arguments.scalar())
    }

    /// An array, a position and a pitched pointer.
    fn side_of_volume(&mut self) -> Result<BoxLayout> {
        let [array, x, y, z, start, pitch, _, rows] = self.scalars();
        require(array == 0, "a kernel cannot copy CUDA arrays")?;
        let layout = pitched(start, pitch, rows);
        let offset = z.saturating_mul(layout.slice_pitch).saturating_add(y.saturating_mul(pitch)).saturating_add(x);
        Ok(BoxLayout { address: start.saturating_add(offset), ..layout })
    }

    /// The call's next argument is the direction.
    fn copy(&mut self, to: BoxLayout, from: BoxLayout, extent: Extent) -> Result<RuntimeReply> {
        if !matches!(self.arguments.scalar(), DEVICE_TO_DEVICE | BY_THE_POINTERS) {
            let error = Code::InvalidMemcpyDirection.because("a kernel can copy only from the device to the device");
            return Err(error.help("pass `cudaMemcpyDeviceToDevice`"));
        }
        require_global(to, "the destination").and(require_global(from, "the source"))?;
        let direction = Direction { from: Some(Side::Device), to: Some(Side::Device) };
        // SAFETY: with this direction, both sides must lie in allocations.
        let copy = unsafe { self.call.plan_copy(to, from, extent, direction) }?;
        self.enqueue(Work::Memcpy(copy.into()))
    }

    fn fill(&mut self, to: BoxLayout, value: u64, extent: Extent) -> Result<RuntimeReply> {
        require_global(to, "the destination")?;
        let fill = self.call.plan_fill(to, extent, value as u32, 1)?;
        self.enqueue(Work::Memset(fill.into()))
    }
}

fn pitched(address: u64, pitch: u64, rows: u64) -> BoxLayout {
    BoxLayout { address, pitch, slice_pitch: pitch.saturating_mul(rows) }
}

fn require_global(layout: BoxLayout, role: &str) -> Result<()> {
    if Space::of_window(layout.address).is_none() {
        return Ok(());
    }
    Err(Error::new(Code::InvalidValue, Mistake::WrongSpace, format!("{role} is not in global memory"))
        .help("for shared or local memory use `memcpy` or `memset`, which the thread does itself"))
}
