//! Capturing streams into graphs.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use gpu::{Call, CaptureInfo, CaptureMode, Error, GraphId, NodeId, Result, StreamId};

use super::edge::EdgeData;
use crate::abi::{In, Out, known_flags};
use crate::entry::calls;

const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

thread_local! {
    /// The arrays that the last question about a capture pointed the program at.
    static FRONTIER: ManuallyDrop<RefCell<(Vec<NodeId>, Vec<EdgeData>)>> = ManuallyDrop::default();
}

fn mode(number: u32) -> Result<CaptureMode> {
    MODES.get(number as usize).copied().ok_or_else(|| Error::invalid("there is no such capture mode"))
}

fn status(capture: Option<&CaptureInfo>) -> u32 {
    capture.map_or(0, |capture| 1 + u32::from(capture.invalidated))
}

fn end(call: &Call, stream: StreamId, out: Out<GraphId>) -> Result<()> {
    out.offer(GraphId(0));
    call.end_capture(stream).map(|graph| out.offer(graph))
}

fn exchange_mode(call: &Call, both_ways: Out<u32>) -> Result<()> {
    both_ways.set(call.exchange_capture_mode(mode(both_ways.get()?)?) as u32)
}

pub fn describe(
    capture: Option<CaptureInfo>,
    out: Out<u32>,
    id: Out<u64>,
    graph: Out<GraphId>,
    frontier: Out<*const NodeId>,
    data: Out<*const EdgeData>,
    count: Out<usize>,
) -> Result<()> {
    out.set(status(capture.as_ref()))?;
    let Some(capture) = capture else { return Ok(()) };
    id.offer(capture.id);
    graph.offer(capture.graph);
    count.offer(capture.frontier.len());
    FRONTIER.with(|kept| {
        let plain_edges = vec![0; capture.frontier.len()];
        kept.replace((capture.frontier, plain_edges));
        frontier.offer(kept.borrow().0.as_ptr());
        data.offer(kept.borrow().1.as_ptr());
    });
    Ok(())
}

pub fn update_frontier(call: &Call, stream: StreamId, nodes: &[NodeId], flags: u32) -> Result<()> {
    known_flags(flags, 1)?;
    call.update_capture_frontier(stream, nodes, flags == 1)
}

calls! {
    fn cudaStreamBeginCapture | cudaStreamBeginCapture_ptsz | cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz (
        call, stream: StreamId, number: u32,
    ) {
        call.begin_capture(stream, mode(number)?, None)
    }

    fn cudaStreamBeginCaptureToGraph | cudaStreamBeginCaptureToGraph_ptsz | cuStreamBeginCaptureToGraph
        | cuStreamBeginCaptureToGraph_ptsz
    (call, stream: StreamId, graph: GraphId, after: In<NodeId>, _data: In<EdgeData>, count: usize, number: u32) {
        call.begin_capture(stream, mode(number)?, Some((graph, &after.list(count)?)))
    }

    fn cudaStreamEndCapture | cudaStreamEndCapture_ptsz | cuStreamEndCapture | cuStreamEndCapture_ptsz (
        call, stream: StreamId, out: Out<GraphId>,
    ) {
        end(call, stream, out)
    }

    fn cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz | cuStreamIsCapturing | cuStreamIsCapturing_ptsz (
        call, stream: StreamId, out: Out<u32>,
    ) {
        out.set(status(call.capture_status(stream)?.as_ref()))
    }

    fn cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz | cudaStreamGetCaptureInfo_v3
        | cudaStreamGetCaptureInfo_v3_ptsz | cuStreamGetCaptureInfo_v3 | cuStreamGetCaptureInfo_v3_ptsz
    (
        call, stream: StreamId, out: Out<u32>, id: Out<u64>, graph: Out<GraphId>, frontier: Out<*const NodeId>,
        data: Out<*const EdgeData>, count: Out<usize>,
    ) {
        describe(call.capture_status(stream)?, out, id, graph, frontier, data, count)
    }

    fn cudaStreamUpdateCaptureDependencies_v2 | cudaStreamUpdateCaptureDependencies_v2_ptsz
        | cuStreamUpdateCaptureDependencies_v2 | cuStreamUpdateCaptureDependencies_v2_ptsz
    (call, stream: StreamId, nodes: In<NodeId>, _data: In<EdgeData>, count: usize, flags: u32) {
        update_frontier(call, stream, &nodes.list(count)?, flags)
    }

    fn cudaThreadExchangeStreamCaptureMode | cuThreadExchangeStreamCaptureMode (call, both_ways: Out<u32>) {
        exchange_mode(call, both_ways)
    }
}
