//! Kernels in PTX, for what the compiler cannot be made to write. Each statement is on the line of its position.

use std::sync::Arc;

use gpu::{AllocationRequest, Call, Config, LaunchShape, MemoryKind, Platform, PtxSource, StreamId};
use report::{Finding, Kind, Mode, Policy, Recorder, RunOutcome, Settings};

use crate::Checker;

const HEADER: &str =
    ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"test.cu\"\n.file 2 \"/usr/include/__atomic/ptx.h\"\n";
/// Leaves the parameters in `%a` and `%b`, the lane in `%t`, and the address of its word of each in `%at` and `%bt`.
const PROLOGUE: &str = ".reg .b64 %a, %b, %at, %bt, %d<4>; .reg .b32 %t, %r<8>; .reg .pred %p<3>;
    ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; mov.u32 %t, %tid.x;
    mad.wide.u32 %at, %t, 4, %a; mad.wide.u32 %bt, %t, 4, %b;";

struct Silent;

impl gpu::HostProcess for Silent {
    fn print(&self, _: &[u8]) {}

    fn complain(&self, _: &[u8]) {}
}

/// Runs `program` on two devices. Kernels whose name starts with `unchecked` are left out.
fn check(program: impl FnOnce(&Call<'_>)) -> Vec<Finding> {
    let records = tempfile::NamedTempFile::new().unwrap();
    let recorder = Arc::new(Recorder::new(Some(records.path())));
    let settings = Settings { mode: Mode::Check, gpus: 2, kernel: Some("^[^u]".into()), ..Settings::default() };
    let observer = Some(Box::new(Checker::new(&settings, &recorder)) as _);
    let platform =
        Platform::new(Config { settings, recorder, host: Box::new(Silent), observer, compiler: None }).unwrap();
    program(&platform.call("test"));
    platform.call("test").synchronize().unwrap();
    report::gather(report::read_records(records.path()), RunOutcome::default(), &Policy::default()).findings
}

fn unset(call: &Call<'_>, bytes: u64) -> u64 {
    call.allocate(AllocationRequest::new(MemoryKind::Device, bytes)).unwrap().address
}

fn filled(call: &Call<'_>, bytes: usize, value: u8) -> u64 {
    let address = unset(call, bytes as u64);
    call.write(address, &vec![value; bytes]).unwrap();
    address
}

/// Runs one warp of a kernel in the user's file, or in the library's if that is its name.
fn launch(call: &Call<'_>, name: &str, statements: &[&str], parameters: [u64; 2]) {
    let file = if name == "library" { 2 } else { 1 };
    let lines = statements.iter().zip(1..).map(|(statement, line)| format!(".loc {file} {line} 1\n{statement}\n"));
    let body: String = lines.collect();
    let ptx = format!("{HEADER}.entry {name}(.param .u64 a, .param .u64 b) {{\n{PROLOGUE}\n{body}ret;\n}}");
    let module = call.load(vec![PtxSource { ptx, build_options: String::new() }]).unwrap();
    let kernel = call.kernel(&module, name).unwrap();
    let shape = LaunchShape::new([1; 3], [32, 1, 1]);
    call.launch(&kernel, shape, parameters.map(u64::to_le_bytes).concat(), StreamId::DEFAULT).unwrap();
}

/// The kind, lines and count of each finding.
fn summary(findings: Vec<Finding>) -> Vec<(Kind, Vec<u32>, u64)> {
    let lines = |finding: &Finding| {
        let in_kernel = finding.locations.iter().filter(|place| !place.file.ends_with(".rs"));
        in_kernel.map(|place| place.line).collect()
    };
    findings.iter().map(|finding| (finding.kind, lines(finding), finding.count)).collect()
}

/// Runs the statements with `%a` pointing to 128 unset bytes, and `%b` to as many that are set.
fn findings_of(statements: &[&str]) -> Vec<(Kind, Vec<u32>, u64)> {
    summary(check(|call| launch(call, "kernel", statements, [unset(call, 128), filled(call, 128, 1)])))
}

#[test]
fn invalid_lanes_are_counted_and_read_zero_while_the_others_go_on() {
    let findings = check(|call| {
        let input = filled(call, 119, 7);
        let output = filled(call, 128, 9);
        let mut result = [0; 128];
        launch(call, "kernel", &["ld.global.u32 %r0, [%at];", "st.global.u32 [%bt], %r0;"], [input, output]);
        call.read(output, &mut result).unwrap();
        assert_eq!((&result[..116], &result[116..]), (&[7; 116][..], &[0; 12][..]));
    });
    assert_eq!(summary(findings), [(Kind::OutOfBounds, vec![1], 3)]);
}

#[test]
fn only_the_used_bytes_of_a_widened_load_count() {
    let widened = |mask: u32| {
        let load = format!(".pragma \"used_bytes_mask {mask}\"; ld.global.u32 %r0, [%a+4];");
        let statements = [&*load, "add.u32 %r0, %r0, 1; st.global.u32 [%bt], %r0;"];
        summary(check(|call| launch(call, "kernel", &statements, [filled(call, 7, 1), unset(call, 128)])))
    };
    assert_eq!(widened(7), []);
    assert_eq!(widened(15), [(Kind::OutOfBounds, vec![1], 32)]);
}

#[test]
fn another_devices_memory_needs_peer_access() {
    let findings = check(|call| {
        let theirs = filled(&call.on(1).unwrap(), 128, 1);
        call.on(1).unwrap().synchronize().unwrap();
        launch(call, "kernel", &["ld.u32 %r0, [%at];"], [theirs, 0]);
        call.set_peer_access(1, true).unwrap();
        launch(call, "kernel", &["", "ld.u32 %r0, [%at];"], [theirs, 0]);
    });
    assert_eq!(summary(findings), [(Kind::WrongSpace, vec![1], 32)]);
}

#[test]
fn lanes_may_point_into_different_objects_and_spaces() {
    let statements = [
        ".shared .u32 s[32]; cvta.shared.u64 %d0, s; mad.wide.u32 %d0, %t, 4, %d0;",
        "setp.lt.u32 %p0, %t, 5; selp.b64 %d0, %at, %d0, %p0; setp.gt.u32 %p0, %t, 7; selp.b64 %d0, %bt, %d0, %p0;",
        "ld.u32 %r0, [%d0];",
        "mul.lo.u32 %r0, %r0, 3; st.global.u32 [%bt], %r0;",
    ];
    let mut findings = findings_of(&statements);
    findings.sort_by_key(|finding| finding.2);
    assert_eq!(findings, [3, 5].map(|count| (Kind::UninitializedRead, vec![4, 3], count)));
}

#[test]
fn an_unset_pointer_is_one_bug_and_no_null_pointer() {
    let statements = ["ld.global.u64 %d0, [%a];", "ld.u32 %r0, [%d0];", "setp.eq.u64 %p0, %d0, 0; @%p0 exit;"];
    assert_eq!(findings_of(&statements), [(Kind::UninitializedRead, vec![2, 1, 3], 64)]);
}

#[test]
fn unset_bits_are_told_from_their_neighbours_in_memory() {
    let test_bits = |bits: u32| {
        let test = format!("ld.global.u32 %r1, [%at]; and.b32 %r1, %r1, {bits}; setp.eq.u32 %p0, %r1, 0; @%p0 exit;");
        let set_some =
            "ld.global.u8 %r0, [%at+1]; or.b32 %r0, %r0, 4; st.global.u8 [%at+1], %r0; st.global.u8 [%at+3], 0;";
        findings_of(&[set_some, &test]).len()
    };
    assert_eq!([0xff00_0000, 0x400, 0x800, 0x1, 0x1_0000].map(test_bits), [0, 0, 1, 1, 1]);
}

#[test]
fn a_shuffle_carries_shadows_between_lanes_that_come_by_different_paths() {
    let statements = [
        "setp.lt.u32 %p0, %t, 16; @%p0 bra low;",
        "ld.global.u32 %r0, [%at]; shfl.sync.bfly.b32 %r1, %r0, 16, 31, -1; add.u32 %r1, %r1, 1; st.global.u32 [%bt], %r1; exit;",
        "low: ld.global.u32 %r0, [%bt]; shfl.sync.bfly.b32 %r1, %r0, 16, 31, -1; add.u32 %r1, %r1, 1; st.global.u32 [%bt], %r1;",
    ];
    assert_eq!(findings_of(&statements), [(Kind::UninitializedRead, vec![3, 2], 16)]);
}

#[test]
fn an_unset_term_can_be_taken_out_of_a_sum_again() {
    let load = "ld.global.u32 %r0, [%at]; ld.global.u32 %r1, [%bt];";
    assert_eq!(findings_of(&[load, "add.u32 %r1, %r1, %r0; sub.u32 %r1, %r1, %r0; st.global.u32 [%bt], %r1;"]), []);
    assert_eq!(
        findings_of(&[load, "ld.global.u32 %r1, [%a]; sub.u32 %r1, %r1, %r0; st.global.u32 [%bt], %r1;"]).len(),
        1
    );
}

#[test]
fn an_exchange_copies_but_other_atomics_compute() {
    assert_eq!(findings_of(&["atom.global.exch.b32 %r0, [%at], 1;", "red.global.add.u32 [%at], 1;"]), []);
    assert_eq!(findings_of(&["atom.global.cas.b32 %r0, [%at], 0, 1;"]), [(Kind::UninitializedRead, vec![1], 32)]);
    let operand = ["ld.global.u32 %r0, [%at];", "red.global.add.u32 [%b], %r0;"];
    assert_eq!(findings_of(&operand), [(Kind::UninitializedRead, vec![2, 1], 32)]);
}

#[test]
fn memory_from_alloca_starts_unset_and_ends_with_the_stack() {
    let statements = [
        "alloca.u64 %d0, 16; st.local.u32 [%d0], 1; st.local.u32 [%d0+4096], 1;",
        "ld.local.v2.u32 {%r0, %r1}, [%d0];",
        "add.u32 %r0, %r0, 1; st.global.u32 [%at], %r0;",
        "add.u32 %r1, %r1, 1; st.global.u32 [%bt], %r1;",
    ];
    assert_eq!(findings_of(&statements), [(Kind::OutOfBounds, vec![1], 32), (Kind::UninitializedRead, vec![4, 2], 32)]);
}

#[test]
fn a_library_may_branch_on_its_own_unset_memory_but_not_on_the_users() {
    let statements = [
        ".shared .u32 s; ld.shared.u32 %r0, [s]; setp.eq.u32 %p0, %r0, 77; @%p0 exit;",
        "ld.global.u32 %r0, [%at]; setp.eq.u32 %p0, %r0, 77; @%p0 exit;",
    ];
    let findings = check(|call| launch(call, "library", &statements, [unset(call, 128), 0]));
    assert_eq!(summary(findings), [(Kind::UninitializedRead, vec![2], 32)]);
}

#[test]
fn the_librarys_narrow_atomics_may_take_in_the_whole_word() {
    let statements =
        ["ld.relaxed.gpu.u32 %r0, [%a]; atom.cas.b32 %r0, [%a], %r0, 1;", "ld.relaxed.gpu.u32 %r0, [%a+4];"];
    let findings = check(|call| launch(call, "library", &statements, [unset(call, 2), 0]));
    assert_eq!(summary(findings), [(Kind::OutOfBounds, vec![2], 32)]);
}

#[test]
fn what_an_unchecked_kernel_may_have_written_counts_as_set() {
    let findings = check(|call| {
        let buffers = [unset(call, 128), 0];
        launch(call, "unchecked", &["st.global.u32 [%at], 1;"], buffers);
        launch(call, "kernel", &["red.global.add.u32 [%at], 1;"], buffers);
        launch(call, "kernel", &["", "red.global.add.u32 [%at], 1;"], [unset(call, 128), 0]);
    });
    assert_eq!(summary(findings), [(Kind::UninitializedRead, vec![2], 32)]);
}
