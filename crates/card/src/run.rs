//! Runs one launch whose buffers hold no pointers, as those of `warpglass launch` do.

use std::ffi::{CString, c_int};
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use saved::{SavedBuffer, SavedMemory, SavedShape};

use crate::{Driver, DriverHandle, DriverStatus, Error, Stopwatch};

const MOST_DYNAMIC_SHARED_BYTES: u32 = 8;
const NOT_READY: DriverStatus = DriverStatus(600);
const POLL: Duration = Duration::from_micros(200);

pub struct CardLaunch<'a> {
    pub cubin: &'a [u8],
    pub symbol: &'a str,
    pub shape: SavedShape,
    /// The parameter space, whose pointers lead to the buffers' own addresses.
    pub parameters: Vec<u8>,
    /// Of each parameter in that.
    pub offsets: Vec<usize>,
    pub buffers: Vec<SavedBuffer>,
    pub deadline: Option<SystemTime>,
}

impl Driver {
    /// On the first GPU. Fills in what each buffer holds afterwards, and gives the kernel's seconds. What it takes of
    /// the GPU is held until the process ends.
    pub fn run(&self, job: &mut CardLaunch<'_>) -> Result<Option<f64>, Error> {
        let symbol = CString::new(job.symbol).unwrap_or_default();
        let [mut context, mut module, mut kernel] = [0; 3];
        // SAFETY: each pointer leads to room for its answer, and the cubin is a whole file from `ptxas`.
        unsafe {
            self.check((self.cuDevicePrimaryCtxRetain)(&mut context, 0))?;
            self.check((self.cuCtxSetCurrent)(context))?;
            self.check((self.cuModuleLoadData)(&mut module, job.cubin.as_ptr()))?;
            self.check((self.cuModuleGetFunction)(&mut kernel, module, symbol.as_ptr()))?;
        }
        let addresses: Vec<u64> = job.buffers.iter().map(|it| self.place(module, it)).collect::<Result<_, _>>()?;
        for word in job.parameters.as_chunks_mut().0 {
            if let Some(position) = job.buffers.iter().position(|buffer| buffer.address == u64::from_le_bytes(*word)) {
                *word = addresses[position].to_le_bytes();
            }
        }
        let seconds = self.launch(kernel, job)?;
        for (buffer, address) in job.buffers.iter_mut().zip(addresses) {
            buffer.after = self.read(address, buffer.size)?;
        }
        Ok(seconds)
    }

    fn place(&self, module: DriverHandle, buffer: &SavedBuffer) -> Result<u64, Error> {
        let mut address = 0;
        // SAFETY: each pointer leads to room for its answer, and the driver holds the copy to the memory's size.
        unsafe {
            self.check(match &buffer.memory {
                SavedMemory::Variable(name) => {
                    let name = CString::new(name.as_str()).unwrap_or_default();
                    (self.cuModuleGetGlobal_v2)(&mut address, &mut 0, module, name.as_ptr())
                }
                _ => (self.cuMemAlloc_v2)(&mut address, buffer.before.len().max(1)),
            })?;
            self.check((self.cuMemcpyHtoD_v2)(address, buffer.before.as_ptr(), buffer.before.len()))?;
        }
        Ok(address)
    }

    fn launch(&self, kernel: DriverHandle, job: &CardLaunch<'_>) -> Result<Option<f64>, Error> {
        let SavedShape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared_bytes: shared, cooperative, .. } =
            job.shape;
        let values: Vec<*const u8> = job.offsets.iter().map(|&offset| job.parameters[offset..].as_ptr()).collect();
        // SAFETY: there is a value for each of the kernel's parameters, and the driver checks the rest.
        unsafe {
            self.check((self.cuFuncSetAttribute)(kernel, MOST_DYNAMIC_SHARED_BYTES, shared as c_int))?;
            let mut stopwatch = Stopwatch::start(self, kernel, 0);
            self.check(match cooperative {
                true => (self.cuLaunchCooperativeKernel)(kernel, gx, gy, gz, bx, by, bz, shared, 0, values.as_ptr()),
                false => (self.cuLaunchKernel)(kernel, gx, gy, gz, bx, by, bz, shared, 0, values.as_ptr(), null_mut()),
            })?;
            if let Some(stopwatch) = &mut stopwatch {
                stopwatch.stop();
            }
            while (self.cuStreamQuery)(0) == NOT_READY {
                if job.deadline.is_some_and(|deadline| SystemTime::now() > deadline) {
                    return Err(Error::Timeout);
                }
                std::thread::sleep(POLL);
            }
            self.check((self.cuCtxSynchronize)())?;
            // What the kernel has printed comes before what is shown of its buffers.
            libc::fflush(null_mut());
            Ok(stopwatch.and_then(|stopwatch| stopwatch.seconds()))
        }
    }
}
