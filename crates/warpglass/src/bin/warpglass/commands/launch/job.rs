//! The host code that the user did not write: make the arguments, launch, and look at the buffers afterwards.

use std::path::PathBuf;

use clap::Args;
use report::{Mode, Settings};
use saved::SavedMemory;
use warpglass::internal::{self, CompiledPtx};
use warpglass::{Argument, Buffer, Device, Dim, Error, Kernel, Module, Result, Signature, Value};

use super::array::HostArray;
use super::compare::{CompareVerdict, Tolerance, compare};
use super::spec::{self, BufferSpec, Fill, Named, Spec};
use super::{npy, on_card, refuse, show, why};
use crate::{console, quantities};

/// What `unset` buffers hold where `check` is not there to watch them: NaN as floats, and -1 as integers.
pub const POISON: u8 = 0xff;

#[derive(Args, Clone)]
pub struct LaunchJob {
    /// Its name, or a template's instance such as 'reduce<float,256>' [default: the file's only kernel]
    #[arg(id = "name", value_name = "KERNEL")]
    pub kernel: Option<String>,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y,Z]", default_value = "1", value_parser = spec::sides)]
    grid: Dim,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = spec::sides)]
    block: Dim,
    /// Dynamic shared memory for each block, such as 1024 or 64K
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = quantities::shared_bytes)]
    shared: u32,
    /// Keep all blocks resident, so that the grid may synchronise
    #[arg(long)]
    cooperative: bool,
    /// One for each parameter, in order: see below
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true)]
    arguments: Vec<Spec<BufferSpec>>,
    /// Set a __constant__ or __device__ variable, as in 'mask=f32[9]=count'
    #[arg(long = "variable", value_name = "NAME=VALUE", value_parser = spec::variable)]
    variables: Vec<(String, BufferSpec)>,
    /// Chooses the values of `random` buffers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Print this buffer in full, changed or not; NAME is a parameter's name, or its position from 0
    #[arg(long, value_name = "NAME", help_heading = "Outputs")]
    print: Vec<String>,
    /// Print only the buffers that --print names
    #[arg(long, short, help_heading = "Outputs")]
    quiet: bool,
    /// Write a buffer to a NumPy file
    #[arg(long, value_name = "[NAME=]FILE.npy", value_parser = spec::saving, help_heading = "Outputs")]
    save: Vec<Named<PathBuf>>,
    /// Exit with 1 unless a buffer holds these values: a .npy file, a list, one value or `count`
    #[arg(long, value_name = "[NAME=]VALUES", value_parser = spec::expectation, allow_hyphen_values = true)]
    #[arg(help_heading = "Outputs")]
    expect: Vec<Named<Fill>>,
    /// The error to accept, relative to the expected value [default: by type; 1e-5 for f32]
    #[arg(long, value_name = "X", value_parser = spec::tolerance, requires = "expect", help_heading = "Outputs")]
    rtol: Option<f64>,
    /// The absolute error to accept beside that [default: by type; 1e-6 for f32]
    #[arg(long, value_name = "X", value_parser = spec::tolerance, requires = "expect", help_heading = "Outputs")]
    atol: Option<f64>,
}

/// The arguments and variables, with their files read and their values made.
pub struct Inputs {
    arguments: Vec<Spec<HostArray>>,
    variables: Vec<(String, HostArray)>,
}

/// A buffer on the device.
struct PlacedBuffer<'d> {
    /// The first is for messages.
    names: Vec<String>,
    buffer: Buffer<'d, u8>,
    memory: SavedMemory,
    /// What it starts with, and later what it ends with.
    array: HostArray,
    is_writable: bool,
    has_changed: bool,
}

impl PlacedBuffer<'_> {
    fn for_card(&self) -> Result<saved::SavedBuffer> {
        let before = if self.array.is_unset() { self.array.tiled(&[POISON])? } else { self.array.bytes.clone() };
        Ok(saved::SavedBuffer {
            before,
            ..saved::SavedBuffer::new(self.buffer.address(), self.buffer.len() as u64, self.memory.clone())
        })
    }
}

#[derive(Default)]
pub struct Done {
    pub verdicts: Vec<CompareVerdict>,
    /// On the real GPU.
    pub measured_seconds: Option<f64>,
}

impl LaunchJob {
    /// Comes before compiling, so that a wrong file name costs no wait. No buffer may take more than `room` bytes.
    pub fn inputs(&self, room: u64) -> Result<Inputs> {
        let mut stream = 0;
        let mut make = |contents: &BufferSpec| {
            stream += 1;
            HostArray::new(contents, [self.seed, stream], room)
        };
        let arguments = self.arguments.iter().map(|spec| spec.try_map(&mut make)).collect::<Result<_>>()?;
        let variables = self.variables.iter().map(|(name, contents)| Ok((name.clone(), make(contents)?)));
        Ok(Inputs { arguments, variables: variables.collect::<Result<_>>()? })
    }

