//! The Rust library, as a user's tests would use it. The kernels are PTX, so none of this waits for nvcc.

use std::process::Command;
use std::sync::Barrier;
use std::{env, fs, thread};

use warpglass::data::{Action, Gap, TransferKind, Witness};
use warpglass::{Argument, Device, Engine, Error, Kernel, Kind, Memory, Mode, Options, Result, Status, Value};

/// `add(int* data, long index, int amount)` adds to `data[index + threadIdx.x]`, and counts its threads in `calls`.
/// `echo(...)` stores its other parameters, 8 bytes apart. Their names are mangled, so they have C++ types.
const PTX: &str = r#"
.version 8.0
.target sm_75, debug
.address_size 64
.global .u32 calls;
.global .b8 greeting[4] = {104, 105, 10, 0};
.extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);
.entry _Z3addPili(.param .u64 data, .param .u64 index, .param .u32 amount) {
    .reg .b32 %r<2>; .reg .b64 %p<2>;
    ld.param.u64 %p0, [data]; ld.param.u64 %p1, [index]; ld.param.u32 %r1, [amount];
    mad.lo.s64 %p0, %p1, 4, %p0;
    mov.u32 %r0, %tid.x;
    mad.wide.u32 %p0, %r0, 4, %p0;
    ld.global.u32 %r0, [%p0];
    add.u32 %r0, %r0, %r1;
    st.global.u32 [%p0], %r0;
    red.global.add.u32 [calls], 1;
    ret;
}
.entry _Z4echoPvbhf4Pair(.param .u64 out, .param .u8 flag, .param .u8 byte, .param .f32 real, .param .align 8 .b8 pair[16]) {
    .reg .b64 %p<2>; .reg .b32 %r;
    ld.param.u64 %p0, [out];
    ld.param.u8 %p1, [flag]; st.global.u64 [%p0], %p1;
    ld.param.u8 %p1, [byte]; st.global.u64 [%p0+8], %p1;
    ld.param.f32 %r, [real]; cvt.u64.u32 %p1, %r; st.global.u64 [%p0+16], %p1;
    ld.param.u16 %p1, [pair]; st.global.u64 [%p0+24], %p1;
    ld.param.u64 %p1, [pair+8]; st.global.u64 [%p0+32], %p1;
    ret;
}
.entry greet() {
    .reg .b64 %p;
    .param .b64 format; .param .b64 values; .param .b32 status;
    cvta.global.u64 %p, greeting;
    st.param.b64 [format], %p; st.param.b64 [values], 0;
    call (status), vprintf, (format, values);
    ret;
}
.entry _ZN3lab4tileILj16EEEvv() { ret; }
.entry _ZN3lab4tileILj32EEEvv() { ret; }
.entry _Z5scalePf(.param .u64 data) { ret; }
.entry _Z5scalePd(.param .u64 data) { ret; }
.entry strange() { frobnicate.b32; ret; }
"#;

fn kernel<'d>(gpu: &'d Device, name: &str) -> Result<Kernel<'d>> {
    gpu.load_ptx(PTX)?.kernel(name)
}

#[test]
fn devices_at_work_together_share_no_memory_no_variable_and_no_fault() {
    const DEVICES: i32 = 6;
    let all_have_memory = Barrier::new(DEVICES as usize);
    let work = |id: i32| {
        let report = warpglass::check(|gpu| {
            let data = gpu.unset_in::<i32>(Memory::Managed, 32);
            all_have_memory.wait();
            let data = data?;
            let module = gpu.load_ptx(PTX)?;
            data.write(&[0; 32])?;
            for _ in 0..=id {
                module.kernel("add")?.launch(1, 32, &[&data, &0, &id])?;
            }
            assert_eq!(data.to_vec()?, [id * (id + 1); 32]);
            assert_eq!(module.variable::<i32>("calls")?.to_vec()?, [32 * (id + 1)]);
            module.kernel("add")?.launch(1, 1, &[&data, &(id % 2 * 100_000), &0])
        });
        let report = report.unwrap();
        if id % 2 == 0 {
            return report.assert_clean();
        }
        assert!(report.has(Kind::OutOfBounds) && report.to_string().contains("managed allocation"), "{report}");
    };
    thread::scope(|scope| (0..DEVICES).for_each(|id| _ = scope.spawn(move || work(id))));
}

