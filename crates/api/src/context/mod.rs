//! Which contexts there are, and which context and device are current on each thread. The runtime and the driver share them.

pub mod owners;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use gpu::sync::lock;
use gpu::{Call, Code, DeviceId, Error, Result};
use smallvec::SmallVec;

use crate::abi::ordinal;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Context(pub u64);

/// Primary contexts count from here, by device, and created ones from twice this.
const FIRST_PRIMARY: u64 = 1 << 40;

/// The device of each created context, and how often each primary one is retained.
pub static CREATED: Mutex<BTreeMap<Context, DeviceId>> = Mutex::new(BTreeMap::new());
pub static RETAINED: Mutex<BTreeMap<DeviceId, u64>> = Mutex::new(BTreeMap::new());
static NEXT_CREATED: AtomicU64 = AtomicU64::new(2 * FIRST_PRIMARY);
pub static INITIALISED: AtomicBool = AtomicBool::new(false);
/// The runtime holds on to the primary contexts for good.
pub static RUNTIME_IN_USE: AtomicBool = AtomicBool::new(false);
/// The devices whose primary contexts `cudaDeviceReset` has destroyed, until the runtime or a retain needs them again.
pub static RESET: Mutex<BTreeSet<DeviceId>> = Mutex::new(BTreeSet::new());
static HAS_EVER_RESET: AtomicBool = AtomicBool::new(false);

/// The calls that make something in the current context or ask about it, and are given no stream to tell which.
const NEED_CONTEXT: &[&str] = &[
    "cuArray3DCreate",
    "cuArrayCreate",
    "cuCtxGetCacheConfig",
    "cuCtxGetStreamPriorityRange",
    "cuCtxSetCacheConfig",
    "cuCtxSetFlags",
    "cuCtxSetLimit",
    "cuEventCreate",
    "cuMemAlloc",
    "cuMemAllocHost",
    "cuMemAllocManaged",
    "cuMemAllocPitch",
    "cuMemGetInfo",
    "cuMemHostAlloc",
    "cuMemHostRegister",
    "cuMipmappedArrayCreate",
    "cuStreamCreate",
    "cuStreamCreateWithPriority",
    "cuSurfObjectCreate",
    "cuTexObjectCreate",
];

thread_local! {
    pub static DEVICE: Cell<DeviceId> = const { Cell::new(0) };
    static STACK: ManuallyDrop<RefCell<SmallVec<[Context; 4]>>> = ManuallyDrop::default();
    /// The runtime has made the primary context current, beneath the stack.
    static BOUND_BY_RUNTIME: Cell<bool> = const { Cell::new(false) };
}

/// The runtime works in the current context, and binds the primary one if there is none.
pub fn note_runtime_call() {
    if Context::current_if_created().is_some() {
        return;
    }
    if STACK.with(|stack| !stack.borrow().is_empty()) || !BOUND_BY_RUNTIME.replace(true) {
        INITIALISED.store(true, Relaxed);
        RUNTIME_IN_USE.store(true, Relaxed);
    }
    if HAS_EVER_RESET.load(Relaxed) {
        lock(&RESET).remove(&DEVICE.get());
    }
}

/// Puts the device's primary context in the place of the current one.
pub fn bind_primary(device: DeviceId) {
    DEVICE.set(device);
    STACK.with(|stack| stack.borrow_mut().last_mut().map(|top| *top = Context::primary(device)));
    note_runtime_call();
}

/// The call in a device's primary context, whichever is current.
pub fn in_primary<'a>(call: &Call<'a>, device: i32) -> Result<Call<'a>> {
    call.on(ordinal(device)).map(|call| call.in_context(0))
}

pub fn note_reset(device: DeviceId) {
    HAS_EVER_RESET.store(true, Relaxed);
    lock(&RESET).insert(device);
}

pub fn is_reset(device: DeviceId) -> bool {
    HAS_EVER_RESET.load(Relaxed) && lock(&RESET).contains(&device)
}

pub fn is_missing() -> bool {
    Context::top().is_none()
}

/// Fails unless the driver's function with this name can be called yet.
pub fn ensure_ready(call: &str) -> Result<()> {
    let needs_nothing = matches!(call, "cuInit" | "cuDriverGetVersion" | "cuGetProcAddress");
    if !needs_nothing && !INITIALISED.load(Relaxed) {
        return Err(Code::InitializationError.because("the driver is not initialised").help("call `cuInit(0)` first"));
    }
    if NEED_CONTEXT.contains(&call) { Context::current().map(drop) } else { Ok(()) }
}

impl Context {
    pub fn primary(device: DeviceId) -> Context {
        Context(FIRST_PRIMARY + device as u64)
    }

    /// A number that no context has had.
    pub fn fresh() -> Context {
        Context(NEXT_CREATED.fetch_add(1, Relaxed))
    }

    pub fn is_pushed_last(self) -> bool {
        STACK.with(|stack| stack.borrow().last() == Some(&self))
    }

    pub fn top() -> Option<Context> {
        let top = STACK.with(|stack| stack.borrow().last().copied());
        top.or_else(|| BOUND_BY_RUNTIME.get().then(|| Context::primary(DEVICE.get())))
    }

    pub fn is_created(self) -> bool {
        self.0 >= 2 * FIRST_PRIMARY
    }

    pub fn current() -> Result<Context> {
        let context = Context::top().ok_or_else(Error::no_context)?;
        let is_alive = context.device().is_some_and(|device| context.is_created() || !is_reset(device));
        if is_alive { Ok(context) } else { Err(Code::ContextIsDestroyed.into()) }
    }

    pub fn current_if_created() -> Option<Context> {
        Context::top().filter(|context| context.is_created())
    }

    /// The one that the program most likely means when it asks whose something on `device` is.
    pub fn owning(device: DeviceId) -> Context {
        let created = || lock(&CREATED).iter().find(|(_, on)| **on == device).map(|(context, _)| *context);
        Context::top().filter(|top| top.device() == Some(device)).or_else(created).unwrap_or(Context::primary(device))
    }

    fn device(self) -> Option<DeviceId> {
        match self.0.checked_sub(FIRST_PRIMARY)? {
            device if device < FIRST_PRIMARY => Some(device as DeviceId),
            _ => lock(&CREATED).get(&self).copied(),
        }
    }

    /// The call on this context's device. Null means the current context.
    pub fn enter<'a>(self, call: &Call<'a>) -> Result<Call<'a>> {
        let context = if self.0 == 0 { Context::current()? } else { self };
        let entered = context.device().and_then(|device| call.on(device).ok());
        let entered = entered.map(|call| call.in_context(context.0));
        entered.ok_or_else(|| Code::DeviceUninitialized.because("the context was never created, or has been destroyed"))
    }

    pub fn push(self, call: &Call) -> Result<()> {
        DEVICE.set(self.enter(call)?.device());
        STACK.with(|stack| stack.borrow_mut().push(self));
        Ok(())
    }

    pub fn pop() -> Option<Context> {
        let popped = Context::top();
        let (had_one, beneath) = STACK.with(|stack| {
            let mut stack = stack.borrow_mut();
            (stack.pop().is_some(), stack.last().copied())
        });
        BOUND_BY_RUNTIME.set(BOUND_BY_RUNTIME.get() && had_one);
        DEVICE.set(beneath.and_then(Context::device).unwrap_or(DEVICE.get()));
        popped
    }
}
