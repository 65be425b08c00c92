//! A vector or matrix in device memory, or a batch of them: its checked shape, and its elements as numbers.

use std::ops::Range;

use gpu::{Diagonals, ElementStorage, Elements, Result, RoutineOperand, RoutineOperands};

use crate::dense::Dense;
use crate::scalar::BlasScalar;
use crate::status::{invalid, size};
use crate::{DataType, RoutineResult};

/// How the items of a batch are found from an array's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchAddressing {
    /// Each is this many elements after the one before.
    Strided(i64),
    /// The address is that of their pointers.
    Pointers,
}

#[derive(Clone, Copy, Debug)]
pub struct BlasArray {
    pub operand: RoutineOperand,
    pub data_type: DataType,
    /// A vector with a negative increment starts at its far end.
    is_reversed: bool,
    batch: BatchAddressing,
}

impl BlasArray {
    pub fn new(name: &'static str, data_type: DataType, address: u64, elements: Elements) -> BlasArray {
        let operand = RoutineOperand::new(name, address, data_type.bytes() as u64, elements);
        BlasArray { operand, data_type, is_reversed: false, batch: BatchAddressing::Strided(0) }
    }

    /// A negative length is an empty vector, as in level 1 of BLAS.
    pub fn vector(name: &'static str, data_type: DataType, address: u64, length: i64, increment: i64) -> BlasArray {
        let elements = Elements::vector(length.max(0) as u64, increment.unsigned_abs());
        BlasArray { is_reversed: increment < 0, ..BlasArray::new(name, data_type, address, elements) }
    }

    pub fn matrix(
        name: &'static str,
        data_type: DataType,
        address: u64,
        sizes: [i64; 2],
        leading: i64,
    ) -> Result<BlasArray> {
        let [rows, columns] = checked_sizes(name, sizes)?;
        if leading < sizes[0].max(1) {
            let message = format!("the leading dimension of `{name}` is {leading}, but it is stored with {rows} rows");
            return Err(invalid(message).help(
                "matrices are column-major: give the distance from one column to the next, before any transposition, \
                 and at least 1",
            ));
        }
        Ok(BlasArray::new(name, data_type, address, Elements::matrix(rows, columns, leading as u64)))
    }

    /// A matrix with so many diagonals below and above the main one, in BLAS's band format.
    pub fn band(
        data_type: DataType,
        address: u64,
        sizes: [i64; 2],
        diagonals: [i64; 2],
        leading: i64,
    ) -> Result<BlasArray> {
        let [rows, columns] = checked_sizes("A", sizes)?;
        let below = size("the number of diagonals below the main one", diagonals[0])?;
        let above = size("the number of diagonals above the main one", diagonals[1])?;
        if leading <= diagonals[0].saturating_add(diagonals[1]) {
            return Err(invalid(format!(
                "a leading dimension of {leading} cannot hold {} diagonals",
                below + above + 1
            )));
        }
        let storage = ElementStorage::Band { leading: leading as u64, above };
        let diagonals = Diagonals { lowest: -diagonals[0], highest: diagonals[1] };
        Ok(BlasArray::new("A", data_type, address, Elements { rows, columns, storage, diagonals }))
    }

    pub fn in_batch(self, batch: BatchAddressing) -> BlasArray {
        BlasArray { batch, ..self }
    }

    /// The same array with only some of its diagonals.
    pub(crate) fn within(mut self, lowest: i64, highest: i64) -> BlasArray {
        let diagonals = &mut self.operand.elements.diagonals;
        diagonals.lowest = diagonals.lowest.max(lowest);
        diagonals.highest = diagonals.highest.min(highest);
        self
    }

    pub fn rows(&self) -> usize {
        self.operand.elements.rows as usize
    }

    pub fn columns(&self) -> usize {
        self.operand.elements.columns as usize
    }

    pub fn is_empty(&self) -> bool {
        self.rows() == 0 || self.columns() == 0
    }

    pub fn refuse_null(&self) -> Result<()> {
        if self.operand.address == 0 { Err(invalid(format!("`{}` is null", self.operand.name))) } else { Ok(()) }
    }

