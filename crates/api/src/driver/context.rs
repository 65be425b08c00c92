//! The calls that make, choose and destroy contexts. Those of a device share its errors, and it is reset when the last
//! one goes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use gpu::sync::lock;
use gpu::{Call, Code, Error, Result, StreamId};

use crate::abi::{Address, In, Out, known_flags, ordinal};
use crate::context::owners::{self, ContextObject};
use crate::context::{CREATED, Context, INITIALISED, RESET, RETAINED, RUNTIME_IN_USE, in_primary, is_reset};
use crate::entry::calls;
use crate::runtime::device::{MAP_HOST, set_flags};

const API_VERSION: u32 = 3020;

/// How many users a context has beside its creator.
static ATTACHED: Mutex<BTreeMap<Context, u64>> = Mutex::new(BTreeMap::new());

fn create(call: &Call, out: Out<Context>, flags: u32, device: i32) -> Result<()> {
    let context = Context::fresh();
    let call = call.on(ordinal(device))?.in_context(context.0);
    call.open_context();
    set_flags(&call, flags).and_then(|()| out.set(context)).inspect_err(|_| call.close_context())?;
    lock(&CREATED).insert(context, call.device());
    context.push(&call)
}

fn destroy(call: &Call, context: Context) -> Result<()> {
    gpu::require(context.0 != 0, "the context is null")?;
    let foreign = || Code::DeviceUninitialized.because("the context is not one from `cuCtxCreate`");
    let device = lock(&CREATED).remove(&context).ok_or_else(foreign)?;
    lock(&ATTACHED).remove(&context);
    if context.is_pushed_last() {
        Context::pop();
    }
    let call = call.on(device)?.in_context(context.0);
    let_go(&call);
    call.close_context();
    owners::dissolve(&call, context);
    Ok(())
}

/// A context has gone. A fault that the program has not heard of by now is in the report all the same.
fn let_go(call: &Call) {
    let device = call.device();
    let is_held = RUNTIME_IN_USE.load(Relaxed)
        || lock(&RETAINED).get(&device).is_some_and(|count| *count > 0)
        || lock(&CREATED).values().any(|on| *on == device);
    let _sticky = if is_held { call.synchronize() } else { call.reset() };
}

