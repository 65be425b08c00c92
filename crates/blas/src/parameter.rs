//! A scalar argument or result, or a few: on the host or on the device, as the pointer mode says.

use std::sync::{Arc, Mutex};

use gpu::RoutineOperands;
use gpu::sync::lock;

use crate::scalar::BlasScalar;
use crate::{BlasArray, DataType, RoutineResult};

#[derive(Clone, Debug)]
pub enum ScalarArgument {
    /// A copy of the host's bytes, taken at the call. For a result, the caller copies them back once it has waited.
    Host(DataType, Arc<Mutex<Vec<u8>>>),
    /// Read and written in stream order.
    Device(BlasArray),
}

impl ScalarArgument {
    pub fn from_bytes(data_type: DataType, bytes: Vec<u8>) -> ScalarArgument {
        ScalarArgument::Host(data_type, Arc::new(Mutex::new(bytes)))
    }

    pub fn constant(value: f64) -> ScalarArgument {
        ScalarArgument::from_bytes(DataType::F64, value.to_ne_bytes().into())
    }

    /// False if it is on the device, and so not known yet.
    pub fn is_zero(&self) -> bool {
        self.on_host::<num_complex::Complex64>().is_some_and(|values| values[0].is_zero())
    }

    pub(crate) fn on_host<T: BlasScalar>(&self) -> Option<Vec<T>> {
        let ScalarArgument::Host(data_type, bytes) = self else { return None };
        let bytes = lock(bytes);
        let mut values = vec![T::zeroed(); bytes.len() / data_type.bytes()];
        data_type.decode(&bytes, 1, &mut values);
        Some(values)
    }

    pub(crate) fn set_on_host(&self, values: &[f64]) {
        if let ScalarArgument::Host(data_type, bytes) = self {
            data_type.encode(values, 1, &mut lock(bytes));
        }
    }

    pub(crate) fn all<T: BlasScalar>(&self, operands: &RoutineOperands) -> RoutineResult<Vec<T>> {
        match self {
            ScalarArgument::Host(..) => Ok(self.on_host().unwrap_or_default()),
            ScalarArgument::Device(array) => Ok(array.load(operands)?.values),
        }
    }

    pub(crate) fn get<T: BlasScalar>(&self, operands: &RoutineOperands) -> RoutineResult<T> {
        Ok(self.all(operands)?[0])
    }

    pub(crate) fn set(&self, operands: &mut RoutineOperands, value: f64) -> RoutineResult {
        self.set_on_host(&[value]);
        if let ScalarArgument::Device(array) = self { array.store(operands, &[value]) } else { Ok(()) }
    }

    /// One of several, by itself.
    pub(crate) fn element(array: &BlasArray, index: usize) -> BlasArray {
        let address = array.operand.address + (index * array.data_type.bytes()) as u64;
        BlasArray::vector(array.operand.name, array.data_type, address, 1, 1)
    }
}
