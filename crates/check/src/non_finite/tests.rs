//! Kernels in PTX, for optimised code and for the second run itself. Each statement is on the line of its position.

use std::sync::Arc;

use gpu::{AllocationRequest, Config, LaunchShape, MemoryKind, Platform, PtxSource, StreamId};
use report::{Gap, Kind, Mode, Policy, Recorder, Report, RunOutcome, Settings};

use crate::Checker;
use crate::host::tests::Silent;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"test.cu\"
    .extern .func (.param .b64 pointer) malloc(.param .b64 bytes);\n";
/// Leaves the address of the thread's own float in `%at`, and that float in `%x`.
const PROLOGUE: &str = ".reg .b64 %at, %d; .reg .b32 %t, %x, %y, %r<4>; .reg .b16 %h<2>; .reg .pred %p;
    ld.param.u64 %at, [a]; mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 4, %at; ld.global.f32 %x, [%at];";
const STORE: &str = "st.global.f32 [%at], %y;";
/// With this, a launch cannot run again. So it has a gap just if its watch has seen something.
const ALLOCATE: &str = "{ .param .b64 n; .param .b64 p; st.param.b64 [n], 8; call.uni (p), malloc, (n); }";

/// Runs one thread for each of the numbers. Gives the report, and what has become of them.
fn run(statements: &[&str], numbers: &[f32]) -> (Report, Vec<f32>) {
    let records = tempfile::NamedTempFile::new().unwrap();
    let recorder = Arc::new(Recorder::new(Some(records.path())));
    let settings = Settings { mode: Mode::Check, ..Settings::default() };
    let observer = Some(Box::new(Checker::new(&settings, &recorder)) as _);
    let config = Config { settings, recorder, host: Box::new(Silent), observer, compiler: None };
    let platform = Platform::new(config).unwrap();
    let call = platform.call("test");

    let mut bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    let address = call.allocate(AllocationRequest::new(MemoryKind::Device, bytes.len() as u64)).unwrap().address;
    call.write(address, &bytes).unwrap();
    let lines = statements.iter().zip(1..).map(|(statement, line)| format!(".loc 1 {line} 1\n{statement}\n"));
    let ptx = format!("{HEADER}.entry test(.param .u64 a) {{\n{PROLOGUE}\n{}ret;\n}}", lines.collect::<String>());
    let module = call.load(vec![PtxSource { ptx, build_options: String::new() }]).unwrap();
    let kernel = call.kernel(&module, "test").unwrap();
    let shape = LaunchShape::new([1; 3], [numbers.len() as u32, 1, 1]);
    call.launch(&kernel, shape, address.to_le_bytes().into(), StreamId::DEFAULT).unwrap();
    call.read(address, &mut bytes).unwrap();

    let outcome = RunOutcome { mode: Mode::Check, ..RunOutcome::default() };
    let report = report::gather(report::read_records(records.path()), outcome, &Policy::default());
    (report, bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect())
}

/// The line, count and message of each finding.
fn findings(statements: &[&str], numbers: &[f32]) -> Vec<String> {
    let findings = run(statements, numbers).0.findings.into_iter();
    findings.map(|it| format!("{} x{}: {}", it.locations[0].line, it.count, it.message)).collect()
}

fn rings(statements: &[&str], numbers: &[f32]) -> bool {
    let (report, _) = run(&[statements, &[ALLOCATE]].concat(), numbers);
    report.unchecked.iter().any(|unchecked| unchecked.reason == Gap::UntracedValues)
}

#[test]
fn the_second_run_starts_from_the_same_memory_and_leaves_no_trace() {
    let reciprocal = ["sub.f32 %x, %x, 0f3F800000;", "rcp.rn.f32 %y, %x;", STORE];
    // No screen passes a fence.
    for fence in ["", "fence.sc.gpu;"] {
        let (report, numbers) = run(&[&reciprocal[..], &[fence]].concat(), &[2.0, 1.0, 5.0]);
        assert_eq!(numbers, [1.0, f32::INFINITY, 0.25]);
        let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
        assert_eq!((finding.count, finding.evidence.as_ref().unwrap().threads[0].thread), (1, Some([1, 0, 0])));
    }
}

#[test]
fn the_thread_that_is_named_is_one_whose_value_is_kept() {
    let statements = ["sqrt.rn.f32 %y, %x;", "setp.ne.u32 %p, %t, 0; @%p st.global.f32 [%at], %y;"];
    assert_eq!(
        findings(&statements, &[-1.0, 4.0, -9.0]),
        ["1 x1: `sqrt(-9)` makes a NaN, which reaches global memory"]
    );
}