    /// With a `cubin`, the results are the real GPU's.
    pub fn run(&self, settings: Settings, code: CompiledPtx, inputs: Inputs, cubin: Option<Vec<u8>>) -> Result<Done> {
        let mode = settings.mode;
        let is_checked = mode == Mode::Check;
        let timeout = settings.timeout;
        let device = internal::open(settings, cubin.is_some())?;
        let module = internal::load(&device, code)?;
        let kernel = self.choose_kernel(&module)?.shared_bytes(self.shared);
        let kernel = if self.cooperative { kernel.cooperative() } else { kernel };
        kernel.expect_arguments(inputs.arguments.len())?;

        let mut stage =
            LaunchBuffers { device: &device, signature: kernel.signature(), is_checked, placed: Vec::new() };
        let mut values = Vec::new();
        for (position, (parameter, spec)) in stage.signature.parameters.iter().zip(inputs.arguments).enumerate() {
            let names = vec![parameter.name.clone(), position.to_string()];
            values.push(stage.value(spec, names, !parameter.is_read_only())?);
        }
        for (name, array) in inputs.variables {
            let symbol = internal::variable_symbol(&module, &name)?;
            let at = stage.place(module.variable(&name)?, array, vec![name], false)?;
            stage.placed[at].memory = SavedMemory::Variable(symbol);
        }
        let printed = self.print.iter().map(|name| stage.find(Some(name))).collect::<Result<Vec<_>>>()?;
        let saved = self.save.iter().map(|save| stage.find(save.name.as_ref())).collect::<Result<Vec<_>>>()?;
        let expected = self.expect.iter().map(|expect| stage.expectation(expect)).collect::<Result<Vec<_>>>()?;

        let arguments: Vec<_> = values.iter().map(|value| value as &dyn Argument).collect();
        if cubin.is_none() || mode != Mode::Run {
            kernel.launch(self.grid, self.block, &arguments).map_err(|error| self.advise(error))?;
        }

        let mut placed = stage.placed;
        let (results, measured_seconds) = match cubin {
            None => (placed.iter().map(|it| it.buffer.to_vec()).collect::<Result<_>>()?, None),
            Some(cubin) => {
                let parameters = internal::parameters(&kernel, &arguments).map_err(|error| self.advise(error))?;
                let buffers = placed.iter().map(PlacedBuffer::for_card).collect::<Result<_>>()?;
                match on_card::run(&cubin, &kernel, self.shape(), parameters, buffers, timeout)? {
                    Ok(ran) => ran,
                    Err(failure) => {
                        return Ok(Done { verdicts: vec![CompareVerdict::Failed(failure)], measured_seconds: None });
                    }
                }
            }
        };
        for (PlacedBuffer { array, has_changed, .. }, result) in placed.iter_mut().zip(results) {
            let before = std::mem::replace(&mut array.bytes, result);
            *has_changed = array.bytes != before;
        }
        self.show(&placed, &printed)?;
        saved.into_iter().zip(&self.save).try_for_each(|(at, save)| npy::write(&save.value, &placed[at].array))?;
        let verdicts = expected.iter().map(|(at, wanted)| self.judge(kernel.signature(), &placed[*at], wanted));
        Ok(Done { verdicts: verdicts.collect(), measured_seconds })
    }

    fn judge(&self, signature: &Signature, buffer: &PlacedBuffer<'_>, wanted: &HostArray) -> CompareVerdict {
        let name = &buffer.names[0];
        let mut verdict = compare(name, &buffer.array, wanted, Tolerance::of(wanted.element, self.rtol, self.atol));
        if let CompareVerdict::Differs(mismatch) = &mut verdict
            && let Some(pointer) = why::pointer(signature, name, wanted.element)
        {
            let command_line: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
            mismatch.debug_command = why::command(&command_line, &pointer, mismatch.first);
        }
        verdict
    }

    fn shape(&self) -> saved::SavedShape {
        let LaunchJob { grid: Dim(grid), block: Dim(block), shared: dynamic_shared_bytes, cooperative, .. } = *self;
        saved::SavedShape { grid, block, cluster: [0; 3], dynamic_shared_bytes, cooperative }
    }

