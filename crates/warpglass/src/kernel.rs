//! Launching a kernel.

use embed::Shape;
use embed::requests::StartKernel;
use report::Stop;
use report::text::counted;

use crate::argument::Misfit;
use crate::{Argument, Device, Error, Result, Signature};

/// The sides of a grid or a block: from `256`, `[16, 16]` or `[8, 8, 4]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim(pub [u32; 3]);

impl From<u32> for Dim {
    fn from(x: u32) -> Dim {
        Dim([x, 1, 1])
    }
}

impl From<[u32; 2]> for Dim {
    fn from([x, y]: [u32; 2]) -> Dim {
        Dim([x, y, 1])
    }
}

impl From<[u32; 3]> for Dim {
    fn from(sides: [u32; 3]) -> Dim {
        Dim(sides)
    }
}

/// A kernel on a device, ready to launch.
#[derive(Clone, Debug)]
pub struct Kernel<'d> {
    pub(crate) device: &'d Device,
    module: usize,
    symbol: String,
    signature: Signature,
    shared_bytes: u32,
    cooperative: bool,
}

impl<'d> Kernel<'d> {
    pub(crate) fn new(device: &'d Device, module: usize, symbol: &str, signature: Signature) -> Self {
        Kernel { device, module, symbol: symbol.to_owned(), signature, shared_bytes: 0, cooperative: false }
    }

    /// Its name and parameters.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Its name in the PTX.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// Gives each block this much dynamic shared memory. More than 48 KiB needs no opting in.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Kernel { shared_bytes, ..self }
    }

    /// Keeps all blocks resident at once, so that the grid may synchronise.
    pub fn cooperative(self) -> Self {
        Kernel { cooperative: true, ..self }
    }

    /// Runs the kernel to its end, with one argument for each parameter.
    ///
    /// Arguments that do not fit are [`Error::Refused`], with the signature. What a GPU would refuse or stop on is
    /// [`Error::Failed`]. All else that `check` finds is left to the report.
    #[track_caller]
    pub fn launch(&self, grid: impl Into<Dim>, block: impl Into<Dim>, arguments: &[&dyn Argument]) -> Result<()> {
        self.device.wait(self.request(grid.into(), block.into(), arguments)?)
    }

    pub(crate) fn request(&self, Dim(grid): Dim, Dim(block): Dim, arguments: &[&dyn Argument]) -> Result<StartKernel> {
        let Kernel { module, shared_bytes, cooperative, .. } = *self;
        let shape = Shape { grid, block, shared_bytes, cooperative };
        let parameters = self.parameter_space(arguments)?;
        Ok(StartKernel { module, symbol: self.symbol.clone(), shape, parameters, stream: None })
    }

    /// Fails, showing the signature, unless the kernel has this many parameters.
    pub fn expect_arguments(&self, count: usize) -> Result<()> {
        let Signature { name, parameters } = &self.signature;
        if count == parameters.len() {
            return Ok(());
        }
        let message = format!("`{name}` takes {}, and was given {count}", counted(parameters.len() as u64, "argument"));
        Err(self.misuse(message, "give one for each parameter, in order"))
    }

    pub(crate) fn parameter_space(&self, arguments: &[&dyn Argument]) -> Result<Vec<u8>> {
        self.expect_arguments(arguments.len())?;
        let mut space = Vec::new();
        for (parameter, argument) in self.signature.parameters.iter().zip(arguments) {
            let bytes = argument.value().fit(parameter, self.device).map_err(|Misfit { given, help }| {
                self.misuse(format!("`{} {}` cannot take {given}", parameter.declared, parameter.name), &help)
            })?;
            space.resize(parameter.offset, 0);
            space.extend(bytes);
        }
        Ok(space)
    }

    fn misuse(&self, message: String, help: &str) -> Error {
        Stop::tool_error(message).note(format!("the kernel is `{}`", self.signature)).help(help).into()
    }
}
