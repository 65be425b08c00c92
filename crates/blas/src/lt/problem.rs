//! The descriptors of a product, checked against each other and against the kernels that cuBLASLt has.

use gpu::{ElementStorage, Elements, Error, Result};

use super::descriptor::{DescriptorAttribute, LtDescriptor, layout, operation};
use super::epilogue::{Activation, Bias, Epilogue};
use crate::DataType::{self, *};
use crate::status::{invalid, no_kernel, size};
use crate::{BatchAddressing, BlasArray, Compute, MathMode, Matrix, Op, Precision, TensorCoreSupport};

/// `cublasLtPointerMode_t`: where `alpha` and `beta` are, and whether there is one for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointerMode {
    Host,
    Device,
    DeviceVectors,
    AlphaVectorBetaZero,
    AlphaVectorBetaHost,
}

/// All of a product but its addresses, which are 0 here.
#[derive(Clone, Debug)]
pub struct Problem {
    pub scale_type: DataType,
    pub pointer_mode: PointerMode,
    pub(super) operation: LtDescriptor,
    pub(super) a: Matrix,
    pub(super) b: Matrix,
    pub(super) c: BlasArray,
    pub(super) d: BlasArray,
    pub(super) count: u64,
    pub(super) precision: Precision,
    pub(super) epilogue: Epilogue,
}

/// The scale mode with a factor for each row of A, or each column of B.
pub(super) const OUTER_VECTOR: i32 = 3;

impl Problem {
    /// `layouts` are those of A, B, C and D.
    pub fn new(descriptor: LtDescriptor, layouts: [&LtDescriptor; 4], target: TensorCoreSupport) -> Result<Problem> {
        let count = layouts[3].get(layout::BATCH_COUNT);
        if count < 1 || layouts.iter().any(|each| each.get(layout::BATCH_COUNT) != count) {
            return Err(invalid("the four layouts must have the same batch count, of at least 1"));
        }
        let a = Matrix::general(array("A", layouts[0])?, Op::new(descriptor.number(operation::TRANS_A))?);
        let b = Matrix::general(array("B", layouts[1])?, Op::new(descriptor.number(operation::TRANS_B))?);
        let d = array("D", layouts[3])?;
        let compute = Compute::new(descriptor.number(operation::COMPUTE_TYPE))?;
        let sizes = [d.rows(), d.columns(), a.sizes()[1]];
        let problem = Problem {
            scale_type: DataType::new(descriptor.number(operation::SCALE_TYPE))?,
            pointer_mode: pointer_mode(descriptor.number(operation::POINTER_MODE))?,
            epilogue: Epilogue::new(descriptor.number(operation::EPILOGUE))?,
            precision: Precision::new(compute, a.array.data_type, MathMode::default(), target, sizes),
            operation: descriptor,
            a,
            b,
            c: array("C", layouts[2])?,
            d,
            count: count as u64,
        };
        problem.check_shapes()?;
        problem.check_types(compute)?;
        problem.check_narrow_inputs(target.architecture)?;
        problem.check_scales()?;
        problem.check_epilogue()?;
        Ok(problem)
    }

    /// m, n and k.
    pub fn sizes(&self) -> [usize; 3] {
        [self.d.rows(), self.d.columns(), self.a.sizes()[1]]
    }

    fn is_fp8(&self) -> bool {
        self.a.array.data_type.is_fp8()
    }

    fn check_shapes(&self) -> Result<()> {
        let [m, n, k] = self.sizes();
        let shapes = [self.a.sizes(), self.b.sizes(), [self.c.rows(), self.c.columns()], [m, n]];
        if shapes != [[m, k], [k, n], [m, n], [m, n]] {
            let [a, b, c, d] = shapes.map(|[rows, columns]| format!("{rows} × {columns}"));
            return Err(invalid(format!("after transposition A is {a} and B is {b}, with C of {c} and D of {d}"))
                .help("a layout describes its matrix as it is stored, before `TRANSA` or `TRANSB`"));
        }
        if is_row_major(&self.c) != is_row_major(&self.d) {
            return Err(invalid("C and D are not in the same order"));
        }
        if self.operation.number(operation::TRANS_C) != 0 {
            return Err(no_kernel("a transposed C"));
        }
        if self.operation.number(operation::FILL_MODE) != 2 {
            return Err(invalid("the fill mode is not `CUBLAS_FILL_MODE_FULL`"));
        }
        Ok(())
    }

