//! Subscribes to the driver's calls through CUPTI.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::ptr::{null, null_mut};

use card::{DriverStatus, functions};
use libloading::os::unix::Library;
use report::Settings;

use crate::calls::{DriverCall, DriverFunction};
use crate::watcher::DriverWatcher;

const DRIVER_DOMAIN: u32 = 1;
/// More than the driver has functions.
const MOST_CALLBACKS: u32 = 4096;
const ENTERING: u32 = 0;

type CuptiCallback = unsafe extern "C" fn(*mut c_void, u32, u32, *const CallbackData);

functions!(Cupti {
    cuptiSubscribe(*mut *mut c_void, CuptiCallback, *mut c_void);
    cuptiEnableCallback(u32, *mut c_void, u32, u32);
    cuptiGetCallbackName(u32, u32, *mut *const c_char);
    cuptiGetResultString(DriverStatus, *mut *const c_char);
});

/// The first fields of `CUpti_CallbackData`.
#[repr(C)]
pub struct CallbackData {
    site: u32,
    _function_name: *const c_char,
    arguments: *mut c_void,
    status: *const DriverStatus,
    symbol: *const c_char,
    context: usize,
    _context_id: u32,
    note: *mut u64,
}

struct Subscriber {
    watcher: &'static DriverWatcher,
    /// By CUPTI's number for each.
    functions: Vec<Option<DriverFunction>>,
}

pub fn subscribe(watcher: &'static DriverWatcher, settings: &Settings) -> Result<(), String> {
    let cupti = load(settings)?;
    // SAFETY: the calls follow CUPTI's header, its names are C strings, and the subscriber is never freed.
    unsafe {
        let function = |number| {
            let mut name = null();
            (cupti.cuptiGetCallbackName)(DRIVER_DOMAIN, number, &mut name).ok()?;
            DriverFunction::named(CStr::from_ptr(name.as_ref()?).to_str().ok()?)
        };
        let subscriber =
            Box::leak(Box::new(Subscriber { watcher, functions: (0..MOST_CALLBACKS).map(function).collect() }));
        let check = |status: DriverStatus| {
            let mut text = c"an unknown error".as_ptr();
            (cupti.cuptiGetResultString)(status, &mut text);
            status.ok().ok_or_else(|| format!("CUPTI answers {}", CStr::from_ptr(text).to_string_lossy()))
        };
        let mut handle = null_mut();
        check((cupti.cuptiSubscribe)(&mut handle, hear, std::ptr::from_mut(subscriber).cast()))?;
        let mut wanted = (0..).zip(&subscriber.functions).filter(|(_, function)| function.is_some());
        wanted.try_for_each(|(number, _)| check((cupti.cuptiEnableCallback)(1, handle, DRIVER_DOMAIN, number)))
    }
}

/// A process can use only one copy, so the program's own comes first. PyTorch has one.
fn load(settings: &Settings) -> Result<Cupti, String> {
    let path = settings.capture.as_ref().and_then(|capture| capture.cupti.as_deref()).ok_or("there is no CUPTI")?;
    let loaded = ["libcupti.so.13", "libcupti.so.12"].map(|name| (Path::new(name), libc::RTLD_NOLOAD));
    // SAFETY: the signatures are those of CUPTI's header. The library is never closed.
    unsafe {
        let open = |(name, flags)| Library::open(Some(name), libc::RTLD_NOW | flags).ok().map(ManuallyDrop::new);
        let library = loaded.into_iter().chain([(path, 0)]).find_map(open);
        let library = library.ok_or_else(|| format!("{} cannot be loaded", path.display()))?;
        Cupti::of(&library).map_err(|missing| format!("CUPTI has no `{missing}`"))
    }
}

unsafe extern "C" fn hear(subscriber: *mut c_void, domain: u32, number: u32, data: *const CallbackData) {
    thread_local! {
        static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    }
    // Our own calls are none of the program's.
    if domain != DRIVER_DOMAIN || IS_INSIDE.replace(true) {
        return;
    }
    // SAFETY: the subscriber is ours.
    let Subscriber { watcher, functions } = unsafe { &*subscriber.cast::<Subscriber>() };
    // SAFETY: in the driver's domain the data has this type.
    let data = unsafe { &*data };
    let tell = || {
        let Some(function) = functions.get(number as usize).copied().flatten() else { return };
        // SAFETY: CUPTI lends the arguments of the function with that number, and at its exit the status.
        unsafe {
            let call = DriverCall::new(function, data.arguments, data.symbol, data.context, &mut *data.note);
            if data.site == ENTERING { watcher.entering(call) } else { watcher.leaving(call, *data.status) }
        }
    };
    if panic::catch_unwind(AssertUnwindSafe(tell)).is_err() {
        watcher.report_panic();
    }
    IS_INSIDE.set(false);
}
