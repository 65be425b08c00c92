//! Ranges, marks, domains and names: all that the older `libnvToolsExt` exports.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use gpu::sync::lock;
use gpu::{Annotation, HostThread, Label, StreamId};

use super::injection::{CallbackModule, NvtxSlot};
use super::text::{Narrow, NvtxMessage, StringHandle, Wide, narrow, wide};
use super::{announce, when_observed};
use crate::abi::In;

/// Thrust and CUB open several ranges in these for each call, which would bury the program's own.
const LIBRARY_DOMAINS: [&str; 2] = ["CCCL", "CUB"];
/// `NVTX_NO_PUSH_POP_TRACKING`.
const UNTRACKED: i32 = -2;
const NOTHING_TO_POP: i32 = -1;
/// `NVTX_RESOURCE_TYPE_CUDA_STREAM` and `NVTX_RESOURCE_TYPE_CUDART_STREAM`.
const STREAM_RESOURCES: [u32; 2] = [4 << 16 | 3, 5 << 16 | 1];

/// The ranges that each thread has pushed in each domain. Threads use them in their last destructors too.
type RangeStacks = HashMap<(HostThread, StringHandle), Vec<u64>>;

static STACKS: LazyLock<Mutex<RangeStacks>> = LazyLock::new(Mutex::default);

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct NvtxAttributes {
    size_category_colour_and_payload: [u64; 4],
    message_kind: u32,
    message: NvtxMessage,
}

/// `nvtxResourceAttributes_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct NvtxResource {
    version_and_size: u32,
    kind: u32,
    identifier: u64,
    message_kind: u32,
    message: NvtxMessage,
}

fn message(event: In<NvtxAttributes>) -> Arc<str> {
    event.get().map(|event| event.message.text(event.message_kind)).unwrap_or_default()
}

fn label(domain: StringHandle, name: Arc<str>) -> Option<Label> {
    Some(Label { name, domain: domain.text() }).filter(|label| !LIBRARY_DOMAINS.contains(&&*label.domain))
}

fn mark(domain: StringHandle, name: Arc<str>) {
    label(domain, name).into_iter().for_each(|label| announce(Annotation::Mark(label)));
}

fn begin(domain: StringHandle, name: Arc<str>, thread: Option<HostThread>) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    label(domain, name).into_iter().for_each(|label| announce(Annotation::RangeBegins { id, label, thread }));
    id
}

fn end(id: u64) {
    announce(Annotation::RangeEnds { id });
}

/// Gives the level of the range, from 0.
fn push(domain: StringHandle, name: Arc<str>) -> i32 {
    let thread = HostThread::current();
    let id = begin(domain, name, Some(thread));
    let mut stacks = lock(&STACKS);
    let stack = stacks.entry((thread, domain)).or_default();
    stack.push(id);
    stack.len() as i32 - 1
}

fn pop(domain: StringHandle) -> i32 {
    let key = (HostThread::current(), domain);
    let mut stacks = lock(&STACKS);
    let Some(id) = stacks.get_mut(&key).and_then(Vec::pop) else { return NOTHING_TO_POP };
    let level = stacks[&key].len();
    if level == 0 {
        stacks.remove(&key);
    }
    drop(stacks);
    end(id);
    level as i32
}

fn name_stream(stream: StreamId, name: Arc<str>) {
    announce(Annotation::StreamName { stream, name });
}

fn name_resource(resource: In<NvtxResource>) -> u64 {
    let Ok(resource) = resource.get() else { return 0 };
    if STREAM_RESOURCES.contains(&resource.kind) {
        name_stream(StreamId(resource.identifier), resource.message.text(resource.message_kind));
    }
    resource.identifier
}

/// `TABLE NUMBER: NAME(ARGUMENTS) -> RESULT = WHEN_NOBODY_LISTENS => BODY;` defines and exports a function, and lists
/// it in `slots`. The tables do not get the exported symbol, which another library could take over.
macro_rules! functions {
    ($($table:ident $number:literal: $name:ident($($argument:ident: $type:ty),*)
        $(-> $result:ty = $otherwise:expr)? => $body:expr;)*) => {
        pub fn slots() -> Vec<(CallbackModule, NvtxSlot)> {
            vec![$({
                extern "C" fn served($($argument: $type),*) $(-> $result)? {
                    when_observed(($($otherwise)?), || $body)
                }

                #[unsafe(no_mangle)]
                extern "C" fn $name($($argument: $type),*) $(-> $result)? {
                    served($($argument),*)
                }

                (CallbackModule::$table, ($number, served as *const () as usize))
            }),*]
        }
    };
}

