//! What a call makes of a stored matrix: its transpose, or the symmetric or triangular matrix that half of it implies.

use gpu::{Diagonals, ElementStorage, Elements, Result, RoutineOperands};

use crate::dense::{Dense, MatrixView};
use crate::scalar::BlasScalar;
use crate::status::{invalid, size};
use crate::{BatchAddressing, BlasArray, DataType, RoutineResult};

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident, $c_name:literal: $($variant:ident)*;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub fn new(number: i32) -> Result<$name> {
                let known = [$($name::$variant),*].get(number as usize).copied();
                known.ok_or_else(|| invalid(format!("{number} is no `{}` that this call takes", $c_name)))
            }
        }
    )*};
}

options! {
    Op, "cublasOperation_t": None Transpose Adjoint;
    Fill, "cublasFillMode_t": Lower Upper;
    /// Where the special matrix stands in a product.
    Side, "cublasSideMode_t": Left Right;
    /// A unit diagonal is not read.
    Diagonal, "cublasDiagType_t": Stored Unit;
}

impl Op {
    /// The sizes with which a matrix is stored, from those that it has afterwards; or the other way round.
    pub fn apply<T>(self, [rows, columns]: [T; 2]) -> [T; 2] {
        if self == Op::None { [rows, columns] } else { [columns, rows] }
    }
}

impl Fill {
    /// That triangle of a square array.
    pub fn of(self, array: BlasArray) -> BlasArray {
        self.beyond(0, array)
    }

    /// The triangle without so many diagonals from the main one on.
    fn beyond(self, skipped: i64, array: BlasArray) -> BlasArray {
        match self {
            Fill::Lower => array.within(i64::MIN, -skipped),
            Fill::Upper => array.within(skipped, i64::MAX),
        }
    }

    /// The diagonals below and above the main one, of a band on this side.
    pub fn band(self, width: i64) -> [i64; 2] {
        if self == Fill::Lower { [width, 0] } else { [0, width] }
    }

    pub fn packed(self, data_type: DataType, address: u64, order: i64) -> Result<BlasArray> {
        let order = size("`n`", order)?;
        let storage = if self == Fill::Lower { ElementStorage::PackedLower } else { ElementStorage::PackedUpper };
        let elements = Elements { rows: order, columns: order, storage, diagonals: Diagonals::ALL };
        Ok(self.of(BlasArray::new("AP", data_type, address, elements)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Structure {
    General,
    Symmetric,
    Triangular(Fill, Diagonal),
}

#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub array: BlasArray,
    pub op: Op,
    pub(crate) structure: Structure,
}

impl Matrix {
    pub fn general(array: BlasArray, op: Op) -> Matrix {
        Matrix { array, op, structure: Structure::General }
    }

    pub fn symmetric(array: BlasArray, fill: Fill) -> Matrix {
        Matrix { array: fill.of(array), op: Op::None, structure: Structure::Symmetric }
    }

    pub fn triangular(array: BlasArray, fill: Fill, op: Op, diagonal: Diagonal) -> Matrix {
        let array = fill.beyond((diagonal == Diagonal::Unit).into(), array);
        Matrix { array, op, structure: Structure::Triangular(fill, diagonal) }
    }

    pub fn in_batch(self, batch: BatchAddressing) -> Matrix {
        Matrix { array: self.array.in_batch(batch), ..self }
    }

    /// For real matrices.
    pub fn transposed(self) -> Matrix {
        Matrix { op: if self.op == Op::None { Op::Transpose } else { Op::None }, ..self }
    }

    /// Rows and columns, after its [`Op`].
    pub fn sizes(&self) -> [usize; 2] {
        self.op.apply([self.array.rows(), self.array.columns()])
    }

    pub(crate) fn has_unit_diagonal(&self) -> bool {
        matches!(self.structure, Structure::Triangular(_, Diagonal::Unit))
    }

    /// Whether it is a lower triangle, after its [`Op`].
    pub(crate) fn is_lower(&self) -> bool {
        matches!(self.structure, Structure::Triangular(Fill::Lower, _)) == (self.op == Op::None)
    }

    pub(crate) fn item(&self, operands: &RoutineOperands, index: u64, count: u64) -> RoutineResult<Matrix> {
        Ok(Matrix { array: self.array.item(operands, index, count)?, ..*self })
    }

    /// All that it stands for. Memory that is right as it lies is not copied.
    pub(crate) fn view<'a, T: BlasScalar>(&self, operands: &'a RoutineOperands) -> RoutineResult<MatrixView<'a, T>> {
        let is_plain = self.structure == Structure::General && self.array.data_type == T::TYPE && !self.conjugates();
        let strides = match self.array.operand.elements.storage {
            ElementStorage::Columns { leading } if is_plain => [1, leading as usize],
            ElementStorage::Rows { leading } if is_plain => [leading as usize, 1],
            _ => return self.copy(operands, |value| value),
        };
        let values = bytemuck::cast_slice(operands.read(&self.array.operand)?);
        Ok(self.oriented(MatrixView {
            rows: self.array.rows(),
            columns: self.array.columns(),
            strides,
            values: values.into(),
        }))
    }

    /// The same, always as a copy, with each element passed through `convert`.
    pub(crate) fn copy<T: BlasScalar>(
        &self,
        operands: &RoutineOperands,
        convert: impl Fn(T) -> T,
    ) -> RoutineResult<MatrixView<'static, T>> {
        let mut dense: Dense<T> = self.array.load(operands)?;
        if self.conjugates() {
            dense.values.iter_mut().for_each(|value| *value = value.conjugate());
        }
        dense.values.iter_mut().for_each(|value| *value = convert(*value));
        if self.has_unit_diagonal() {
            (0..dense.rows).for_each(|at| dense[(at, at)] = T::real(1.0));
        }
        if self.structure == Structure::Symmetric {
            // One of each pair is zero.
            let mirrored =
                |row, column| dense[(row, column)] + if row == column { T::zeroed() } else { dense[(column, row)] };
            dense = Dense::from_fn(dense.rows, dense.columns, mirrored);
        }
        Ok(self.oriented(dense.into_view()))
    }

    fn conjugates(&self) -> bool {
        self.op == Op::Adjoint && self.array.data_type.is_complex()
    }

    fn oriented<'a, T: BlasScalar>(&self, stored: MatrixView<'a, T>) -> MatrixView<'a, T> {
        if self.op == Op::None { stored } else { stored.transposed() }
    }
}