#[test]
fn an_optimised_logarithm_of_zero_is_no_mask() {
    let logarithm = [
        "add.f32 %y, %x, 0fBF800000; setp.lt.u32 %p, %x, 0x7f800000; @%p bra DONE;
         fma.rn.f32 %y, %x, 0f7F800000, 0f7F800000;
         DONE: setp.eq.f32 %p, %x, 0f00000000; selp.f32 %y, 0fFF800000, %y, %p;",
        STORE,
    ];
    assert_eq!(findings(&logarithm, &[0.0]), ["1 x1: `log(0)` makes an infinity, which reaches global memory"]);
    assert_eq!(findings(&logarithm, &[-2.0]), ["1 x1: `log(-2)` makes a NaN, which reaches global memory"]);
    assert_eq!(findings(&logarithm, &[1.0, f32::INFINITY, f32::NAN]), [""; 0]);
}

#[test]
fn a_quick_division_is_told_with_its_own_operands() {
    let statements = ["div.full.f32 %y, 0f40400000, %x;", STORE];
    assert_eq!(findings(&statements, &[0.0]), ["1 x1: `3 / 0` makes an infinity, which reaches global memory"]);
}

#[test]
fn a_float_that_is_rounded_by_hand_is_followed() {
    let statements = ["mul.f32 %y, %x, %x;", "add.u32 %y, %y, 0x7fff; shr.u32 %y, %y, 16; st.global.u16 [%at], %y;"];
    let message = "1 x1: `1e30 * 1e30` overflows `float`, and the infinity reaches global memory";
    assert_eq!(findings(&statements, &[1e30, 2.0]), [message]);
}

#[test]
fn dividing_by_an_overflow_counts_only_if_the_quotient_is_far_off() {
    let norm = ["mul.f32 %y, %x, %x;", "sqrt.rn.f32 %y, %y; div.rn.f32 %y, %x, %y;", STORE];
    let message = "1 x1: `1e30 * 1e30` overflows `float`, which spoils a result in global memory";
    assert_eq!(findings(&norm, &[1e30]), [message]);
    let silu = ["ex2.approx.f32 %y, %x; fma.rn.f32 %y, %y, %y, 0f3F800000; div.rn.f32 %y, %x, %y;", STORE];
    assert_eq!(findings(&silu, &[70.0, 200.0]), [""; 0]);
}

#[test]
fn what_comes_of_a_stray_load_is_not_reported_again() {
    let statements = ["ld.global.f32 %x, [%at+64];", "div.rn.f32 %y, %x, %x;", STORE];
    let kinds: Vec<_> = run(&statements, &[1.0]).0.findings.iter().map(|finding| finding.kind).collect();
    assert_eq!(kinds, [Kind::OutOfBounds]);
}

#[test]
fn integers_copies_and_masks_cost_no_second_run() {
    assert!(rings(&["add.f32 %y, %x, %x;", STORE], &[3e38]));
    assert!(!rings(&["add.f32 %y, %x, %x;", STORE], &[1.0]));
    assert!(!rings(&["add.f32 %x, %x, %x; cvt.rzi.s32.f32 %y, %x;", STORE], &[-0.5]));
    assert!(!rings(&["mov.b32 %y, %x;", STORE], &[f32::NAN]));
    let mask = ["setp.lt.f32 %p, %x, 0f00000000; add.f32 %y, %x, %x; selp.f32 %y, 0fFF800000, %y, %p;", STORE];
    assert!(!rings(&mask, &[-1.0, 1.0]));
    assert!(rings(&mask, &[-1.0, 3e38]));
}

#[test]
fn floats_and_halves_in_shared_memory_are_not_taken_for_each_other() {
    let statements = [
        ".shared .b32 tile[2]; add.f32 %y, %x, %x; st.volatile.shared.f32 [tile], %y;",
        "cvt.rn.f16.f32 %h0, %x; st.volatile.shared.b16 [tile+4], %h0;",
        "ld.volatile.shared.f32 %y, [tile];",
        STORE,
    ];
    // The lower half of its double is a half's NaN.
    assert!(!rings(&statements, &[f32::from_bits(0x3f80_7fff)]));
    assert!(rings(&statements, &[1e5]));
}

#[test]
fn a_given_nan_in_a_tensor_cores_sum_hides_no_other_element() {
    let count = |numbers: &[f32]| {
        // Each product is 2^127 times itself.
        let product = "mov.b32 %t, 0x7f007f00; mov.b32 %y, 0x7fffffff;
             mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%r0, %r1, %r2, %r3}, {%t, %t}, {%t}, {%y, %y, %y, %x};";
        let (report, _) = run(&[product, "st.global.f32 [%at], %r3;"], numbers);
        report.findings.iter().map(|finding| finding.count).sum::<u64>()
    };
    let mut numbers = [f32::NAN; 32];
    assert_eq!(count(&numbers), 0);
    numbers[31] = 1.0;
    assert_eq!(count(&numbers), 1);
}
