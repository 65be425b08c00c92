//! The other end of Python's `Device`: one device that lasts, and does what it is told through a pipe.
//!
//! Each message is a line of JSON, and a buffer's bytes follow the line that announces them. A wrong call gets a refusal,
//! and the session goes on. Anything worse ends it, and then the report says why.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use clap::Args;
use report::Mode;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use warpglass::{Argument, Buffer, Device, Error, Kernel, Module, Result, Source, Type, Value, internal};

use super::hostless::{Hostless, unless_interrupted};
use super::job::{Done, POISON};
use super::spec::{BufferSpec, Spec};
use super::{compile, refuse, source};

#[derive(Args)]
pub struct SessionCommand {
    requests: PathBuf,
    replies: PathBuf,
    #[command(flatten)]
    hostless: Hostless,
}

/// Python numbers what it has made. Arguments are spelt as for `--arg`, with `@NUMBER` for a buffer.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum PythonRequest {
    Compile { module: u64, path: PathBuf, instances: Vec<String> },
    FindKernel { kernel: u64, module: u64, name: String },
    FindVariable { buffer: u64, module: u64, name: String, element: String },
    Allocate { buffer: u64, bytes: usize, element: String, is_zero: bool },
    Free { buffer: u64 },
    Write { buffer: u64, bytes: u64 },
    Read { buffer: u64 },
    Launch { kernel: u64, grid: [u32; 3], block: [u32; 3], shared: u32, cooperative: bool, arguments: Vec<String> },
    Close {},
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum PythonReply {
    /// With the size of the buffer that the request has made or read.
    Done(usize),
    Refused(String),
}

impl SessionCommand {
    pub fn run(self) -> crate::Result<u8> {
        self.hostless.run("the source", |records, known| {
            let (settings, model) = self.hostless.prepare(self.hostless.common.gpu.as_deref(), records, known)?;
            let requests = BufReader::new(File::open(&self.requests).map_err(broken)?);
            let replies = File::options().write(true).open(&self.replies).map_err(broken)?;
            interrupt_on_hang_up(replies.try_clone().map_err(broken)?)?;
            let build = self.hostless.common.build();
            unless_interrupted(move || {
                let mode = settings.mode;
                let device = internal::open(settings, false)?;
                let objects = PythonObjects::default();
                PythonDevice { device: &device, mode, model, build, requests, objects }.serve(replies)?;
                Ok(Done::default())
            })
        })
    }
}

/// Python closes its end of the replies when a call is interrupted, and so does its death. The kernel may be endless.
fn interrupt_on_hang_up(replies: File) -> Result<()> {
    let watch = move || {
        while poll(&mut [PollFd::new(&replies, PollFlags::empty())], None) == Err(Errno::INTR) {}
        _ = kill_process(getpid(), Signal::TERM);
    };
    std::thread::Builder::new().spawn(watch).map(drop).map_err(broken)
}

struct PythonDevice<'d> {
    device: &'d Device,
    mode: Mode,
    model: hardware::DeviceModel,
    build: toolkit::Build,
    requests: BufReader<File>,
    objects: PythonObjects<'d>,
}

#[derive(Default)]
struct PythonObjects<'d> {
    modules: BTreeMap<u64, Module<'d>>,
    kernels: BTreeMap<u64, Kernel<'d>>,
    buffers: BTreeMap<u64, (Buffer<'d, u8>, Type)>,
}

