//! Streams, and host functions that run in them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu::sync::lock;
use gpu::{Call, Callback, Error, EventId, Result, StreamId, Work, require};

use crate::abi::{Address, In, Out, known_flags};
use crate::entry::{as_callback, calls};

const NON_BLOCKING: u32 = 1;
const PRIORITY_ATTRIBUTE: u32 = 8;

pub type HostFunction = Option<extern "C" fn(Address)>;
pub type StatusFunction = Option<extern "C" fn(StreamId, i32, Address)>;

/// `cudaLaunchAttributeValue`
pub type AttributeValue = [u32; 16];

/// Cache and scheduling hints, which change no result. They are kept to be read back.
static ATTRIBUTES: Mutex<BTreeMap<StreamId, BTreeMap<u32, AttributeValue>>> = Mutex::new(BTreeMap::new());

pub fn create(call: &Call, out: &Out<StreamId>, flags: u32, priority: i32) -> Result<()> {
    known_flags(flags, NON_BLOCKING.into())?;
    out.set_with(|| call.create_stream(flags == NON_BLOCKING, priority))
}

pub fn destroy(call: &Call, stream: StreamId) -> Result<()> {
    lock(&ATTRIBUTES).remove(&stream);
    call.destroy_stream(stream)
}

pub fn wait_event(call: &Call, stream: StreamId, event: EventId, flags: u32) -> Result<()> {
    known_flags(flags, 1)?;
    call.wait_event(stream, event, flags == 1)
}

/// Such a function is not called once the device has failed.
pub fn host_function(function: HostFunction, data: Address) -> Result<Work> {
    let function = function.ok_or_else(|| Error::invalid("the function is null"))?;
    Ok(Work::Callback(Callback::new([function as usize, data as usize], move |fault| {
        if fault.is_none() {
            as_callback(|| function(data));
        }
    })))
}

pub fn add_callback(call: &Call, stream: StreamId, function: StatusFunction, data: Address, flags: u32) -> Result<()> {
    known_flags(flags, 0)?;
    let function = function.ok_or_else(|| Error::invalid("the function is null"))?;
    if call.capture_of(stream)?.is_some() {
        return Err(gpu::Code::StreamCaptureUnsupported
            .because("such a callback cannot be captured")
            .help("use `cudaLaunchHostFunc`"));
    }
    let run =
        move |fault: Option<gpu::Code>| as_callback(|| function(stream, fault.map_or(0, |code| code as i32), data));
    call.enqueue(stream, Work::Callback(Callback::new([function as usize, data as usize], run)))
}

fn check_attribute(attribute: u32) -> Result<()> {
    require(matches!(attribute, 1 | 3 | PRIORITY_ATTRIBUTE | 9 | 10), "streams have no such attribute")
}

calls! {
    fn cudaStreamCreate(call, out: Out<StreamId>) {
        create(call, &out, 0, 0)
    }

    fn cudaStreamCreateWithFlags(call, out: Out<StreamId>, flags: u32) {
        create(call, &out, flags, 0)
    }

    fn cudaStreamCreateWithPriority(call, out: Out<StreamId>, flags: u32, priority: i32) {
        create(call, &out, flags, priority)
    }

    fn cudaStreamDestroy(call, stream: StreamId) {
        destroy(call, stream)
    }

    fn cudaStreamSynchronize | cudaStreamSynchronize_ptsz (call, stream: StreamId) {
        call.synchronize_stream(stream)
    }

    fn cudaStreamQuery | cudaStreamQuery_ptsz (call, stream: StreamId) {
        call.query_stream(stream)
    }

    fn cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz (call, stream: StreamId, event: EventId, flags: u32) {
        wait_event(call, stream, event, flags)
    }

    fn cudaStreamGetFlags | cudaStreamGetFlags_ptsz (call, stream: StreamId, out: Out<u32>) {
        out.set(call.stream(stream)?.non_blocking.into())
    }

    fn cudaStreamGetPriority | cudaStreamGetPriority_ptsz (call, stream: StreamId, out: Out<i32>) {
        out.set(call.stream(stream)?.priority)
    }

    fn cudaStreamGetId | cudaStreamGetId_ptsz (call, stream: StreamId, out: Out<u64>) {
        out.set(call.stream(stream)?.id.0)
    }

    fn cudaStreamGetDevice | cudaStreamGetDevice_ptsz (call, stream: StreamId, out: Out<i32>) {
        out.set(call.stream(stream)?.device as i32)
    }

    fn cudaStreamSetAttribute | cudaStreamSetAttribute_ptsz (
        call, stream: StreamId, attribute: u32, value: In<AttributeValue>,
    ) {
        check_attribute(attribute)?;
        let (stream, value) = (call.stream(stream)?.id, value.get()?);
        lock(&ATTRIBUTES).entry(stream).or_default().insert(attribute, value);
        Ok(())
    }

    fn cudaStreamGetAttribute | cudaStreamGetAttribute_ptsz (
        call, stream: StreamId, attribute: u32, out: Out<AttributeValue>,
    ) {
        check_attribute(attribute)?;
        let (stream, mut unset) = (call.stream(stream)?, AttributeValue::default());
        unset[0] = if attribute == PRIORITY_ATTRIBUTE { stream.priority as u32 } else { 0 };
        out.set(lock(&ATTRIBUTES).get(&stream.id).and_then(|set| set.get(&attribute)).copied().unwrap_or(unset))
    }

    fn cudaStreamCopyAttributes | cudaStreamCopyAttributes_ptsz (call, to: StreamId, from: StreamId) {
        let (to, from, mut all) = (call.stream(to)?.id, call.stream(from)?.id, lock(&ATTRIBUTES));
        let attributes = all.get(&from).cloned().unwrap_or_default();
        all.insert(to, attributes);
        Ok(())
    }

    fn cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz (call, stream: StreamId, function: HostFunction, data: Address) {
        call.enqueue(stream, host_function(function, data)?)
    }

    fn cudaLaunchHostFunc_v2 | cudaLaunchHostFunc_v2_ptsz (
        call, stream: StreamId, function: HostFunction, data: Address, _way_to_wait: u32,
    ) {
        call.enqueue(stream, host_function(function, data)?)
    }

    fn cudaStreamAddCallback | cudaStreamAddCallback_ptsz (
        call, stream: StreamId, function: StatusFunction, data: Address, flags: u32,
    ) {
        add_callback(call, stream, function, data, flags)
    }
}