#[test]
fn a_fault_stays_with_its_device_and_names_the_rust_lines() -> Result<()> {
    let gpu = Device::new()?;
    let data = gpu.zeros::<i32>(1)?;
    let allocated_at = line!() - 1;
    let outcome = kernel(&gpu, "add")?.launch(1, 1, &[&data, &100_000, &1]);
    let launched_at = line!() - 1;
    let Err(Error::Failed(report)) = outcome else { panic!("{outcome:?}") };
    assert_eq!(report.findings[0].locations.last().map(|place| place.line), Some(allocated_at));
    assert!(report.findings[0].context.ends_with(&format!("library.rs:{launched_at}")), "{report}");
    assert!(matches!(data.to_vec(), Err(Error::Failed(_))));
    assert_eq!(Device::new()?.upload(&[7])?.to_vec()?, [7]);
    Ok(())
}

#[test]
fn the_process_keeps_its_own_signal_handlers() -> Result<()> {
    let handlers = || {
        // SAFETY: zero is a valid `sigaction`, and with a null new action the call only reads.
        [libc::SIGSEGV, libc::SIGTRAP].map(|signal| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        })
    };
    let before = handlers();
    warpglass::profile(|gpu| gpu.unset_in::<u8>(Memory::Managed, 1)?.write(&[1]))?;
    assert_eq!((handlers(), before[1]), (before, libc::SIG_DFL));
    Ok(())
}

#[test]
fn each_kind_of_memory_reaches_the_kernel_in_its_own_way() -> Result<()> {
    let ways = [
        (Memory::Device, TransferKind::Copy),
        (Memory::Managed, TransferKind::Migration),
        (Memory::Pinned, TransferKind::ZeroCopy),
    ];
    for (memory, way) in ways {
        let report = warpglass::profile(|gpu| {
            let data = gpu.unset_in(memory, 32)?;
            data.write(&[5; 32])?;
            kernel(gpu, "add")?.launch(1, 16, &[&data.at(16), &0, &2])?;
            assert_eq!(data.to_vec()?, [[5; 16], [7; 16]].concat());
            Ok(())
        })?;
        assert_eq!(report.transfers.iter().map(|transfer| transfer.kind).collect::<Vec<_>>(), [way; 2], "{report}");
    }
    Ok(())
}

#[test]
fn unset_memory_and_the_padding_of_rows_are_watched() -> Result<()> {
    let kinds = |work: &dyn Fn(&Device) -> Result<()>| {
        warpglass::check(work).map(|report| report.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>())
    };
    let unset = |gpu: &Device| kernel(gpu, "add")?.launch(1, 1, &[&gpu.unset::<i32>(1)?, &0, &1]);
    assert_eq!(kinds(&unset)?, [Kind::UninitializedRead]);
    assert_eq!(kinds(&|gpu| gpu.unset::<i32>(4)?.to_vec().map(drop))?, [Kind::UnwrittenOutput]);
    let rows = |threads: u32| {
        move |gpu: &Device| {
            let rows = gpu.pitched(2, 3)?;
            rows.write(&[0; 6])?;
            kernel(gpu, "add")?.launch(1, threads, &[&rows.at(2), &0, &1])?;
            assert_eq!(rows.to_vec()?, [0, 0, 1, 1, 0, 0]);
            Ok(())
        }
    };
    assert_eq!(kinds(&rows(2))?, []);
    assert!(kinds(&rows(3))?.contains(&Kind::PitchPadding));
    Ok(())
}

#[test]
fn arguments_arrive_converted_or_are_refused_with_the_signature() -> Result<()> {
    let gpu = Device::new()?;
    let other = Device::new()?;
    let echo = kernel(&gpu, "echo")?;
    let out = gpu.zeros::<u64>(5)?;
    let pair = Value::fields(&[&9u16, &out]);
    let fitting: [&dyn Argument; 5] = [&out, &true, &200usize, &1.5, &pair];
    echo.launch(1, 1, &fitting)?;
    assert_eq!(out.to_vec()?, [1, 200, 1.5f32.to_bits().into(), 9, out.address()]);

    let misfits: [(usize, &dyn Argument, &str); 8] = [
        (0, &1usize, "`void* out` cannot take the u64 1"),
        (0, &other.zeros::<u64>(5)?, "belongs to another device"),
        (1, &2, "out of the parameter's range"),
        (2, &-1, "out of the parameter's range"),
        (2, &2.0, "give it a whole number"),
        (3, &1e300, "out of the parameter's range"),
        (3, &out, "give it a number"),
        (4, &[0u8; 12], "it takes 16 bytes, not 12"),
    ];
    for (position, argument, expected) in misfits {
        let mut arguments = fitting;
        arguments[position] = argument;
        let message = echo.launch(1, 1, &arguments).unwrap_err().to_string();
        assert!(
            message.contains(expected) && message.contains("unsigned char byte, float real, Pair pair)"),
            "{message}"
        );
    }
    let message = kernel(&gpu, "add")?.launch(1, 1, &[&gpu.zeros::<f32>(1)?, &0, &0]).unwrap_err().to_string();
    assert!(message.contains("give it a buffer of i32"), "{message}");
    echo.launch(1, 1, &fitting)
}

