//! The caps and shortcuts that take a whole platform to reach.

use std::sync::Arc;

use gpu::{
    AllocationRequest, BoxLayout, Call, CallForm, Config, Extent, LaunchShape, MemoryKind, Platform, PtxSource,
    StreamId,
};
use report::{Gap, Mode, Policy, Recorder, RunOutcome, Settings};

use crate::Checker;

pub struct Silent;

impl gpu::HostProcess for Silent {
    fn print(&self, _: &[u8]) {}

    fn complain(&self, _: &[u8]) {}
}

fn gaps(program: impl FnOnce(&Call<'_>)) -> Vec<Gap> {
    let records = tempfile::NamedTempFile::new().unwrap();
    let recorder = Arc::new(Recorder::new(Some(records.path())));
    let settings = Settings { mode: Mode::Check, ..Settings::default() };
    let observer = Some(Box::new(Checker::new(&settings, &recorder)) as _);
    let platform =
        Platform::new(Config { settings, recorder, host: Box::new(Silent), observer, compiler: None }).unwrap();
    program(&platform.call("test").at(gpu::HostSite::default()));
    platform.finish();
    let outcome = RunOutcome { mode: Mode::Check, ..RunOutcome::default() };
    let report = report::gather(report::read_records(records.path()), outcome, &Policy::default());
    report.unchecked.iter().map(|unchecked| unchecked.reason).collect()
}

/// One thread runs `body`, with its parameters in `%a` and `%b`.
fn launch(call: &Call<'_>, body: &str, parameters: [u64; 2]) {
    let ptx = format!(
        ".version 8.0\n.target sm_80, debug\n.address_size 64\n.entry test(.param .u64 a, .param .u64 b) {{
            .reg .b64 %a, %b, %d; .reg .b32 %r; .reg .pred %p; ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; {body} ret;
        }}"
    );
    let module = call.load(vec![PtxSource { ptx, build_options: String::new() }]).unwrap();
    let kernel = call.kernel(&module, "test").unwrap();
    let parameters = parameters.map(u64::to_le_bytes).concat();
    call.launch(&kernel, LaunchShape::new([1; 3], [1; 3]), parameters, StreamId::DEFAULT).unwrap();
}

fn zeroed_word(call: &Call<'_>, kind: MemoryKind) -> u64 {
    let address = call.allocate(AllocationRequest::new(kind, 4)).unwrap().address;
    call.write(address, &[0; 4]).unwrap();
    address
}

#[test]
fn a_write_by_way_of_another_allocation_puts_the_reads_before_it_in_doubt() {
    let after = |first: &str| {
        gaps(|call| {
            let [a, b] = [(); 2].map(|()| zeroed_word(call, MemoryKind::Device));
            // The atomic keeps the launch from being passed on a quick look alone.
            let body = format!("{first} atom.global.exch.b32 %r, [%a], 1; st.global.u32 [%a+{}], %r;", b - a);
            launch(call, &body, [a, b]);
        })
    };
    assert_eq!(after(""), []);
    assert_eq!(after("ld.global.u32 %r, [%b];"), [Gap::UnforeseenWrite]);
}

#[test]
fn a_kernel_that_still_waits_when_the_program_ends_is_unfinished() {
    let ends = |is_released: bool| {
        gaps(|call| {
            let flag = zeroed_word(call, MemoryKind::Device);
            let other = call.create_stream(true, 0).unwrap();
            launch(call, "A: ld.volatile.global.u32 %r, [%a]; setp.eq.u32 %p, %r, 0; @%p bra A;", [flag, 0]);
            fill(call, flag, is_released.into(), other);
        })
    };
    assert!(!ends(true).contains(&Gap::UnfinishedWork));
    assert!(ends(false).contains(&Gap::UnfinishedWork));
}

fn fill(call: &Call<'_>, address: u64, value: u32, stream: StreamId) {
    let extent = Extent::linear(4);
    let fill = call.plan_fill(BoxLayout::packed(address, extent), extent, value, 4).unwrap();
    call.fill(fill, CallForm::In(stream)).unwrap();
}

#[test]
fn only_so_many_tensors_are_remembered_that_another_stream_still_uses() {
    let freeing = |count: usize| {
        gaps(|call| {
            let [home, other] = [(); 2].map(|()| call.create_stream(true, 0).unwrap());
            for _ in 0..count {
                let tensor = call.allocate_tensor(4, home).unwrap();
                fill(call, tensor, 0, other);
                call.free_tensor(tensor);
            }
        })
    };
    assert_eq!(freeing(256), []);
    assert_eq!(freeing(257), [Gap::ManyFreedTensors]);
}
