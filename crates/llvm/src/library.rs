//! LLVM, found and loaded at run time: linking it would break `cargo install`.

use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;
use std::{env, fs};

use libloading::Library;

use crate::Error;

/// Names the library to use, or with `none` forbids all.
const SETTING: &str = "WARPGLASS_LLVM";
/// The first with opaque pointers by default.
const OLDEST_VERSION: u32 = 15;
const NEWEST_SOUGHT_VERSION: u32 = 30;

/// The generated code is nearly in its final form, and each further pass would be paid for on every cold start.
const PASSES: &CStr = c"function(mem2reg,early-cse,adce,sink)";

/// Parts of the back end that take a quarter of its time on large kernels, and make them no faster. An LLVM that does
/// not know one of them goes on without.
const OPTIONS: [&CStr; 4] =
    [c"-enable-tail-merge=0", c"-post-RA-scheduler=0", c"-disable-lsr", c"-disable-early-taildup"];

type LlvmHandle = *mut c_void;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "the names are LLVM's")]
        struct Functions {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            /// # Safety
            /// `library` must be an LLVM, and stay open.
            unsafe fn of(library: &Library) -> Option<Functions> {
                // SAFETY: these are the signatures of LLVM's stable C interface.
                unsafe { Some(Functions { $($name: *library.get(stringify!($name).as_bytes()).ok()?,)* }) }
            }
        }
    };
}