    fn choose_kernel<'d>(&self, module: &Module<'d>) -> Result<Kernel<'d>> {
        if let Some(name) = &self.kernel {
            return module.kernel(name);
        }
        <[_; 1]>::try_from(module.kernels()?).map(|[only]| only).map_err(|all| {
            let names: Vec<_> = all.iter().map(|kernel| format!("`{}`", kernel.signature().name)).collect();
            match names.len() {
                0 => refuse("the file has no kernel", "name a template's instance, as in 'reduce<float,256>'"),
                count => refuse(format!("the file has {count} kernels"), format!("name one of {}", names.join(", "))),
            }
        })
    }

    /// NumPy makes `f64` and `i64` unless it is told otherwise, so files often hold the wrong type.
    fn advise(&self, mut error: Error) -> Error {
        let is_bare_file = |spec: &Spec<BufferSpec>| matches!(spec, Spec::Buffer(BufferSpec { element: None, .. }));
        if let Error::Refused(stop) = &mut error
            && let Some(wanted) = stop.help.strip_prefix("give it a buffer of ")
            && self.arguments.iter().any(is_bare_file)
        {
            stop.help = format!("{}: '{wanted}[]=FILE.npy' converts a file", stop.help);
        }
        error
    }

    fn show(&self, placed: &[PlacedBuffer], in_full: &[usize]) -> Result<()> {
        let mut text = String::new();
        for (at, PlacedBuffer { names, array, has_changed, .. }) in placed.iter().enumerate() {
            if in_full.contains(&at) || !self.quiet && *has_changed {
                text += &show::array(&names[0], array, in_full.contains(&at));
            }
        }
        if text.is_empty() && !self.quiet && !placed.is_empty() {
            console::note("the kernel changed no buffer");
        }
        console::answer(text).map(drop).map_err(|failure| (*failure.0).into())
    }
}

/// The buffers of a launch, as they are put in place.
struct LaunchBuffers<'d> {
    device: &'d Device,
    signature: &'d Signature,
    is_checked: bool,
    placed: Vec<PlacedBuffer<'d>>,
}

impl<'d> LaunchBuffers<'d> {
    fn value(&mut self, spec: Spec<HostArray>, names: Vec<String>, is_writable: bool) -> Result<Value> {
        let at = match spec {
            Spec::Value(value) => return Ok(value),
            Spec::Struct(members) => {
                let member = |(index, member)| {
                    self.value(member, names.iter().map(|name| format!("{name}.{index}")).collect(), true)
                };
                let members = members.into_iter().enumerate().map(member).collect::<Result<Vec<_>>>()?;
                return Ok(Value::fields(&members.iter().map(|it| it as &dyn Argument).collect::<Vec<_>>()));
            }
            Spec::Same(other) => {
                let at = self.find(Some(&other))?;
                self.placed[at].names.extend(names);
                self.placed[at].is_writable |= is_writable;
                at
            }
            Spec::Buffer(array) => {
                let buffer = internal::named_buffer(self.device, &names[0], array.size())?;
                self.place(buffer, array, names, is_writable)?
            }
        };
        Ok(self.placed[at].buffer.value().pointing_to(self.placed[at].array.element))
    }

    fn place(
        &mut self,
        buffer: Buffer<'d, u8>,
        array: HostArray,
        names: Vec<String>,
        is_writable: bool,
    ) -> Result<usize> {
        if buffer.len() != array.size() {
            let name = &names[0];
            let given = array.declaration();
            return Err(refuse(format!("`{name}` has {} bytes, but {given} has {}", buffer.len(), array.size()), ""));
        }
        match (array.is_unset(), self.is_checked) {
            (false, _) => buffer.write(&array.bytes)?,
            (true, false) => buffer.write(&array.tiled(&[POISON])?)?,
            (true, true) => {}
        }
        self.placed.push(PlacedBuffer {
            names,
            buffer,
            memory: SavedMemory::Device,
            array,
            is_writable,
            has_changed: false,
        });
        Ok(self.placed.len() - 1)
    }

    /// With no name, the output: the only buffer that is not `const`, or the only such that starts zero or unset.
    fn find(&self, name: Option<&String>) -> Result<usize> {
        let only = |wanted: &dyn Fn(&PlacedBuffer) -> bool| {
            let mut found = (0..self.placed.len()).filter(|&at| wanted(&self.placed[at]));
            found.next().filter(|_| found.next().is_none())
        };
        let is_blank = |it: &PlacedBuffer| it.array.bytes.iter().all(|byte| *byte == 0);
        let found = match name {
            Some(name) => only(&|it| it.names.contains(name)),
            None => only(&|it| it.is_writable).or_else(|| only(&|it| it.is_writable && is_blank(it))),
        };
        found.ok_or_else(|| {
            let message = name.map_or("it is not clear which buffer is the output".into(), |name| {
                format!("there is no buffer `{name}`")
            });
            let names: Vec<_> = self.placed.iter().map(|it| format!("`{}`", it.names[0])).collect();
            let help = if names.is_empty() { String::new() } else { format!("name one of {}", names.join(", ")) };
            report::Stop::tool_error(message).note(format!("the kernel is `{}`", self.signature)).help(help).into()
        })
    }

    /// A buffer, and what it should hold.
    fn expectation(&self, expect: &Named<Fill>) -> Result<(usize, HostArray)> {
        let at = self.find(expect.name.as_ref())?;
        let HostArray { element, shape, .. } = &self.placed[at].array;
        let contents = BufferSpec { element: Some(*element), shape: Some(shape.clone()), fill: expect.value.clone() };
        Ok((at, HostArray::new(&contents, [0; 2], u64::MAX)?))
    }
}