    /// One of the `count` items of its batch.
    pub(crate) fn item(&self, operands: &RoutineOperands, index: u64, count: u64) -> RoutineResult<BlasArray> {
        const POINTER_BYTES: u64 = 8;
        let RoutineOperand { name, address, element_bytes, .. } = self.operand;
        let item = (count > 1 || self.batch == BatchAddressing::Pointers).then_some(index);
        let address = match self.batch {
            BatchAddressing::Strided(stride) => {
                address.wrapping_add(index.wrapping_mul(stride as u64).wrapping_mul(element_bytes))
            }
            BatchAddressing::Pointers => {
                let pointer = RoutineOperand::new(
                    name,
                    address.wrapping_add(index * POINTER_BYTES),
                    POINTER_BYTES,
                    Elements::ONE,
                );
                bytemuck::pod_read_unaligned(operands.read(&pointer)?)
            }
        };
        Ok(BlasArray {
            operand: RoutineOperand { item, address, ..self.operand },
            batch: BatchAddressing::Strided(0),
            ..*self
        })
    }

    pub(crate) fn open<'a>(&self, operands: &'a RoutineOperands) -> RoutineResult<Columns<'a>> {
        Ok(Columns { array: *self, bytes: operands.read(&self.operand)? })
    }

    pub(crate) fn load<T: BlasScalar>(&self, operands: &RoutineOperands) -> RoutineResult<Dense<T>> {
        Ok(self.open(operands)?.unpack())
    }

    pub(crate) fn load_vector(&self, operands: &RoutineOperands) -> RoutineResult<Vec<f64>> {
        Ok(self.load(operands)?.values)
    }

    /// `values` is the whole matrix, column by column. Only the elements that the array has are taken from it.
    pub(crate) fn store<T: BlasScalar>(&self, operands: &mut RoutineOperands, values: &[T]) -> RoutineResult {
        let bytes = operands.write(&self.operand)?;
        for (column, values) in values.chunks(self.rows().max(1)).enumerate() {
            let Some((rows, start)) = self.locate(column) else { continue };
            if self.is_reversed {
                let reversed: Vec<T> = values.iter().rev().copied().collect();
                self.data_type.encode(&reversed, self.step(), bytes);
            } else {
                self.data_type.encode(&values[rows], self.step(), &mut bytes[start..]);
            }
        }
        Ok(())
    }

    /// Lets `change` work on each column in turn. It gets a whole column, and the rows of it that exist.
    pub(crate) fn update(
        &self,
        operands: &mut RoutineOperands,
        change: impl Fn(usize, Range<usize>, &mut [f64]),
    ) -> RoutineResult {
        operands.read(&self.operand)?;
        let bytes = operands.write(&self.operand)?;
        let mut values = vec![0.0; self.rows()];
        for column in 0..self.columns() {
            let Some((rows, start)) = self.locate(column) else { continue };
            self.data_type.decode(&bytes[start..], self.step(), &mut values[rows.clone()]);
            change(column, rows.clone(), &mut values);
            self.data_type.encode(&values[rows], self.step(), &mut bytes[start..]);
        }
        Ok(())
    }

    /// The rows that a column has, and the byte at which the first is.
    fn locate(&self, column: usize) -> Option<(Range<usize>, usize)> {
        let elements = &self.operand.elements;
        let rows = Some(elements.rows_of(column as u64)).filter(|rows| !rows.is_empty())?;
        let start = elements.index(rows.start, column as u64) as usize * self.data_type.bytes();
        Some((rows.start as usize..rows.end as usize, start))
    }

    /// The elements from one row to the next.
    fn step(&self) -> usize {
        match self.operand.elements.storage {
            ElementStorage::Vector { increment: step } | ElementStorage::Rows { leading: step } => step as usize,
            _ => 1,
        }
    }
}

fn checked_sizes(name: &str, [rows, columns]: [i64; 2]) -> Result<[u64; 2]> {
    if rows < 0 || columns < 0 {
        return Err(invalid(format!("`{name}` would be {rows} × {columns}, and no size may be negative")));
    }
    Ok([rows as u64, columns as u64])
}

/// An array that is open for reading, so that a large band or triangle need not be unpacked as a whole.
pub(crate) struct Columns<'a> {
    array: BlasArray,
    bytes: &'a [u8],
}

impl Columns<'_> {
    /// Elements that the array does not have are zeros.
    pub fn unpack<T: BlasScalar>(&self) -> Dense<T> {
        let mut dense = Dense::zeros(self.array.rows(), self.array.columns());
        for column in 0..dense.columns {
            self.read(column, dense.column_mut(column));
        }
        dense
    }

    /// Sets the rows of `values` that the column has, and says which those are.
    pub fn read<T: BlasScalar>(&self, column: usize, values: &mut [T]) -> Range<usize> {
        let Some((rows, start)) = self.array.locate(column) else { return 0..0 };
        self.array.data_type.decode(&self.bytes[start..], self.array.step(), &mut values[rows.clone()]);
        if self.array.is_reversed {
            values.reverse();
        }
        rows
    }
}
