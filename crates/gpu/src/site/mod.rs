//! Where the host program stood when it made a call: a stack that is cheap to take, and resolved only if asked.

mod authorship;
mod device;
mod files;
mod foreign;
mod garbled;
mod python;
mod symbols;

use std::ffi::{CStr, c_int, c_void};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use report::Location;
use report::text::file_name;
use smallvec::SmallVec;

pub use device::device_location;
pub(crate) use python::Script;
pub(crate) use symbols::{HostSymbols, object_holding};

/// Enough to get through our own frames and a Thrust algorithm's.
const MAX_FRAMES: usize = 64;

pub(crate) type StackAddresses = SmallVec<[usize; 24]>;

/// Where a call was made, if that is known. Two sites are equal when their whole stacks are.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct HostSite(Option<Arc<SiteSource>>);

enum SiteSource {
    /// An address inside each frame's current instruction, innermost first.
    Stack(StackAddresses, Option<Box<Script>>, Arc<HostSymbols>),
    Known(Location),
}

impl HostSite {
    pub(crate) fn capture(symbols: &Arc<HostSymbols>) -> HostSite {
        HostSite::capture_under(None, symbols)
    }

    /// The line of Python alone, which costs a small part of a stack. No lock may be held.
    pub(crate) fn capture_only_python(symbols: &Arc<HostSymbols>) -> HostSite {
        let origin =
            |script| Arc::new(SiteSource::Stack(StackAddresses::new(), Some(Box::new(script)), symbols.clone()));
        HostSite(Script::current().map(origin))
    }

    /// The stack, and the line of Python if that is what runs here.
    pub(crate) fn capture_under(script: Option<Script>, symbols: &Arc<HostSymbols>) -> HostSite {
        HostSite(Some(Arc::new(SiteSource::Stack(current_stack(), script.map(Box::new), symbols.clone()))))
    }

    /// A stack that [`current_stack`] took earlier.
    pub(crate) fn of_stack(frames: &StackAddresses, symbols: &Arc<HostSymbols>) -> HostSite {
        HostSite(Some(Arc::new(SiteSource::Stack(frames.clone(), None, symbols.clone()))))
    }

    /// A site that needs no stack, such as a line of a kernel.
    pub fn at(location: Location) -> HostSite {
        HostSite(Some(Arc::new(SiteSource::Known(location))))
    }

    /// The innermost line that belongs to the user, not to a toolkit or system header or a generated stub.
    /// The first answer reads the program's debug information; there is none without it.
    pub fn location(&self) -> Option<Location> {
        match self.0.as_deref()? {
            SiteSource::Stack(frames, script, symbols) => {
                symbols.user_line(frames).or_else(|| script.as_ref()?.line.clone())
            }
            SiteSource::Known(location) => Some(location.clone()),
        }
    }

    /// The user's line of Python, if [`HostSite::location`] is in native code that it called.
    pub fn python_caller(&self) -> Option<Location> {
        let Some(SiteSource::Stack(frames, Some(script), symbols)) = self.0.as_deref() else { return None };
        symbols.user_line(frames).and(script.line.clone())
    }

    /// Whether the call came from a thread that a Python interpreter knows.
    pub fn is_under_python(&self) -> bool {
        matches!(self.0.as_deref(), Some(SiteSource::Stack(_, Some(_), _)))
    }

    /// Whether an installed Python package made the call, rather than the user's own code.
    pub fn is_in_package(&self) -> bool {
        let Some(SiteSource::Stack(frames, script, symbols)) = self.0.as_deref() else { return false };
        let is_through_package = script.as_ref().is_some_and(|script| script.is_through_package);
        is_from_pytorch(frames) || is_through_package && symbols.user_line(frames).is_none()
    }

    /// Whether the call came from a static destructor or an exit handler.
    pub(crate) fn is_during_exit(&self) -> bool {
        self.is_inside(&[c"exit"])
    }