#[test]
fn a_kernel_is_found_by_any_name_that_is_its_alone() -> Result<()> {
    let gpu = Device::new()?;
    assert_eq!(kernel(&gpu, "lab::tile< 32 >")?.symbol(), "_ZN3lab4tileILj32EEEvv");
    assert_eq!(kernel(&gpu, "tile<16>")?.symbol(), "_ZN3lab4tileILj16EEEvv");
    assert_eq!(kernel(&gpu, "scale(double *)")?.symbol(), "_Z5scalePd");
    for name in ["tile", "lab::tile", "scale"] {
        assert!(kernel(&gpu, name).unwrap_err().to_string().contains("names 2 kernels"), "{name}");
    }
    Ok(())
}

#[test]
fn no_failure_passes_for_a_clean_report() {
    let outcome = warpglass::check(|gpu| kernel(gpu, "strange")?.launch(1, 1, &[]).or(Ok(())));
    assert!(matches!(&outcome, Err(Error::Stopped(report)) if report.status == Status::Unsupported), "{outcome:?}");
    assert!(matches!(warpglass::check(|gpu| gpu.load_ptx("int main() {}").map(drop)), Err(Error::Compile { .. })));
    assert!(matches!(warpglass::check(|gpu| kernel(gpu, "absent").map(drop)), Err(Error::Refused(_))));
    assert!(matches!(
        Options::new().max_memory(4096).check(|gpu| gpu.zeros::<u8>(5000).map(drop)),
        Err(Error::Refused(_))
    ));
    assert!(matches!(Options::new().gpu("voodoo2").open(Mode::Run), Err(Error::Refused(_))));

    let too_large = |gpu: &Device| kernel(gpu, "greet")?.launch(1, 2048, &[]);
    assert!(matches!(warpglass::profile(too_large), Err(Error::Failed(_))));
    assert_eq!(Options::new().allow(Kind::ApiError).check(too_large).unwrap().status, Status::ProgramFailed);
    let idle = warpglass::check(|_| Ok(())).unwrap();
    assert!(std::panic::catch_unwind(|| idle.assert_clean()).is_err());
}

#[test]
fn kernels_print_and_run_as_machine_code_with_no_command() -> Result<()> {
    let gpu = Options::new().engine(Engine::Jit).open(Mode::Run)?;
    kernel(&gpu, "greet")?.launch(1, 2, &[])?;
    assert_eq!([gpu.printed(), gpu.printed()], ["hi\nhi\n", ""]);
    assert_eq!(gpu.finish()?.launch_count, 1);
    Ok(())
}

fn launch_body(gpu: &Device, threads: u32, body: &str) -> Result<()> {
    let ptx = format!(".version 8.0\n.target sm_75, debug\n.address_size 64\n.entry k() {{ {body} ret; }}");
    gpu.load_ptx(&ptx)?.kernel("k")?.launch(1, threads, &[])
}

#[test]
fn a_kernel_too_long_for_the_race_detector_is_not_wholly_checked() -> Result<()> {
    let body = format!(".shared .u32 x;\n{}", "st.shared.u32 [x], 1;\n".repeat((1 << 16) + 1));
    let screened = warpglass::check(|gpu| launch_body(gpu, 1, &body))?;
    assert!(screened.is_whole(), "{screened}");

    // No screen passes a fence, so the detector is needed.
    let report = warpglass::check(|gpu| launch_body(gpu, 1, &format!("{body} membar.gl;")))?;
    let gaps: Vec<_> = report.unchecked.iter().map(|gap| (gap.reason, &*gap.kernels[0])).collect();
    assert!(!report.is_whole() && gaps == [(Gap::ManyInstructions, "k")], "{report}");
    Ok(())
}

#[test]
fn a_finding_has_its_facts_as_data() -> Result<()> {
    let report =
        Options::new().strict().check(|gpu| kernel(gpu, "add")?.launch(1, 5, &[&gpu.zeros::<i32>(4)?, &0, &1]))?;
    let evidence = report.findings[0].evidence.as_ref().unwrap();
    let object = evidence.object.as_ref().unwrap();
    assert_eq!(evidence.threads, [Witness { block: [0; 3], thread: Some([4, 0, 0]) }]);
    assert_eq!(
        (evidence.operation, evidence.bytes, object.offset, object.size),
        (Action::Read, Some(4), Some(16), Some(16))
    );
    assert!(report.strict && report.is_whole(), "{report}");
    Ok(())
}