functions! {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMParseCommandLineOptions(c_int, *const *const c_char, *const c_char);
    LLVMGetHostCPUName() -> *mut c_char;
    LLVMGetHostCPUFeatures() -> *mut c_char;
    LLVMGetTargetFromTriple(*const c_char, *mut LlvmHandle, *mut *mut c_char) -> c_int;
    LLVMCreateTargetMachine(LlvmHandle, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> LlvmHandle;
    LLVMContextCreate() -> LlvmHandle;
    LLVMContextDispose(LlvmHandle);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> LlvmHandle;
    LLVMParseIRInContext(LlvmHandle, LlvmHandle, *mut LlvmHandle, *mut *mut c_char) -> c_int;
    LLVMVerifyModule(LlvmHandle, c_int, *mut *mut c_char) -> c_int;
    LLVMCreatePassBuilderOptions() -> LlvmHandle;
    LLVMRunPasses(LlvmHandle, *const c_char, LlvmHandle, LlvmHandle) -> LlvmHandle;
    LLVMGetErrorMessage(LlvmHandle) -> *mut c_char;
    LLVMTargetMachineEmitToMemoryBuffer(LlvmHandle, LlvmHandle, c_int, *mut *mut c_char, *mut LlvmHandle) -> c_int;
    LLVMGetBufferStart(LlvmHandle) -> *const u8;
    LLVMGetBufferSize(LlvmHandle) -> usize;
    LLVMDisposeMemoryBuffer(LlvmHandle);
}

/// A loaded LLVM, set up for this CPU. It stays loaded until the process ends.
pub struct Llvm {
    path: PathBuf,
    functions: Functions,
    machine: LlvmHandle,
    options: LlvmHandle,
}

// SAFETY: LLVM's objects may move between threads; `compile` takes `&mut self`.
unsafe impl Send for Llvm {}

impl Llvm {
    /// The one that `WARPGLASS_LLVM` names, else the system's newest, else the one inside a Rust toolchain.
    pub fn find() -> Result<Llvm, Error> {
        crate::check_cpu()?;
        if let Some(setting) = env::var_os(SETTING).filter(|setting| !setting.is_empty()) {
            return Llvm::open(setting.as_ref()).ok_or(Error::BadSetting(setting.into()));
        }
        let versions = (OLDEST_VERSION..=NEWEST_SOUGHT_VERSION).rev();
        let system = versions
            .flat_map(|v| [format!("libLLVM-{v}.so.1"), format!("libLLVM.so.{v}.1"), format!("libLLVM-{v}.so")]);
        let candidates = system.map(PathBuf::from).chain(std::iter::once_with(in_rust_toolchain).flatten());
        candidates.into_iter().find_map(|path| Llvm::open(&path)).ok_or(Error::NoLlvm)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn open(path: &Path) -> Option<Llvm> {
        const TRIPLE: &CStr = c"x86_64-unknown-linux-gnu";
        const OPTIMISE: c_int = 2;
        const POSITION_INDEPENDENT: c_int = 2;
        // SAFETY: the library is LLVM if it has all these functions, and they are called as its header says.
        let mut llvm = unsafe {
            let f = Functions::of(&ManuallyDrop::new(Library::new(path).ok()?))?;
            [
                f.LLVMInitializeX86TargetInfo,
                f.LLVMInitializeX86Target,
                f.LLVMInitializeX86TargetMC,
                f.LLVMInitializeX86AsmPrinter,
                f.LLVMInitializeX86AsmParser,
            ]
            .into_iter()
            .for_each(|initialise| initialise());
            let arguments: Vec<_> = [c"warpglass"].into_iter().chain(OPTIONS).map(CStr::as_ptr).collect();
            (f.LLVMParseCommandLineOptions)(arguments.len() as c_int, arguments.as_ptr(), c"".as_ptr());
            let mut target = null_mut();
            if (f.LLVMGetTargetFromTriple)(TRIPLE.as_ptr(), &mut target, &mut null_mut()) != 0 {
                return None;
            }
            let cpu = (f.LLVMGetHostCPUName)();
            let features = (f.LLVMGetHostCPUFeatures)();
            let machine =
                (f.LLVMCreateTargetMachine)(target, TRIPLE.as_ptr(), cpu, features, OPTIMISE, POSITION_INDEPENDENT, 0);
            Llvm { path: path.into(), machine, options: (f.LLVMCreatePassBuilderOptions)(), functions: f }
        };
        // This is also the test of its version.
        llvm.compile("declare void @f(ptr)").is_ok().then_some(llvm)
    }

    /// From textual IR to an object file.
    pub fn compile(&mut self, text: &str) -> Result<Vec<u8>, Error> {
        const RETURN_STATUS: c_int = 2;
        const OBJECT_FILE: c_int = 1;
        let f = &self.functions;
        // SAFETY: the calls follow LLVM's header. Parsing consumes the buffer, and the context owns the module.
        unsafe {
            let context = (f.LLVMContextCreate)();
            let mut module = null_mut();
            let mut message = null_mut();
            let mut object = null_mut();
            let source = (f.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr(), text.len(), c"kernel".as_ptr());
            let is_done = (f.LLVMParseIRInContext)(context, source, &mut module, &mut message) == 0
                && (f.LLVMVerifyModule)(module, RETURN_STATUS, &mut message) == 0
                && {
                    let error = (f.LLVMRunPasses)(module, PASSES.as_ptr(), self.machine, self.options);
                    message = if error.is_null() { message } else { (f.LLVMGetErrorMessage)(error) };
                    error.is_null()
                }
                && (f.LLVMTargetMachineEmitToMemoryBuffer)(
                    self.machine,
                    module,
                    OBJECT_FILE,
                    &mut message,
                    &mut object,
                ) == 0;
            let outcome = if is_done {
                let bytes =
                    std::slice::from_raw_parts((f.LLVMGetBufferStart)(object), (f.LLVMGetBufferSize)(object)).to_vec();
                (f.LLVMDisposeMemoryBuffer)(object);
                Ok(bytes)
            } else {
                Err(Error::Refused(if message.is_null() {
                    String::new()
                } else {
                    CStr::from_ptr(message).to_string_lossy().into()
                }))
            };
            (f.LLVMContextDispose)(context);
            outcome
        }
    }
}

/// rustup's toolchains carry LLVM as a shared library, so whoever built Warpglass with one has it.
fn in_rust_toolchain() -> Vec<PathBuf> {
    let output = Command::new("rustc").args(["--print", "sysroot"]).env("RUSTUP_AUTO_INSTALL", "0").output();
    let root = output
        .map(|output| OsString::from(std::ffi::OsStr::from_bytes(output.stdout.trim_ascii())))
        .unwrap_or_default();
    let entries =
        Some(root).filter(|root| !root.is_empty()).and_then(|root| fs::read_dir(Path::new(&root).join("lib")).ok());
    let is_llvm = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libLLVM"));
    entries.into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_llvm).collect()
}
