//! The platform as a whole, through its safe API.

use std::sync::{Arc, Mutex};

use report::{Mode, Recorder, Settings};

use crate::sync::lock;
use crate::*;

const PTX: &str = "
.version 8.0
.target sm_75
.address_size 64
.visible .global .u32 counter = 7;
.visible .entry bump(.param .u64 out) {
    .reg .b32 %r; .reg .b64 %rd;
    ld.param.u64 %rd, [out];
    atom.global.add.u32 %r, [counter], 1;
    st.global.u32 [%rd], %r;
    ret;
}";

struct Silent;

impl HostProcess for Silent {
    fn print(&self, _: &[u8]) {}
    fn complain(&self, _: &[u8]) {}
}

/// Writes down each operation as `id:dependencies`, and each wait as `wait:operations`.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn note(&self, what: impl std::fmt::Display, operations: &[OperationId]) {
        let ids: Vec<_> = operations.iter().map(|id| id.0.to_string()).collect();
        lock(&self.0).push(format!("{what}:{}", ids.join(",")));
    }

    fn take(&self) -> String {
        std::mem::take(&mut *lock(&self.0)).join(" ")
    }
}

impl HostObserver for Diary {
    fn enqueued(&self, operation: &StreamOperation) {
        self.note(operation.id.0, &operation.after);
    }

    fn waited(&self, _: HostThread, operations: &[OperationId]) {
        self.note("wait", operations);
    }
}

/// The folder holds its record file.
fn platform(observer: Option<Diary>) -> (Platform, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings { mode: if observer.is_some() { Mode::Profile } else { Mode::Run }, ..Settings::default() };
    let recorder = Arc::new(Recorder::new(Some(&folder.path().join("records"))));
    let observer = observer.map(|diary| Box::new(diary) as Box<dyn HostObserver>);
    (Platform::new(Config { settings, recorder, host: Box::new(Silent), observer, compiler: None }).unwrap(), folder)
}

fn allocate(call: &Call, kind: MemoryKind, size: u64) -> u64 {
    call.allocate(AllocationRequest::new(kind, size)).unwrap().address
}

fn load_bump(call: &Call) -> Arc<Kernel> {
    let module = call.load(vec![PtxSource::from_image(PTX.as_bytes(), 80).unwrap()]).unwrap();
    call.kernel(&module, "bump").unwrap()
}

fn bump(call: &Call, kernel: &Arc<Kernel>, out: u64) -> Result<u32> {
    call.launch(kernel, LaunchShape::new([1; 3], [1; 3]), out.to_le_bytes().to_vec(), StreamId::DEFAULT)?;
    call.synchronize()?;
    let mut bytes = [0; 4];
    call.read(out, &mut bytes).map(|()| u32::from_le_bytes(bytes))
}

#[test]
fn platforms_share_nothing_not_even_a_fault() {
    let (one, _records) = platform(None);
    let (other, _more_records) = platform(None);
    let one = one.call("test");
    let other = other.call("test");
    let kernels = [&one, &other].map(load_bump);
    let cells = [&one, &other].map(|call| allocate(call, MemoryKind::Managed, 4));
    assert_eq!(bump(&one, &kernels[0], cells[0]).unwrap(), 7);
    assert_eq!(bump(&one, &kernels[0], cells[0]).unwrap(), 8);
    assert_eq!(bump(&one, &kernels[0], cells[1]).unwrap_err().code, Code::IllegalAddress);
    assert_eq!(one.create_stream(false, 0).unwrap_err().mistake(), Mistake::Sticky);
    assert_eq!(bump(&other, &kernels[1], cells[1]).unwrap(), 7);
}

#[test]
fn a_reset_frees_memory_and_starts_variables_afresh() {
    let (platform, _records) = platform(None);
    let call = platform.call("test");
    let free = call.free_memory().unwrap();
    let kernel = load_bump(&call);
    let before = allocate(&call, MemoryKind::Device, 4);
    assert_eq!(bump(&call, &kernel, before).unwrap(), 7);
    call.reset().unwrap();
    assert_eq!(call.free_memory().unwrap(), free);
    assert_eq!(call.write(before, &[0]).unwrap_err().mistake(), Mistake::UseAfterFree);
    assert_eq!(bump(&call, &kernel, allocate(&call, MemoryKind::Device, 4)).unwrap(), 7);
}

#[test]
fn nearly_all_of_a_large_device_can_be_allocated_and_touched_here_and_there() {
    let (platform, _records) = platform(None);
    let call = platform.call("test");
    let size = call.free_memory().unwrap() - 4096;
    let last = allocate(&call, MemoryKind::Device, size) + size - 1;
    let mut byte = [0];
    call.write(last, &[9]).and_then(|()| call.read(last, &mut byte)).unwrap();
    assert_eq!(byte, [9]);
    assert_eq!(
        call.allocate(AllocationRequest::new(MemoryKind::Device, 4097)).unwrap_err().code,
        Code::MemoryAllocation
    );
}