    /// Whether an exported function with one of these names is on the stack.
    pub(crate) fn is_inside(&self, names: &[&CStr]) -> bool {
        let is_named = |&address: &usize| LoadedAt::at(address).symbol.is_some_and(|name| names.contains(&name));
        self.0.as_deref().is_some_and(|origin| origin.identity().0.iter().any(is_named))
    }

    /// The location, with a label for a finding.
    pub fn labelled(&self, label: impl Into<String>) -> Option<Location> {
        self.location().map(|location| location.labelled(label))
    }
}

/// Takes sites where there is no platform, as beside a real GPU.
#[derive(Default)]
pub struct SiteTaker(Arc<HostSymbols>);

impl SiteTaker {
    /// Without Python's line, and so without its lock: an allocator may be holding one that Python's threads wait for.
    pub fn native(&self) -> HostSite {
        HostSite::capture(&self.0)
    }

    /// No lock may be held.
    pub fn current(&self) -> HostSite {
        HostSite::capture_under(Script::current(), &self.0)
    }
}

/// What the dynamic loader knows of an address. The names last for as long as their file stays loaded.
pub struct LoadedAt {
    pub file: Option<&'static CStr>,
    pub symbol: Option<&'static CStr>,
}

impl LoadedAt {
    pub fn at(address: usize) -> LoadedAt {
        // SAFETY: all zeros is a valid answer to be filled in, and each name in it is null or a C string.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(std::ptr::without_provenance(address), &mut found);
            let [file, symbol] =
                [found.dli_fname, found.dli_sname].map(|name| (!name.is_null()).then(|| CStr::from_ptr(name)));
            LoadedAt { file, symbol }
        }
    }

    pub fn is_pytorch(&self) -> bool {
        let is_named = |path: &str| ["libtorch", "libc10"].iter().any(|name| file_name(path).starts_with(name));
        self.file.is_some_and(|path| is_named(&path.to_string_lossy()))
    }
}

/// Whether PyTorch's machine code called ours, which it does with no frame of Python between it and the user's line.
fn is_from_pytorch(frames: &[usize]) -> bool {
    let mut objects = frames.iter().map(|&address| LoadedAt::at(address));
    let ours = objects.next().and_then(|object| object.file);
    objects.find(|object| object.file != ours).is_some_and(|caller| caller.is_pytorch())
}

impl SiteSource {
    fn identity(&self) -> (&[usize], Option<&Location>) {
        match self {
            SiteSource::Stack(frames, script, _) => (frames, script.as_ref().and_then(|script| script.line.as_ref())),
            SiteSource::Known(location) => (&[], Some(location)),
        }
    }
}

impl PartialEq for SiteSource {
    fn eq(&self, other: &SiteSource) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for SiteSource {}

impl Hash for SiteSource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for HostSite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Site").field(&self.location()).finish()
    }
}

pub(crate) fn current_stack() -> StackAddresses {
    let mut frames = StackAddresses::new();
    // SAFETY: `collect` is the only user of the pointer, and `frames` outlives the walk.
    unsafe { _Unwind_Backtrace(collect, (&raw mut frames).cast()) };
    frames
}

// The unwinder that Rust's standard library links anyway. It also walks out of a signal handler.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, interrupted: *mut c_int) -> usize;
}

extern "C" fn collect(context: *mut c_void, data: *mut c_void) -> c_int {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    let mut interrupted = 0;
    // SAFETY: the unwinder passes its live context.
    let address = unsafe { _Unwind_GetIPInfo(context, &mut interrupted) };
    // SAFETY: `data` is the list that `current_stack` gave it.
    let frames = unsafe { &mut *data.cast::<StackAddresses>() };
    if address == 0 {
        return STOP;
    }
    // A return address lies just past its call, perhaps on the next line.
    frames.push(if interrupted == 0 { address - 1 } else { address });
    if frames.len() < MAX_FRAMES { GO_ON } else { STOP }
}