calls! {
    fn cuInit(_, flags: u32) {
        known_flags(flags, 0).map(|()| INITIALISED.store(true, Relaxed))
    }

    fn cuCtxCreate | cuCtxCreate_v2 (call, out: Out<Context>, flags: u32, device: i32) {
        create(call, out, flags, device)
    }

    fn cuCtxCreate_v3(call, out: Out<Context>, _affinities: Address, count: i32, flags: u32, device: i32) {
        if count > 0 { Err(Error::unsupported("a context with affinity")) } else { create(call, out, flags, device) }
    }

    fn cuCtxCreate_v4(call, out: Out<Context>, parameters: In<[Address; 3]>, flags: u32, device: i32) {
        match parameters.get().unwrap_or_default() {
            [0, _, 0] => create(call, out, flags, device),
            _ => Err(Error::unsupported("a context with affinity, or shared with graphics,")),
        }
    }

    #[kind(Release)]
    fn cuCtxDestroy | cuCtxDestroy_v2 (call, context: Context) {
        destroy(call, context)
    }

    fn cuCtxAttach(_, out: Out<Context>, flags: u32) {
        let context = known_flags(flags, 0).and_then(|()| Context::current())?;
        out.set(context).map(|()| *lock(&ATTACHED).entry(context).or_default() += 1)
    }

    fn cuCtxDetach(call, context: Context) {
        let detached = lock(&ATTACHED).get_mut(&context).filter(|count| **count > 0).map(|count| *count -= 1);
        detached.map_or_else(|| destroy(call, context), Ok)
    }

    fn cuDevicePrimaryCtxRetain(call, out: Out<Context>, device: i32) {
        let device = call.on(ordinal(device))?.device();
        lock(&RESET).remove(&device);
        out.set(Context::primary(device)).map(|()| *lock(&RETAINED).entry(device).or_default() += 1)
    }

    fn cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2 (call, device: i32) {
        let call = call.on(ordinal(device))?;
        let released = lock(&RETAINED).get_mut(&call.device()).filter(|count| **count > 0).map(|count| *count -= 1);
        released.map(|()| let_go(&call)).ok_or_else(|| Code::DeviceUninitialized.because("the context is not retained"))
    }

    fn cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2 (call, device: i32) {
        call.on(ordinal(device))?.reset()
    }

    fn cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2 (call, device: i32, flags: u32) {
        set_flags(&in_primary(call, device)?, flags)
    }

    fn cuDevicePrimaryCtxGetState(call, device: i32, flags: Out<u32>, active: Out<i32>) {
        let call = in_primary(call, device)?;
        let is_retained = lock(&RETAINED).get(&call.device()).is_some_and(|count| *count > 0);
        flags.set(call.options(|options| options.flags))?;
        active.set(((is_retained || RUNTIME_IN_USE.load(Relaxed)) && !is_reset(call.device())).into())
    }

    fn cuCtxPushCurrent | cuCtxPushCurrent_v2 (call, context: Context) {
        gpu::require(context.0 != 0, "the context is null").and_then(|()| context.push(call))
    }

    fn cuCtxPopCurrent | cuCtxPopCurrent_v2 (_, out: Out<Context>) {
        Context::pop().map(|popped| out.offer(popped)).ok_or_else(|| Code::DeviceUninitialized.into())
    }

    fn cuCtxSetCurrent(call, context: Context) {
        if context.0 != 0 {
            context.enter(call)?;
        }
        Context::pop();
        if context.0 == 0 { Ok(()) } else { context.push(call) }
    }

    fn cuCtxGetCurrent(_, out: Out<Context>) {
        out.set(Context::top().unwrap_or_default())
    }

    // Libraries ask this to learn whether there is a context.
    fn cuCtxGetDevice(call, out: Out<i32>) {
        out.set(Context::default().enter(call).map_err(crate::entry::unreported)?.device() as i32)
    }

    fn cuCtxGetDevice_v2(call, out: Out<i32>, context: Context) {
        out.set(context.enter(call).map_err(crate::entry::unreported)?.device() as i32)
    }

    fn cuCtxGetId(call, context: Context, out: Out<u64>) {
        context.enter(call)?;
        out.set(if context.0 == 0 { Context::current()?.0 } else { context.0 })
    }

    fn cuCtxGetApiVersion(call, context: Context, out: Out<u32>) {
        context.enter(call).and_then(|_| out.set(API_VERSION))
    }

    fn cuCtxGetFlags(call, out: Out<u32>) {
        let context = Context::current()?;
        let implied = if context.is_created() { 0 } else { MAP_HOST };
        out.set(context.enter(call)?.options(|options| options.flags) | implied)
    }

    fn cuCtxGetLimit(call, out: Out<u64>, which: u32) {
        out.set(Context::default().enter(call)?.limit(which)?)
    }

    fn cuCtxSynchronize(call) {
        Context::default().enter(call)?.synchronize()
    }

    fn cuCtxSynchronize_v2(call, context: Context) {
        context.enter(call)?.synchronize()
    }

    fn cuCtxEnablePeerAccess(call, peer: Context, flags: u32) {
        known_flags(flags, 0)?;
        call.set_peer_access(peer.enter(call)?.device(), true)
    }

    fn cuCtxDisablePeerAccess(call, peer: Context) {
        call.set_peer_access(peer.enter(call)?.device(), false)
    }

    fn cuStreamGetCtx | cuStreamGetCtx_ptsz (call, stream: StreamId, out: Out<Context>) {
        out.set(owners::owner(ContextObject::Stream(stream), call.stream(stream)?.device))
    }

    fn cuStreamGetCtx_v2 | cuStreamGetCtx_v2_ptsz (call, stream: StreamId, out: Out<Context>, green: Out<Address>) {
        green.offer(0);
        call.stream(stream).map(|info| out.offer(owners::owner(ContextObject::Stream(stream), info.device)))
    }
}