    fn check_types(&self, compute: Compute) -> Result<()> {
        let [a, b, c, d] = [&self.a.array, &self.b.array, &self.c, &self.d].map(|array| array.data_type);
        let no_such_kernel = || no_kernel(format!("A of {a}, B of {b}, C of {c} and D of {d} with this compute type"));
        let scale_type = if a.is_fp8() && b.is_fp8() {
            let has_output = match d {
                E4M3 => matches!(c, F16 | BF16),
                E5M2 => matches!(c, F16 | BF16) && a != b,
                _ => matches!(d, F16 | BF16 | F32) && c == d,
            };
            let has_kernel =
                has_output && [a, b] != [E5M2; 2] && matches!(compute, Compute::Single | Compute::FastSingle);
            has_kernel.then_some(F32).ok_or_else(no_such_kernel)?
        } else if a != b {
            return Err(invalid(format!("A is {a} and B is {b}")));
        } else if c != d {
            return Err(no_such_kernel());
        } else if (compute, a, d) == (Compute::Integer, I8, I8) {
            F32
        } else {
            compute.scale_type(a, d)?
        };
        if self.scale_type != scale_type {
            return Err(invalid(format!("the scale type is {}, and these types need {scale_type}", self.scale_type)));
        }
        let has_vectors = !matches!(self.pointer_mode, PointerMode::Host | PointerMode::Device);
        if has_vectors && d != I8 {
            return Err(no_kernel("a vector of `alpha`, unless D is of 8-bit integers"));
        }
        Ok(())
    }

    /// The tensor cores take 8-bit inputs only with k along their lines, and in aligned pieces.
    fn check_narrow_inputs(&self, architecture: u32) -> Result<()> {
        if self.is_fp8() && architecture < 89 {
            return Err(no_kernel("fp8 on this GPU").help("choose one that has it, as with `--gpu h100`"));
        }
        if !self.is_fp8() && self.d.data_type != I8 {
            return Ok(());
        }
        let a_runs_along_k = (self.a.op != Op::None) != is_row_major(&self.a.array);
        let b_runs_along_k = (self.b.op == Op::None) != is_row_major(&self.b.array);
        if !(a_runs_along_k && b_runs_along_k) && architecture < 100 {
            return Err(no_kernel("8-bit inputs in this arrangement").help("transpose A and not B"));
        }
        let piece = if self.is_fp8() { 16 } else { 4 };
        for array in [&self.a.array, &self.b.array, &self.c, &self.d] {
            let (length, leading) = line(array);
            if [length, leading].iter().any(|elements| !(elements * array.operand.element_bytes).is_multiple_of(piece))
            {
                let name = array.operand.name;
                return Err(no_kernel(format!(
                    "8-bit inputs unless the columns of {name} are multiples of {piece} bytes"
                )));
            }
        }
        Ok(())
    }

    fn check_scales(&self) -> Result<()> {
        use operation::*;
        let is_set =
            |attributes: &[DescriptorAttribute]| attributes.iter().any(|it| self.operation.pointer(*it).is_some());
        if !self.is_fp8() && is_set(&[A_SCALE, B_SCALE, C_SCALE, AUX_SCALE, AUX_AMAX]) {
            return Err(invalid("a scale is set, but A and B are not fp8"));
        }
        if !self.d.data_type.is_fp8() && is_set(&[D_SCALE, AMAX_D]) {
            return Err(invalid("the scale or the maximum of D is set, but D is not fp8"));
        }
        let modes = [A_SCALE_MODE, B_SCALE_MODE, C_SCALE_MODE, D_SCALE_MODE, AUX_SCALE_MODE, D_OUT_SCALE_MODE];
        match modes.map(|mode| self.operation.number(mode)) {
            [0 | OUTER_VECTOR, 0 | OUTER_VECTOR, 0, 0, 0, 0] if !is_set(&[D_OUT_SCALE]) => Ok(()),
            _ => Err(Error::unsupported("block scaling in `cublasLtMatmul`")),
        }
    }

    fn check_epilogue(&self) -> Result<()> {
        let Epilogue { bias, activation, has_aux, .. } = self.epilogue;
        let output = self.d.data_type;
        if self.epilogue != Epilogue::default() && (output == I32 || output.is_complex()) {
            return Err(no_kernel(format!("an epilogue on {output}")));
        }
        if (bias.is_some() || has_aux) && is_row_major(&self.d) {
            return Err(no_kernel("this epilogue with a row-major D").help("compute the transposed product instead"));
        }
        match bias {
            Some(Bias::GradientOfA) if self.a.op != Op::None => {
                return Err(no_kernel("the bias gradient of a transposed A"));
            }
            Some(Bias::GradientOfB) if self.b.op == Op::None => {
                return Err(no_kernel("the bias gradient of a B that is not transposed"));
            }
            _ => {}
        }
        self.bias()?;
        if has_aux {
            let leading = self.operation.get(operation::AUX_LEADING);
            let is_in_whole_words = activation == Some(Activation::Gelu) || leading % 128 == 0;
            // The heuristics may be asked before the auxiliary matrix is known.
            if self.operation.pointer(operation::AUX).is_some()
                && (leading < self.d.rows() as i64 || !is_in_whole_words)
            {
                return Err(invalid(format!("the auxiliary matrix has a leading dimension of {leading}"))
                    .help("make it at least the rows of D; for ReLU it counts bits, and is a multiple of 128"));
            }
            self.aux()?;
        }
        Ok(())
    }