impl PythonDevice<'_> {
    fn serve(mut self, mut replies: File) -> Result<()> {
        // The first reply says that the device is open.
        send(&mut replies, &PythonReply::Done(0), &[])?;
        loop {
            let mut line = String::new();
            if self.requests.read_line(&mut line).map_err(broken)? == 0 {
                return Ok(());
            }
            let mut contents = Vec::new();
            let reply = match serde_json::from_str(&line).map_err(broken)? {
                PythonRequest::Close {} => return Ok(()),
                request => match self.answer(request, &mut contents) {
                    Err(refusal @ Error::Refused(_)) => PythonReply::Refused(refusal.to_string()),
                    outcome => PythonReply::Done(outcome?),
                },
            };
            send(&mut replies, &reply, &contents)?;
        }
    }

    fn answer(&mut self, request: PythonRequest, contents: &mut Vec<u8>) -> Result<usize> {
        let PythonObjects { modules, kernels, buffers } = &mut self.objects;
        match request {
            PythonRequest::Compile { module, path, instances } => {
                let source = instances.into_iter().fold(source(&path, self.build.clone()), Source::instantiate);
                modules.insert(module, internal::load(self.device, compile(&source, self.mode, &self.model)?)?);
            }
            PythonRequest::FindKernel { kernel, module, name } => {
                kernels.insert(kernel, find(modules, module)?.kernel(&name)?);
            }
            PythonRequest::FindVariable { buffer, module, name, element } => {
                let variable = find(modules, module)?.variable(&name)?;
                let bytes = variable.len();
                buffers.insert(buffer, (variable, named_type(&element)?));
                return Ok(bytes);
            }
            PythonRequest::Allocate { buffer, bytes, element, is_zero } => {
                let made = if is_zero { self.device.zeros(bytes)? } else { self.device.unset(bytes)? };
                if !is_zero && self.mode != Mode::Check {
                    made.write(&vec![POISON; bytes])?;
                }
                buffers.insert(buffer, (made, named_type(&element)?));
            }
            PythonRequest::Free { buffer } => drop(buffers.remove(&buffer)),
            PythonRequest::Write { buffer, bytes } => {
                let mut values = Vec::new();
                (&mut self.requests).take(bytes).read_to_end(&mut values).map_err(broken)?;
                find(buffers, buffer)?.0.write(&values)?;
            }
            PythonRequest::Read { buffer } => {
                *contents = find(buffers, buffer)?.0.to_vec()?;
                return Ok(contents.len());
            }
            PythonRequest::Launch { kernel, grid, block, shared, cooperative, arguments } => {
                let kernel = find(kernels, kernel)?.clone().shared_bytes(shared);
                let kernel = if cooperative { kernel.cooperative() } else { kernel };
                let value = |text: &String| self.objects.value(text.parse().map_err(|fault| refuse(fault, ""))?);
                let values = arguments.iter().map(value).collect::<Result<Vec<_>>>()?;
                kernel.launch(grid, block, &as_arguments(&values))?;
            }
            PythonRequest::Close {} => {}
        }
        Ok(0)
    }
}

impl PythonObjects<'_> {
    fn value(&self, spec: Spec<BufferSpec>) -> Result<Value> {
        match spec {
            Spec::Value(value) => Ok(value),
            Spec::Same(number) => {
                let (buffer, element) = find(&self.buffers, number.parse().map_err(broken)?)?;
                Ok(buffer.value().pointing_to(*element))
            }
            Spec::Struct(members) => {
                let members = members.into_iter().map(|member| self.value(member)).collect::<Result<Vec<_>>>()?;
                Ok(Value::fields(&as_arguments(&members)))
            }
            Spec::Buffer(_) => Err(broken("a buffer must be allocated first")),
        }
    }
}

fn as_arguments(values: &[Value]) -> Vec<&dyn Argument> {
    values.iter().map(|value| value as &dyn Argument).collect()
}

fn find<T>(objects: &BTreeMap<u64, T>, number: u64) -> Result<&T> {
    objects.get(&number).ok_or_else(|| broken(format!("there is no object {number}")))
}

fn named_type(name: &str) -> Result<Type> {
    Type::named(name).ok_or_else(|| broken(format!("there is no type `{name}`")))
}

fn send(replies: &mut File, reply: &PythonReply, contents: &[u8]) -> Result<()> {
    let line = serde_json::to_string(reply).map_err(broken)? + "\n";
    replies.write_all(line.as_bytes()).and_then(|()| replies.write_all(contents)).map_err(broken)
}

fn broken(cause: impl std::fmt::Display) -> Error {
    refuse(format!("cannot talk to Python: {cause}"), "the package and the command must be of one version")
}