/// The process ends, so the test runs itself again as a child.
#[test]
fn running_out_of_host_memory_ends_the_process_with_the_cause() -> Result<()> {
    const IS_CHILD: &str = "WARPGLASS_TEST_CHILD";
    if env::var_os(IS_CHILD).is_none() {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child.arg("running_out_of_host_memory").env(IS_CHILD, "1").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(125) && said.contains("ran out of host memory"), "{output:?}");
        return Ok(());
    }
    let gpu = Options::new().threads(1).open(Mode::Run)?;
    launch_body(&gpu, 1, "")?;
    let pages: u64 = fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse().unwrap();
    let bytes = pages * 4096 + (64 << 20);
    // SAFETY: the call only reads the limits.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) }, 0);
    // The barrier keeps 500 MB of frames alive at once.
    launch_body(&gpu, 1024, ".local .b8 frame[500000]; st.local.u8 [frame+499999], 1; bar.sync 0;")
}

#[test]
fn output_beyond_what_is_kept_is_dropped_with_a_notice() -> Result<()> {
    let gpu = Device::new()?;
    let module = gpu.load_ptx(&PTX.replace("greeting[4]", "greeting[524289]"))?;
    module.variable::<u8>("greeting")?.write(&[vec![b'x'; 1 << 19], vec![0]].concat())?;
    module.kernel("greet")?.launch(1, 33, &[])?;
    assert_eq!(gpu.printed().len(), 16 << 20);
    assert!(gpu.finish()?.notices.iter().any(|notice| notice.contains("more than 16 MiB")));
    Ok(())
}

#[test]
fn streams_are_ordered_by_events_and_by_nothing_else() -> Result<()> {
    let add_twice = |is_ordered: bool| {
        warpglass::check(|gpu| {
            let add = kernel(gpu, "add")?;
            let data = gpu.zeros::<i32>(32)?;
            let first = gpu.stream()?;
            let second = gpu.stream()?;
            first.launch(&add, 1, 32, &[&data, &0, &1])?;
            if is_ordered {
                second.wait(&first.record()?)?;
            }
            second.launch(&add, 1, 32, &[&data, &0, &2])?;
            assert!(data.to_vec()? == [3; 32] || !is_ordered);
            Ok(())
        })
    };
    add_twice(true)?.assert_clean();
    assert!(add_twice(false)?.has(Kind::MissingSync));
    Ok(())
}

#[test]
fn the_host_must_wait_for_a_non_blocking_stream_and_for_pinned_memory() -> Result<()> {
    for (memory, waits) in
        [(Memory::Device, true), (Memory::Device, false), (Memory::Pinned, true), (Memory::Pinned, false)]
    {
        let report = warpglass::check(|gpu| {
            let stream = gpu.non_blocking_stream()?;
            let from = gpu.upload(&[5, 6])?;
            let to = gpu.unset_in::<i32>(memory, 2)?;
            stream.copy(&to, &from)?;
            if waits {
                stream.synchronize()?;
            }
            assert!(to.to_vec()? == [5, 6] || !waits);
            Ok(())
        })?;
        assert_eq!(report.has(Kind::MissingSync), !waits, "{memory:?}\n{report}");
    }
    Ok(())
}

#[test]
fn a_stream_gives_its_output_and_its_fault_when_it_is_waited_for() -> Result<()> {
    let gpu = Device::new()?;
    let stream = gpu.stream()?;
    stream.launch(&kernel(&gpu, "greet")?, 1, 1, &[])?;
    stream.synchronize()?;
    assert_eq!(gpu.printed(), "hi\n");

    let other = Device::new()?;
    let data = gpu.zeros::<i32>(1)?;
    assert!(matches!(stream.copy(&data, &gpu.zeros(2)?), Err(Error::Refused(_))));
    assert!(matches!(stream.copy(&data, &other.zeros(1)?), Err(Error::Refused(_))));
    assert!(matches!(stream.launch(&kernel(&other, "greet")?, 1, 1, &[]), Err(Error::Refused(_))));
    assert!(matches!(stream.wait(&other.stream()?.record()?), Err(Error::Refused(_))));

    stream.launch(&kernel(&gpu, "add")?, 1, 1, &[&data, &100_000_000, &1])?;
    assert!(matches!(gpu.synchronize(), Err(Error::Failed(report)) if report.has(Kind::OutOfBounds)));
    Ok(())
}

#[test]
fn a_buffer_and_a_device_outlast_the_work_that_is_queued_on_them() -> Result<()> {
    let report = warpglass::check(|gpu| {
        let add = kernel(gpu, "add")?;
        let stream = gpu.non_blocking_stream()?;
        (0..50).try_for_each(|_| stream.launch(&add, 1, 1024, &[&gpu.zeros::<i32>(1024)?, &0, &1]))
    })?;
    report.assert_clean();
    assert!(report.is_whole() && report.launch_count == 50, "{report}");
    Ok(())
}