#[test]
fn an_observer_hears_exactly_the_orderings_that_cuda_promises() {
    let diary = Diary::default();
    let (platform, _records) = platform(Some(diary.clone()));
    let call = platform.call("test");
    let [blocking, apart] = [false, true].map(|non_blocking| call.create_stream(non_blocking, 0).unwrap());
    for stream in [blocking, apart, StreamId::LEGACY, blocking, apart, StreamId::PER_THREAD] {
        call.enqueue(stream, Work::Nothing).unwrap();
    }
    assert_eq!(diary.take(), "0: 1: 2:0 3:0,2 4:1 5:2");

    let event = call.create_event(true).unwrap();
    call.record_event(event, blocking, false).and_then(|()| call.wait_event(apart, event, false)).unwrap();
    call.synchronize_stream(apart).unwrap();
    assert_eq!(diary.take(), "6:3 7:4,6 wait:7");

    // An upload from pageable memory waits for what precedes it, but may itself still be under way.
    let cell = allocate(&call, MemoryKind::Device, 1);
    call.write(cell, &[1]).and_then(|()| call.read(cell, &mut [0])).unwrap();
    assert_eq!(diary.take(), "8:2,6,5 wait:2,6,5 9:8 wait:9");
}

fn set_bytes(call: &Call, address: u64, bytes: u64, value: u32) {
    let extent = Extent::linear(bytes);
    call.fill(call.plan_fill(BoxLayout::packed(address, extent), extent, value, 1).unwrap(), CallForm::Synchronous)
        .unwrap();
}

#[test]
fn a_memset_counts_as_waited_for_only_in_pinned_memory() {
    let diary = Diary::default();
    let (platform, _records) = platform(Some(diary.clone()));
    let call = platform.call("test");
    for kind in [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned] {
        set_bytes(&call, allocate(&call, kind, 4), 4, 0);
    }
    assert_eq!(diary.take(), "0: 1:0 2:1 wait:2");
}

#[test]
fn a_memset_of_managed_memory_is_done_on_return_unless_it_would_have_to_wait() {
    const BYTES: u64 = 4 << 20;
    let (platform, _records) = platform(None);
    let call = platform.call("test");
    let start = allocate(&call, MemoryKind::Managed, BYTES);
    // SAFETY: the byte is in live managed memory, and is read only while no memset is running.
    let last = || unsafe { ((start + BYTES - 1) as *const u8).read_volatile() };
    set_bytes(&call, start, BYTES, 1);
    assert_eq!(last(), 1);

    let gate = Arc::new(std::sync::Barrier::new(2));
    let held = gate.clone();
    call.enqueue(StreamId::DEFAULT, Work::Callback(Callback::new([0; 2], move |_| _ = held.wait()))).unwrap();
    set_bytes(&call, start, BYTES, 2);
    assert_eq!(last(), 1);
    gate.wait();
    call.synchronize().unwrap();
    assert_eq!(last(), 2);
}

#[test]
fn a_thread_does_not_inherit_the_default_stream_of_one_that_has_ended() {
    let (platform, _records) = platform(None);
    let own_stream = || platform.call("test").stream(StreamId::PER_THREAD).unwrap().id;
    let [first, second] = [(); 2].map(|()| std::thread::scope(|scope| scope.spawn(own_stream).join().unwrap()));
    assert_ne!(first, second);
}

#[test]
fn the_branches_of_a_graph_are_not_ordered_but_its_launches_are() {
    let diary = Diary::default();
    let (platform, _records) = platform(Some(diary.clone()));
    let call = platform.call("test");
    let graph = call.create_graph();
    let add = |after: &[NodeId]| call.add_node(graph, call.action(Work::Nothing).unwrap(), after).unwrap();
    let root = add(&[]);
    add(&[root]);
    add(&[root]);
    let executable = call.instantiate(graph, 0).unwrap();
    for _ in 0..2 {
        call.launch_graph(executable, call.create_stream(true, 0).unwrap()).unwrap();
    }
    assert_eq!(diary.take(), "0: 1:0 2:0 3:1,2 4:3 5:4 6:4 7:5,6");
}

#[test]
fn advice_holds_for_a_range_only_if_it_holds_for_every_page() {
    let (platform, _records) = platform(None);
    let call = platform.call("test");
    let page = page_size() as u64;
    let start = allocate(&call, MemoryKind::Managed, 4 * page);
    call.advise(start, 4 * page, Advice::ReadMostly(true)).unwrap();
    call.advise(start + 2 * page + 1, 1, Advice::ReadMostly(false)).unwrap();
    let read_mostly =
        |first: u64, pages: u64| call.range_hints(start + first * page, pages * page).unwrap().read_mostly;
    assert_eq!([read_mostly(0, 2), read_mostly(1, 2), read_mostly(3, 1)], [true, false, true]);
}
