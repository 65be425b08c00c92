//! Where a tensor's elements lie, and which index an address would have.

use std::ops::Range;

use gpu::Tensor;

/// A tensor with at least one element.
pub struct TensorGeometry {
    address: u64,
    element_bytes: u64,
    count: u64,
    rank: usize,
    /// Those along which the address changes, from the coarsest stride on.
    axes: Vec<TensorAxis>,
    /// The elements from the first to just past the last.
    reach: u64,
    /// Each stride steps over all the finer axes, so that an address has one index at most.
    is_nested: bool,
}

#[derive(Clone, Copy)]
struct TensorAxis {
    number: usize,
    size: u64,
    stride: u64,
}

impl TensorGeometry {
    pub fn of(tensor: &Tensor) -> TensorGeometry {
        let all = tensor.shape.iter().zip(&tensor.strides).enumerate();
        let mut all = all.map(|(number, (&size, &stride))| TensorAxis { number, size, stride });
        let mut axes: Vec<_> = all.clone().filter(|axis| axis.size > 1 && axis.stride > 0).collect();
        if axes.is_empty() {
            // A single element still has neighbours.
            axes.extend(all.rfind(|axis| axis.size == 1).map(|axis| TensorAxis { stride: 1, ..axis }));
        }
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.stride));
        let mut reach = 1;
        let mut is_nested = true;
        for axis in axes.iter().rev() {
            is_nested &= axis.stride >= reach;
            reach += (axis.size - 1) * axis.stride;
        }
        let Tensor { address, element_bytes, .. } = *tensor;
        TensorGeometry {
            address,
            element_bytes,
            count: tensor.count(),
            rank: tensor.shape.len(),
            axes,
            reach,
            is_nested,
        }
    }

    /// From its first element to the end of its last.
    pub fn span(&self) -> Range<u64> {
        self.address..self.address + self.reach * self.element_bytes
    }

    /// Where its elements would lie if it were contiguous.
    pub fn flat_span(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.count.saturating_mul(self.element_bytes))
    }

    /// Whether its elements fill [`TensorGeometry::flat_span`] in some order, as those of a transposed matrix do.
    pub fn is_dense(&self) -> bool {
        self.has_no_gaps() && !self.repeats()
    }

    pub fn is_contiguous(&self) -> bool {
        self.is_dense() && self.axes.is_sorted_by_key(|axis| axis.number)
    }

    /// Those of the dimensions along which the address changes, from the coarsest stride on.
    pub fn sizes_in_memory(&self) -> impl Iterator<Item = u64> {
        self.axes.iter().map(|axis| axis.size)
    }

    /// Where `other` has the element with the index of the one in this slot. Both are dense, and of one shape.
    pub fn same_index_in(&self, other: &TensorGeometry, slot: u64) -> u64 {
        let stride_there = |number| other.axes.iter().find(|axis| axis.number == number).map_or(0, |axis| axis.stride);
        self.axes.iter().map(|axis| slot / axis.stride % axis.size * stride_there(axis.number)).sum()
    }

    pub fn has_no_gaps(&self) -> bool {
        self.is_nested && self.reach == self.places()
    }

    /// The indices that lead to an address of their own, if it is nested.
    fn places(&self) -> u64 {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// Whether several indices name one element, as after `expand`.
    pub fn repeats(&self) -> bool {
        self.places() < self.count
    }

    /// The numbers, counted from the first element, of the slots that these addresses touch.
    pub fn slots(&self, addresses: &Range<u64>) -> Range<u64> {
        (addresses.start - self.address) / self.element_bytes
            ..(addresses.end - self.address).div_ceil(self.element_bytes)
    }

    /// The first of these addresses that is in no element. Where axes interleave, all of the span counts as elements.
    pub fn first_outside(&self, addresses: Range<u64>) -> Option<u64> {
        let mut address = addresses.start;
        while address < addresses.end {
            match self.end_of_run(address) {
                Some(end) => address = end,
                None => return Some(address),
            }
        }
        None
    }

    /// An address up to which elements follow without a gap, if `address` is in one.
    pub fn end_of_run(&self, address: u64) -> Option<u64> {
        let span = self.span();
        if !span.contains(&address) || !self.is_nested {
            return span.contains(&address).then_some(span.end);
        }
        let slot = (address - self.address) / self.element_bytes;
        let mut rest = slot;
        for axis in &self.axes {
            if axis.stride == 1 {
                return (rest < axis.size).then(|| self.address + (slot + axis.size - rest) * self.element_bytes);
            }
            rest -= (rest / axis.stride).min(axis.size - 1) * axis.stride;
        }
        (rest == 0).then(|| self.address + (slot + 1) * self.element_bytes)
    }

    /// The index that leads to `address`, in bounds or not, the likelier first. Just past the end of a matrix there
    /// are two: the last row may go on, or there may be a row too many. Between strided elements there is none.
    pub fn indices(&self, address: u64) -> Vec<Vec<i64>> {
        let slot = (address.wrapping_sub(self.address) as i64).div_euclid(self.element_bytes as i64);
        let is_near = |index: &Vec<i64>| self.axes.last().is_none_or(|axis| index[axis.number] < 2 * axis.size as i64);
        let in_last_row = self.index(slot, true).filter(is_near);
        let mut indices: Vec<_> = in_last_row.into_iter().chain(self.index(slot, false)).collect();
        indices.dedup();
        indices
    }

    fn index(&self, slot: i64, only_finest_overflows: bool) -> Option<Vec<i64>> {
        let mut index = vec![0; self.rank];
        let mut rest = slot;
        for (position, axis) in self.axes.iter().enumerate() {
            let mut steps = rest / axis.stride as i64;
            if only_finest_overflows && position + 1 < self.axes.len() {
                steps = steps.min(axis.size as i64 - 1);
            }
            index[axis.number] = steps;
            rest -= steps * axis.stride as i64;
        }
        (rest == 0).then_some(index)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const START: u64 = 1 << 20;

    fn tensor(shape: &[u64], strides: &[u64]) -> Tensor {
        Tensor { address: START, element_bytes: 4, data_type: "float32", shape: shape.into(), strides: strides.into() }
    }

    fn indices(shape: &[u64], strides: &[u64], slot: i64) -> Vec<Vec<i64>> {
        TensorGeometry::of(&tensor(shape, strides)).indices(START.wrapping_add_signed(4 * slot))
    }

    #[test]
    fn an_address_out_of_bounds_has_the_index_that_leads_to_it() {
        assert_eq!(indices(&[37, 100], &[100, 1], 205), [[2, 5]]);
        assert_eq!(indices(&[37, 100], &[100, 1], 3700), [[36, 100], [37, 0]]);
        assert_eq!(indices(&[37, 100], &[100, 1], 5003), [[50, 3]]);
        assert_eq!(indices(&[37, 100], &[100, 1], -1), [[0, -1]]);
        assert_eq!(indices(&[100, 37], &[1, 100], 3700), [[100, 36], [0, 37]], "transposed");
        assert_eq!(indices(&[37, 50], &[100, 1], 150), [[1, 50]], "between rows");
        assert_eq!(indices(&[37, 100], &[0, 1], 100), [[0, 100]], "expanded");
        assert_eq!(indices(&[1], &[7], 2), [[2]]);
        assert!(indices(&[50], &[2], 3).is_empty());
        assert!(indices(&[], &[], 1).is_empty());
    }

    #[test]
    fn it_agrees_with_a_list_of_the_elements() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let shape: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u64(1..5)).collect();
            let strides: Vec<_> = shape.iter().map(|_| [0, 1, 1, 2, 3, 4, 8, 12, 20][rng.usize(..9)]).collect();
            let mut slots = BTreeSet::from([0]);
            for (size, stride) in shape.iter().zip(&strides) {
                slots = slots.iter().flat_map(|slot| (0..*size).map(move |step| slot + step * stride)).collect();
            }
            let geometry = TensorGeometry::of(&tensor(&shape, &strides));
            let last = *slots.last().unwrap();
            assert_eq!(geometry.span(), START..START + 4 * (last + 1));
            assert_eq!(geometry.is_dense(), slots.iter().copied().eq(0..geometry.count), "{shape:?} {strides:?}");
            for first in 0..last + 2 {
                let expected = (first..first + 3).find(|slot| !slots.contains(slot)).map(|slot| START + 4 * slot);
                let found = geometry.first_outside(START + 4 * first..START + 4 * (first + 3));
                if geometry.is_nested {
                    assert_eq!(found, expected, "{shape:?} {strides:?} from {first}");
                } else {
                    assert!(found.is_none_or(|address| address >= geometry.span().end));
                }
                for index in geometry.indices(START + 4 * first).iter().filter(|_| geometry.count > 1 && last > 0) {
                    let slot: i64 = index.iter().zip(&strides).map(|(steps, stride)| steps * *stride as i64).sum();
                    assert_eq!(slot, first as i64);
                }
            }
        }
    }
}
