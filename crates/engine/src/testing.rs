//! A device for tests: a few buffers, and kernels from PTX text. It panics on a mistake in the test.
//!
//! One that has a compiler runs each launch by both engines, and panics unless they end alike and leave the same bytes.

use std::mem::discriminant;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::native::JitCompiler;
use crate::{DeviceServices, Dim, Failure, Kernel, Launch, Observer, Region, RegionKind, Thread, Trail};

/// Buffer `n` starts at `n + 1` times this.
const SPACING: u64 = 1 << 36;

pub struct TestDevice {
    buffers: Vec<Buffer>,
    printed: Mutex<Vec<u8>>,
    executed: AtomicU64,
    /// Launches stop once they have run this many warp instructions in all.
    pub budget: u64,
    /// It must compile each kernel before that first runs.
    pub compiler: Option<Arc<dyn JitCompiler>>,
}

struct Buffer {
    words: Vec<Line>,
    bytes: usize,
    kind: RegionKind,
    is_freed: AtomicBool,
}

#[derive(Default)]
#[repr(align(16))]
struct Line([AtomicU64; 2]);

/// A kernel with the addresses of its program's variables.
pub struct Loaded {
    pub kernel: Kernel,
    /// The same as machine code, if the device has a compiler.
    pub compiled: Option<Kernel>,
    pub globals: Vec<u64>,
}

impl Loaded {
    /// One warp on one CPU thread, with room for 64 resident blocks.
    pub fn launch<'a>(&'a self, parameters: &'a [u8]) -> Launch<'a> {
        const ONE: Dim = [1; 3];
        Launch {
            grid: ONE,
            block: [32, 1, 1],
            cluster: ONE,
            is_explicit_cluster: false,
            dynamic_shared_bytes: 0,
            parameters,
            globals: &self.globals,
            cpu_threads: 1,
            resident_blocks: 64,
            sm_count: 4,
            warps_per_sm: 64,
            stack_bytes: 1024,
            grid_id: 1,
            grid_workspace: 0,
            clock_mhz: 1000,
            start_cycle: 0,
            most_blocks: u64::MAX,
        }
    }
}

impl Default for TestDevice {
    fn default() -> TestDevice {
        TestDevice {
            buffers: Vec::new(),
            printed: Mutex::default(),
            executed: AtomicU64::new(0),
            budget: 50_000_000,
            compiler: None,
        }
    }
}

impl TestDevice {
    /// Gives the address of a new buffer.
    pub fn buffer(&mut self, contents: &[u8]) -> u64 {
        self.add(contents, contents.len(), RegionKind::Global)
    }

    pub fn word_buffer(&mut self, words: &[u32]) -> u64 {
        self.buffer(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    fn add(&mut self, start: &[u8], bytes: usize, kind: RegionKind) -> u64 {
        let words: Vec<Line> = std::iter::repeat_with(Line::default).take(bytes.div_ceil(16)).collect();
        for (word, chunk) in words.iter().flat_map(|line| &line.0).zip(start.chunks(8)) {
            word.store(chunk.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), Ordering::Relaxed);
        }
        self.buffers.push(Buffer { words, bytes, kind, is_freed: AtomicBool::new(false) });
        self.buffers.len() as u64 * SPACING
    }

    /// The whole buffer that starts at `address`.
    pub fn bytes(&self, address: u64) -> Vec<u8> {
        let buffer = &self.buffers[(address / SPACING) as usize - 1];
        let words = buffer.words.iter().flat_map(|line| &line.0);
        words.flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes()).take(buffer.bytes).collect()
    }

