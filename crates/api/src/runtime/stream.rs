//! Streams, and host functions that run in them.

use gpu::{Call, Callback, Error, EventId, Result, StreamId, Work};

use super::event::is_external;
use super::hint;
use crate::abi::{Address, Out, known_flags};
use crate::context::owners::{self, ContextObject};
use crate::entry::{as_callback, calls};

const NON_BLOCKING: u32 = 1;

pub type HostFunction = Option<extern "C" fn(Address)>;
pub type StatusFunction = Option<extern "C" fn(StreamId, i32, Address)>;

fn create(call: &Call, out: Out<StreamId>, flags: u32, priority: i32) -> Result<()> {
    known_flags(flags, NON_BLOCKING.into())?;
    out.set_with(|| {
        call.create_stream(flags == NON_BLOCKING, priority)
            .inspect(|stream| owners::adopt(ContextObject::Stream(*stream)))
    })
}

fn destroy(call: &Call, stream: StreamId) -> Result<()> {
    hint::forget(stream.0);
    owners::forget(ContextObject::Stream(stream));
    call.destroy_stream(stream)
}

fn wait_event(call: &Call, stream: StreamId, event: EventId, flags: u32) -> Result<()> {
    call.wait_event(stream, event, is_external(call, stream, flags)?)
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

fn add_callback(call: &Call, stream: StreamId, function: StatusFunction, data: Address, flags: u32) -> Result<()> {
    known_flags(flags, 0)?;
    let function = function.ok_or_else(|| Error::invalid("the function is null"))?;
    if call.capture_of(stream)?.is_some() {
        call.spoil_capture(stream);
        return Err(gpu::Code::StreamCaptureUnsupported
            .because("such a callback cannot be captured")
            .help("use `cudaLaunchHostFunc`"));
    }
    let run =
        move |fault: Option<gpu::Code>| as_callback(|| function(stream, fault.map_or(0, |code| code as i32), data));
    call.enqueue(stream, Work::Callback(Callback::new([function as usize, data as usize], run)))
}

calls! {
    fn cudaStreamCreate(call, out: Out<StreamId>) {
        create(call, out, 0, 0)
    }

    fn cudaStreamCreateWithFlags | cuStreamCreate (call, out: Out<StreamId>, flags: u32) {
        create(call, out, flags, 0)
    }

    fn cudaStreamCreateWithPriority | cuStreamCreateWithPriority (call, out: Out<StreamId>, flags: u32, priority: i32) {
        create(call, out, flags, priority)
    }

    #[kind(Release)]
    fn cudaStreamDestroy | cuStreamDestroy | cuStreamDestroy_v2 (call, stream: StreamId) {
        destroy(call, stream)
    }

    fn cudaStreamSynchronize | cudaStreamSynchronize_ptsz | cuStreamSynchronize | cuStreamSynchronize_ptsz (
        call, stream: StreamId,
    ) {
        call.synchronize_stream(stream)
    }

    fn cudaStreamQuery | cudaStreamQuery_ptsz | cuStreamQuery | cuStreamQuery_ptsz (call, stream: StreamId) {
        call.query_stream(stream)
    }

    fn cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz | cuStreamWaitEvent | cuStreamWaitEvent_ptsz (
        call, stream: StreamId, event: EventId, flags: u32,
    ) {
        wait_event(call, stream, event, flags)
    }

    fn cudaStreamGetFlags | cudaStreamGetFlags_ptsz | cuStreamGetFlags | cuStreamGetFlags_ptsz (
        call, stream: StreamId, out: Out<u32>,
    ) {
        out.set(call.stream(stream)?.non_blocking.into())
    }

    fn cudaStreamGetPriority | cudaStreamGetPriority_ptsz | cuStreamGetPriority | cuStreamGetPriority_ptsz (
        call, stream: StreamId, out: Out<i32>,
    ) {
        out.set(call.stream(stream)?.priority)
    }

    fn cudaStreamGetId | cudaStreamGetId_ptsz | cuStreamGetId | cuStreamGetId_ptsz (
        call, stream: StreamId, out: Out<u64>,
    ) {
        out.set(call.stream(stream)?.id.0)
    }

    fn cudaStreamGetDevice | cudaStreamGetDevice_ptsz | cuStreamGetDevice | cuStreamGetDevice_ptsz (
        call, stream: StreamId, out: Out<i32>,
    ) {
        out.set(call.stream(stream)?.device as i32)
    }

    #[kind(Launch)]
    fn cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz | cuLaunchHostFunc | cuLaunchHostFunc_ptsz (
        call, stream: StreamId, function: HostFunction, data: Address,
    ) {
        call.enqueue(stream, host_function(function, data)?)
    }

    #[kind(Launch)]
    fn cudaLaunchHostFunc_v2 | cudaLaunchHostFunc_v2_ptsz | cuLaunchHostFunc_v2 | cuLaunchHostFunc_v2_ptsz (
        call, stream: StreamId, function: HostFunction, data: Address, _way_to_wait: u32,
    ) {
        call.enqueue(stream, host_function(function, data)?)
    }

    fn cudaStreamAddCallback | cudaStreamAddCallback_ptsz | cuStreamAddCallback | cuStreamAddCallback_ptsz (
        call, stream: StreamId, function: StatusFunction, data: Address, flags: u32,
    ) {
        add_callback(call, stream, function, data, flags)
    }
}
