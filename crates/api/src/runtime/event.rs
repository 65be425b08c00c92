//! Events.

use gpu::{Call, Code, EventId, Result, StreamId, require};

use crate::abi::{Out, known_flags};
use crate::context::owners::{self, ContextObject};
use crate::entry::calls;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

fn create(call: &Call, out: Out<EventId>, flags: u32) -> Result<()> {
    known_flags(flags, 7)?;
    let timed = flags & DISABLE_TIMING == 0;
    require(flags & INTERPROCESS == 0 || !timed, "an event for other processes needs `cudaEventDisableTiming`")?;
    out.set_with(|| call.create_event(timed).inspect(|event| owners::adopt(ContextObject::Event(*event))))
}

/// Reads the flags of a recording or a wait.
pub fn is_external(call: &Call, stream: StreamId, flags: u32) -> Result<bool> {
    known_flags(flags, 1)?;
    if flags == 1 && call.capture_of(stream)?.is_none() {
        return Err(Code::IllegalState.because("an event can be external only while the stream is being captured"));
    }
    Ok(flags == 1)
}

fn record(call: &Call, event: EventId, stream: StreamId, flags: u32) -> Result<()> {
    owners::require_same_context(event, stream)?;
    call.record_event(event, stream, is_external(call, stream, flags)?)
}

fn elapsed(call: &Call, out: Out<f32>, start: EventId, end: EventId) -> Result<()> {
    out.set_with(|| Ok((call.elapsed(start, end)? * 1e3) as f32))
}

calls! {
    fn cudaEventCreate(call, out: Out<EventId>) {
        create(call, out, 0)
    }

    fn cudaEventCreateWithFlags | cuEventCreate (call, out: Out<EventId>, flags: u32) {
        create(call, out, flags)
    }

    #[kind(Release)]
    fn cudaEventDestroy | cuEventDestroy | cuEventDestroy_v2 (call, event: EventId) {
        owners::forget(ContextObject::Event(event));
        call.destroy_event(event)
    }

    fn cudaEventRecord | cudaEventRecord_ptsz | cuEventRecord | cuEventRecord_ptsz (
        call, event: EventId, stream: StreamId,
    ) {
        record(call, event, stream, 0)
    }

    fn cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz | cuEventRecordWithFlags
        | cuEventRecordWithFlags_ptsz
    (call, event: EventId, stream: StreamId, flags: u32) {
        record(call, event, stream, flags)
    }

    fn cudaEventQuery | cuEventQuery (call, event: EventId) {
        call.query_event(event)
    }

    fn cudaEventSynchronize | cuEventSynchronize (call, event: EventId) {
        call.synchronize_event(event)
    }

    fn cudaEventElapsedTime | cudaEventElapsedTime_v2 | cuEventElapsedTime | cuEventElapsedTime_v2 (
        call, out: Out<f32>, start: EventId, end: EventId,
    ) {
        elapsed(call, out, start, end)
    }
}