    pub fn words(&self, address: u64) -> Vec<u32> {
        self.bytes(address).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.lock().expect("no test thread panicked")).into_owned()
    }

    /// Places the module's variables, and prepares its first kernel.
    pub fn load(&mut self, ptx: &str) -> Loaded {
        let (kernel, globals) = self.lower(ptx);
        self.prepare(kernel, globals)
    }

    pub fn prepare(&self, kernel: ir::Kernel, globals: Vec<u64>) -> Loaded {
        let compiled =
            self.compiler.clone().map(|compiler| Kernel::new(kernel.clone(), 0).with_compiler(Some(compiler)));
        Loaded { kernel: Kernel::new(kernel, 0), compiled, globals }
    }

    /// The same, up to the optimised IR.
    pub fn lower(&mut self, ptx: &str) -> (ir::Kernel, Vec<u64>) {
        let program = ir::Program::from_text(ptx).unwrap_or_else(|error| panic!("{error}\n{ptx}"));
        let first = self.buffers.len() + 1;
        let globals = program.globals().iter_enumerated().map(|(id, global)| {
            let start = program.initial_bytes(id, |id| (first + id.index()) as u64 * SPACING);
            let kind = if global.space == ir::Space::Constant { RegionKind::Constant } else { RegionKind::Global };
            self.add(&start, global.bytes as usize, kind)
        });
        let globals = globals.collect();
        let mut kernel = program.lower(&program.kernels()[0]);
        ir::passes::optimise(&mut kernel);
        (kernel, globals)
    }

    /// Runs a one-dimensional grid of a kernel whose parameters all have 64 bits.
    pub fn run(&self, loaded: &Loaded, blocks: u32, threads: u32, parameters: &[u64]) -> Result<u64, Failure> {
        self.run_with(loaded, parameters, None, |launch| (launch.grid[0], launch.block[0]) = (blocks, threads))
    }

    /// `adjust` starts from [`Loaded::launch`].
    pub fn run_with(
        &self,
        loaded: &Loaded,
        parameters: &[u64],
        observer: Option<&mut dyn Observer>,
        adjust: impl FnOnce(&mut Launch<'_>),
    ) -> Result<u64, Failure> {
        let parameters: Vec<u8> = parameters.iter().flat_map(|parameter| parameter.to_le_bytes()).collect();
        let mut launch = loaded.launch(&parameters);
        adjust(&mut launch);
        let Some(compiled) = loaded.compiled.as_ref().filter(|_| observer.is_none()) else {
            return loaded.kernel.run(&launch, self, observer);
        };
        let twin = self.duplicate();
        let outcome = loaded.kernel.run(&launch, self, None);
        let twins = compiled.run(&launch, &twin, None);
        let code = loaded.kernel.ir();
        // The outcome includes the device clock, which counts instructions. With several CPU threads, polls vary.
        if launch.cpu_threads == 1 {
            assert_eq!(twins, outcome, "machine code ends otherwise:\n{code}");
        } else {
            assert_eq!(twins.as_ref().err().map(discriminant), outcome.as_ref().err().map(discriminant), "{code}");
        }
        // How far a launch gets before it is stopped depends on the length of a turn.
        if outcome.is_ok() || launch.cpu_threads == 1 && !matches!(outcome, Err(Failure::Stopped(_))) {
            assert!(twin.contents() == self.contents(), "machine code leaves other bytes:\n{code}");
        }
        outcome
    }

    fn contents(&self) -> (Vec<Vec<u8>>, String) {
        ((1..=self.buffers.len() as u64).map(|number| self.bytes(number * SPACING)).collect(), self.printed())
    }

    fn duplicate(&self) -> TestDevice {
        let mut twin = TestDevice { budget: self.budget, ..TestDevice::default() };
        let (contents, printed) = self.contents();
        for (buffer, bytes) in self.buffers.iter().zip(contents) {
            twin.add(&bytes, buffer.bytes, buffer.kind);
        }
        twin.print(printed.as_bytes());
        twin.executed = self.executed.load(Ordering::Relaxed).into();
        twin
    }
}

impl DeviceServices for TestDevice {
    fn region(&self, address: u64) -> Option<Region> {
        let buffer = self.buffers.get(((address / SPACING) as usize).checked_sub(1)?)?;
        let start = address / SPACING * SPACING;
        let data = buffer.words.as_ptr().cast_mut().cast();
        // SAFETY: the words are atomics, so they may be written, and they last as long as the device.
        let region = unsafe { Region::new(start, buffer.bytes as u64, data, buffer.kind) };
        (address - start < buffer.bytes as u64 && !buffer.is_freed.load(Ordering::Relaxed)).then_some(region)
    }

    fn print(&self, text: &[u8]) {
        self.printed.lock().expect("no test thread panicked").extend(text);
    }

    /// There is no heap, but `free` takes any buffer.
    fn allocate(&self, _: u64, _: Thread, _: &Trail) -> u64 {
        0
    }

    fn free(&self, pointer: u64, _: Thread, _: &Trail) -> bool {
        self.region(pointer).is_some()
            && !self.buffers[(pointer / SPACING) as usize - 1].is_freed.swap(true, Ordering::Relaxed)
    }

    fn proceed(&self, instructions: u64) -> bool {
        self.executed.fetch_add(instructions, Ordering::Relaxed) + instructions < self.budget
    }
}
