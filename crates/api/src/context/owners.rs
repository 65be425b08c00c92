//! Which memory, streams and events belong to a context from `cuCtxCreate`. All others are a primary context's.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu::sync::lock;
use gpu::{Call, Code, DeviceId, EventId, Result, StreamId};

use super::Context;
use crate::abi::Address;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContextObject {
    Memory(Address),
    Stream(StreamId),
    Event(EventId),
}

static OWNERS: Mutex<BTreeMap<ContextObject, Context>> = Mutex::new(BTreeMap::new());

/// Gives a new object to the current context.
pub fn adopt(object: ContextObject) {
    if let Some(context) = Context::current_if_created() {
        lock(&OWNERS).insert(object, context);
    }
}

pub fn forget(object: ContextObject) {
    lock(&OWNERS).remove(&object);
}

fn created_owner(object: ContextObject) -> Option<Context> {
    match object {
        ContextObject::Stream(StreamId::DEFAULT | StreamId::LEGACY | StreamId::PER_THREAD) => {
            Context::current_if_created()
        }
        _ => lock(&OWNERS).get(&object).copied(),
    }
}

pub fn owner(object: ContextObject, device: DeviceId) -> Context {
    created_owner(object).unwrap_or(Context::primary(device))
}

pub fn require_same_context(event: EventId, stream: StreamId) -> Result<()> {
    if created_owner(ContextObject::Event(event)) == created_owner(ContextObject::Stream(stream)) {
        return Ok(());
    }
    Err(Code::InvalidResourceHandle
        .because("the event and the stream belong to different contexts")
        .help("create the event while the stream's context is current"))
}

/// Destroys all that a context owns.
pub fn dissolve(call: &Call, context: Context) {
    let owned: Vec<_> =
        lock(&OWNERS).iter().filter(|(_, owner)| **owner == context).map(|(object, _)| *object).collect();
    for object in owned {
        forget(object);
        // A reset of the device may have taken it already.
        let _gone = match object {
            ContextObject::Memory(address) => call.free(address, |_| true),
            ContextObject::Stream(stream) => call.destroy_stream(stream),
            ContextObject::Event(event) => call.destroy_event(event),
        };
    }
}