functions! {
    Core 1: nvtxMarkEx(event: In<NvtxAttributes>) => mark(StringHandle::NONE, message(event));
    Core 2: nvtxMarkA(name: Narrow) => mark(StringHandle::NONE, narrow(name));
    Core 3: nvtxMarkW(name: Wide) => mark(StringHandle::NONE, wide(name));
    Core 4: nvtxRangeStartEx(event: In<NvtxAttributes>) -> u64 = 0 => begin(StringHandle::NONE, message(event), None);
    Core 5: nvtxRangeStartA(name: Narrow) -> u64 = 0 => begin(StringHandle::NONE, narrow(name), None);
    Core 6: nvtxRangeStartW(name: Wide) -> u64 = 0 => begin(StringHandle::NONE, wide(name), None);
    Core 7: nvtxRangeEnd(id: u64) => end(id);
    Core 8: nvtxRangePushEx(event: In<NvtxAttributes>) -> i32 = UNTRACKED => push(StringHandle::NONE, message(event));
    Core 9: nvtxRangePushA(name: Narrow) -> i32 = UNTRACKED => push(StringHandle::NONE, narrow(name));
    Core 10: nvtxRangePushW(name: Wide) -> i32 = UNTRACKED => push(StringHandle::NONE, wide(name));
    Core 11: nvtxRangePop() -> i32 = UNTRACKED => pop(StringHandle::NONE);
    Domains 1: nvtxDomainMarkEx(domain: StringHandle, event: In<NvtxAttributes>) => mark(domain, message(event));
    Domains 2: nvtxDomainRangeStartEx(domain: StringHandle, event: In<NvtxAttributes>) -> u64 = 0 =>
        begin(domain, message(event), None);
    Domains 3: nvtxDomainRangeEnd(_domain: StringHandle, id: u64) => end(id);
    Domains 4: nvtxDomainRangePushEx(domain: StringHandle, event: In<NvtxAttributes>) -> i32 = UNTRACKED =>
        push(domain, message(event));
    Domains 5: nvtxDomainRangePop(domain: StringHandle) -> i32 = UNTRACKED => pop(domain);
    Domains 6: nvtxDomainResourceCreate(_domain: StringHandle, resource: In<NvtxResource>) -> u64 = 0 => name_resource(resource);
    Domains 10: nvtxDomainRegisterStringA(_domain: StringHandle, text: Narrow) -> StringHandle = StringHandle::NONE =>
        StringHandle::of(narrow(text));
    Domains 11: nvtxDomainRegisterStringW(_domain: StringHandle, text: Wide) -> StringHandle = StringHandle::NONE =>
        StringHandle::of(wide(text));
    Domains 12: nvtxDomainCreateA(name: Narrow) -> StringHandle = StringHandle::NONE => StringHandle::of(narrow(name));
    Domains 13: nvtxDomainCreateW(name: Wide) -> StringHandle = StringHandle::NONE => StringHandle::of(wide(name));
    Driver 5: nvtxNameCuStreamA(stream: StreamId, name: Narrow) => name_stream(stream, narrow(name));
    Driver 6: nvtxNameCuStreamW(stream: StreamId, name: Wide) => name_stream(stream, wide(name));
    Runtime 3: nvtxNameCudaStreamA(stream: StreamId, name: Narrow) => name_stream(stream, narrow(name));
    Runtime 4: nvtxNameCudaStreamW(stream: StreamId, name: Wide) => name_stream(stream, wide(name));
}

/// Functions that describe what no report shows. Doing nothing is what NVTX asks of a tool that has no use for them.
macro_rules! unheard {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            0
        }
    )*};
}

unheard! {
    nvtxInitialize nvtxDomainDestroy nvtxDomainResourceDestroy nvtxNameOsThreadA nvtxNameOsThreadW
    nvtxNameCategoryA nvtxNameCategoryW nvtxDomainNameCategoryA nvtxDomainNameCategoryW
    nvtxNameCuDeviceA nvtxNameCuDeviceW nvtxNameCuContextA nvtxNameCuContextW nvtxNameCuEventA nvtxNameCuEventW
    nvtxNameCudaDeviceA nvtxNameCudaDeviceW nvtxNameCudaEventA nvtxNameCudaEventW
    nvtxDomainSyncUserCreate nvtxDomainSyncUserDestroy nvtxDomainSyncUserAcquireStart nvtxDomainSyncUserAcquireFailed
    nvtxDomainSyncUserAcquireSuccess nvtxDomainSyncUserReleasing
}

/// Payloads are not read, so these ranges have no name. They must still pair with the other functions.
pub fn payload_slots() -> Vec<NvtxSlot> {
    extern "C" fn push_payload(domain: StringHandle) -> i32 {
        when_observed(UNTRACKED, || push(domain, Arc::default()))
    }

    extern "C" fn pop_payload(domain: StringHandle) -> i32 {
        when_observed(UNTRACKED, || pop(domain))
    }

    extern "C" fn start_payload(domain: StringHandle) -> u64 {
        when_observed(0, || begin(domain, Arc::default(), None))
    }

    extern "C" fn end_payload(_: StringHandle, id: u64) {
        when_observed((), || end(id));
    }

    extern "C" fn is_domain_enabled() -> u8 {
        1
    }

    let functions = [
        (3, push_payload as *const ()),
        (4, pop_payload as *const ()),
        (5, start_payload as *const ()),
        (6, end_payload as *const ()),
        (7, is_domain_enabled as *const ()),
    ];
    functions.map(|(number, function)| (number, function as usize)).into()
}
