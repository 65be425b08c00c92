//! Cache and scheduling hints on streams and kernel nodes. They change no result, and are kept to be read back.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu::sync::lock;
use gpu::{Call, Error, NodeAction, NodeId, Result, StreamId, Task, Work};

use super::cluster;
use crate::abi::{In, Out};
use crate::entry::calls;

/// `cudaLaunchAttributeValue`
pub type AttributeValue = [u32; 16];

const ACCESS_WINDOW: u32 = 1;
const WAY_TO_WAIT: u32 = 3;
const PRIORITY: u32 = 8;

/// By the handle of their owner, and by attribute.
static HINTS: Mutex<BTreeMap<u64, BTreeMap<u32, AttributeValue>>> = Mutex::new(BTreeMap::new());

pub fn forget(owner: u64) {
    lock(&HINTS).remove(&owner);
}

fn is_hint(attribute: u32) -> bool {
    // The last two are about memory domains.
    matches!(attribute, ACCESS_WINDOW | WAY_TO_WAIT | PRIORITY | 9 | 10)
}

fn check_for_stream(attribute: u32) -> Result<()> {
    gpu::require(is_hint(attribute), "a stream has no such attribute")
}

fn check(attribute: u32) -> Result<()> {
    match attribute {
        _ if is_hint(attribute) => Ok(()),
        2..=18 => Err(Error::unsupported(format!("launch attribute {attribute}, on a node,"))),
        _ => Err(Error::invalid("there is no such attribute")),
    }
}

/// A device that has no such windows takes any size.
fn check_window(call: &Call, [_, _, low, high, hit_ratio, ..]: AttributeValue) -> Result<()> {
    let bytes = u64::from(high) << 32 | u64::from(low);
    let most = gpu::Attribute::AccessPolicyWindow.of(call) as u64;
    gpu::require(most == 0 || bytes <= most, "the window is larger than `accessPolicyMaxWindowSize`")?;
    gpu::require((0.0..=1.0).contains(&f32::from_bits(hit_ratio)), "the hit ratio is not between 0 and 1")
}

fn set(call: &Call, owner: u64, attribute: u32, value: In<AttributeValue>) -> Result<()> {
    let value = check(attribute).and(value.get())?;
    if attribute == ACCESS_WINDOW {
        check_window(call, value)?;
    }
    lock(&HINTS).entry(owner).or_default().insert(attribute, value);
    Ok(())
}

fn get(owner: u64, attribute: u32, priority: i32) -> Result<AttributeValue> {
    check(attribute)?;
    let mut unset = AttributeValue::default();
    unset[0] = match attribute {
        PRIORITY => priority as u32,
        WAY_TO_WAIT => u32::MAX,
        _ => 0,
    };
    Ok(lock(&HINTS).get(&owner).and_then(|hints| hints.get(&attribute)).copied().unwrap_or(unset))
}

fn copy(to: u64, from: u64) -> Result<()> {
    let mut all = lock(&HINTS);
    let hints = all.get(&from).cloned().unwrap_or_default();
    all.insert(to, hints);
    Ok(())
}

fn kernel_node(call: &Call, node: NodeId) -> Result<u64> {
    let is_kernel =
        matches!(call.node(node)?.action, NodeAction::Task(Task { work: Work::Launch(_) | Work::Routine(_), .. }));
    gpu::require(is_kernel, "the node launches no kernel").map(|()| node.0)
}

calls! {
    fn cudaStreamSetAttribute | cudaStreamSetAttribute_ptsz | cuStreamSetAttribute | cuStreamSetAttribute_ptsz (
        call, stream: StreamId, attribute: u32, value: In<AttributeValue>,
    ) {
        check_for_stream(attribute)?;
        set(call, call.stream(stream)?.id.0, attribute, value)
    }

    fn cudaStreamGetAttribute | cudaStreamGetAttribute_ptsz | cuStreamGetAttribute | cuStreamGetAttribute_ptsz (
        call, stream: StreamId, attribute: u32, out: Out<AttributeValue>,
    ) {
        check_for_stream(attribute)?;
        let stream = call.stream(stream)?;
        out.set(get(stream.id.0, attribute, stream.priority)?)
    }

    fn cudaStreamCopyAttributes | cudaStreamCopyAttributes_ptsz | cuStreamCopyAttributes | cuStreamCopyAttributes_ptsz (
        call, to: StreamId, from: StreamId,
    ) {
        copy(call.stream(to)?.id.0, call.stream(from)?.id.0)
    }

    fn cudaGraphKernelNodeSetAttribute | cuGraphKernelNodeSetAttribute (
        call, node: NodeId, attribute: u32, value: In<AttributeValue>,
    ) {
        let owner = kernel_node(call, node)?;
        if cluster::is_launch_attribute(attribute) {
            return cluster::set_node_attribute(call, node, attribute, value.get()?);
        }
        set(call, owner, attribute, value)
    }

    fn cudaGraphKernelNodeGetAttribute | cuGraphKernelNodeGetAttribute (
        call, node: NodeId, attribute: u32, out: Out<AttributeValue>,
    ) {
        let owner = kernel_node(call, node)?;
        if cluster::is_launch_attribute(attribute) {
            return out.set(cluster::node_attribute(call, node, attribute)?);
        }
        out.set(get(owner, attribute, 0)?)
    }

    fn cudaGraphKernelNodeCopyAttributes | cuGraphKernelNodeCopyAttributes (call, to: NodeId, from: NodeId) {
        copy(kernel_node(call, to)?, kernel_node(call, from)?)?;
        cluster::give_to_node(call, to, cluster::of_node(call, from)?)
    }
}