    pub(super) fn bias(&self) -> Result<Option<BlasArray>> {
        let Some(bias) = self.epilogue.bias else { return Ok(None) };
        let data_type = match self.c.data_type {
            F32 if self.is_fp8() => BF16,
            I8 => F32,
            other => other,
        };
        if self.optional_type(operation::BIAS_TYPE)?.is_some_and(|given| given != data_type) {
            let message = format!("a bias that is not {data_type}");
            return Err(if self.is_fp8() {
                no_kernel(message)
            } else {
                invalid(format!("these types do not take {message}"))
            });
        }
        let length = if bias == Bias::GradientOfB { self.d.columns() } else { self.d.rows() };
        let array = BlasArray::vector("bias", data_type, self.operation.get(operation::BIAS) as u64, length as i64, 1);
        Ok(Some(array.in_batch(BatchAddressing::Strided(self.operation.get(operation::BIAS_BATCH_STRIDE)))))
    }

    pub(super) fn aux(&self) -> Result<Option<BlasArray>> {
        if !self.epilogue.has_aux {
            return Ok(None);
        }
        let (data_type, per_element) = if self.epilogue.activation == Some(Activation::Relu) {
            (U8, 8)
        } else {
            let given = self.optional_type(operation::AUX_TYPE)?.unwrap_or(self.c.data_type);
            if given != self.c.data_type && given != self.d.data_type {
                return Err(invalid(format!("the auxiliary matrix is {given}, which is the type of neither C nor D")));
            }
            (given, 1)
        };
        let leading = self.operation.get(operation::AUX_LEADING) as u64 / per_element;
        let elements = Elements::matrix((self.d.rows() as u64).div_ceil(per_element), self.d.columns() as u64, leading);
        let stride = self.operation.get(operation::AUX_BATCH_STRIDE) / per_element as i64;
        let array = BlasArray::new("aux", data_type, self.operation.get(operation::AUX) as u64, elements);
        Ok(Some(array.in_batch(BatchAddressing::Strided(stride))))
    }

    fn optional_type(&self, attribute: DescriptorAttribute) -> Result<Option<DataType>> {
        Some(self.operation.number(attribute)).filter(|number| *number != -1).map(DataType::new).transpose()
    }
}

fn pointer_mode(number: i32) -> Result<PointerMode> {
    use PointerMode::*;
    let modes = [Host, Device, DeviceVectors, AlphaVectorBetaZero, AlphaVectorBetaHost];
    modes.get(number as usize).copied().ok_or_else(|| invalid(format!("{number} is no `cublasLtPointerMode_t`")))
}

fn array(name: &'static str, descriptor: &LtDescriptor) -> Result<BlasArray> {
    const BLOCK_SCALED_TYPES: std::ops::RangeInclusive<i32> = 30..=34;
    let type_number = descriptor.number(layout::TYPE);
    if BLOCK_SCALED_TYPES.contains(&type_number) || descriptor.get(layout::PLANE_OFFSET) != 0 {
        return Err(Error::unsupported("a matrix of fp4, fp6 or planar complex numbers in `cublasLtMatmul`"));
    }
    let rows = size("a number of rows", descriptor.get(layout::ROWS))?;
    let columns = size("a number of columns", descriptor.get(layout::COLUMNS))?;
    let leading = size("a leading dimension", descriptor.get(layout::LEADING))?;
    let storage = match descriptor.number(layout::ORDER) {
        0 => ElementStorage::Columns { leading },
        1 => ElementStorage::Rows { leading },
        2..=4 => return Err(Error::unsupported("a matrix in one of the tiled orders in `cublasLtMatmul`")),
        other => return Err(no_kernel(format!("order {other}"))),
    };
    let batch = match descriptor.number(layout::BATCH_MODE) {
        0 => BatchAddressing::Strided(descriptor.get(layout::BATCH_STRIDE)),
        1 => BatchAddressing::Pointers,
        _ => return Err(Error::unsupported("a grouped batch in `cublasLtMatmul`")),
    };
    let elements = Elements { storage, ..Elements::matrix(rows, columns, leading) };
    let array = BlasArray::new(name, DataType::new(type_number)?, 0, elements).in_batch(batch);
    // With a leading dimension of 0, one column of C serves for all.
    if leading < line(&array).0 && (name, leading) != ("C", 0) {
        return Err(invalid(format!(
            "the leading dimension of {name} is {leading}, for {rows} rows and {columns} columns"
        )));
    }
    Ok(array)
}

fn is_row_major(array: &BlasArray) -> bool {
    matches!(array.operand.elements.storage, ElementStorage::Rows { .. })
}

/// The length of a contiguous line of elements, and the distance to the next.
fn line(array: &BlasArray) -> (u64, u64) {
    let elements = &array.operand.elements;
    match elements.storage {
        ElementStorage::Rows { leading } => (elements.columns, leading),
        _ => (elements.rows, elements.index(0, 1)),
    }
}
