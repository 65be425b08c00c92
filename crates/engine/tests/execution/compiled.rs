//! Kernels that are made to try machine code: its ways to memory, its masks, and where it hands back.

use fastrand::Rng;
use warpglass_engine::{self as engine, Failure, FaultKind, Launch, Observer, Schedule};

use crate::generator::{INPUT_WORDS, Program};
use crate::{addresses, operations, oracle};

type Outcome = (Result<u64, Failure>, Vec<u32>);

fn run(ptx: &str, input: &[u8], output: usize, shape: (u32, [u32; 3]), observer: Option<&mut dyn Observer>) -> Outcome {
    let mut device = jit::testing::device();
    device.budget = 1 << 20;
    let parameters = [device.buffer(input), device.word_buffer(&vec![0; output])];
    let loaded = device.load(ptx);
    let outcome = device.run_with(&loaded, &parameters, observer, |launch| (launch.grid[0], launch.block) = shape);
    (outcome, device.words(parameters[1]))
}

fn both(ptx: &str, input: &[u8], output: usize, shape: (u32, [u32; 3])) -> Outcome {
    run(ptx, input, output, shape, None)
}

pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("RANDOM_KERNELS").map_or(40, |count| count.parse().unwrap())
}

#[test]
fn random_kernels_give_the_same_bits_in_both_engines() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let program = Program::random(&mut rng);
        let input: Vec<u8> = (0..4 * INPUT_WORDS).map(|_| rng.u8(..)).collect();
        let (outcome, output) = both(&program.ptx(), &input, program.output_words(), (program.blocks, program.block));
        assert!(output == oracle::expected_output(&program, &input), "seed {seed}: {outcome:?}\n{}", program.ptx());
    }
}

#[test]
fn random_addresses_reach_the_same_bytes_in_both_engines() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let block = addresses::block(&mut rng);
        let ptx = kernel(&addresses::body(&mut rng, block));
        let (outcome, output) = both(&ptx, &[], addresses::OUTPUT_WORDS, (3, block));
        assert!(outcome.is_ok() && output.iter().any(|&word| word != 0), "seed {seed}: {outcome:?}");
        let (_, observed) = run(&ptx, &[], addresses::OUTPUT_WORDS, (3, block), Some(&mut Bystander));
        assert!(observed == output, "seed {seed}\n{ptx}");
    }
}

/// An observed launch computes addresses as they were written.
struct Bystander;

impl Observer for Bystander {
    fn begin(&mut self, _: &ir::Kernel, _: &Launch<'_>, _: &ir::SharedLayout) -> Schedule {
        Schedule::SEQUENTIAL
    }

    fn cluster_begins(&self, _: &[u64], _: u32) -> Box<dyn engine::ClusterObserver + '_> {
        Box::new(Bystander)
    }
}

impl engine::ClusterObserver for Bystander {
    fn hear(&mut self, _: &mut engine::KernelEvent<'_, '_>) {}

    fn end(self: Box<Self>) {}
}

#[test]
fn every_operation_matches_its_definition() {
    let mut rng = Rng::with_seed(2);
    for op in operations::all() {
        let uniform = if rng.u32(..4) == 0 { [true; 3] } else { [false, rng.bool(), rng.bool()] };
        operations::check(op, &mut rng, uniform, jit::testing::device());
    }
}

/// A kernel with `%t` (the thread's number in a block of one or two dimensions), `%in`, `%out`, and shared and local arrays.
pub fn kernel(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 input, .param .u64 output) {{
        .reg .b32 %t, %r<8>; .reg .b64 %in, %out, %d<8>; .reg .pred %p<4>;
        .shared .align 16 .b8 tile[8192]; .local .align 16 .b8 array[32];
        ld.param.u64 %in, [input]; ld.param.u64 %out, [output];
        mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; mov.u32 %r2, %ntid.x; mad.lo.u32 %t, %r1, %r2, %r0;
        {body}\nret;\n}}\n"
    )
}

#[test]
fn accesses_of_every_width_spacing_and_mask_move_the_same_bytes() {
    let mut rng = Rng::with_seed(3);
    let input: Vec<u8> = (0..8192).map(|_| rng.u8(..)).collect();
    let items =
        [("u8", "%r4", 1), ("u16", "%r4", 2), ("u32", "%r4", 4), ("u64", "%d4", 8), ("v2.u16", "{%r4, %r5}", 4)];
    for (ty, value, bytes) in
        items.into_iter().chain([("v4.u32", "{%r4, %r5, %r6, %r7}", 16), ("v2.u64", "{%d4, %d5}", 16)])
    {
        for spacing in [bytes, 3 * bytes] {
            let block = rng.choice([[64, 1, 1], [16, 4, 1], [8, 8, 1]]).unwrap();
            let lanes = rng.u32(33..64);
            let body = format!(
                "setp.ge.u32 %p0, %t, {lanes}; @%p0 bra skip;
                mad.wide.u32 %d0, %t, {spacing}, %in; ld.global.{ty} {value}, [%d0+16];
                st.local.{ty} [array+16], {value}; ld.local.{ty} {value}, [array+16];
                mov.u32 %r3, tile; mad.lo.u32 %r3, %t, {spacing}, %r3; st.shared.{ty} [%r3+32], {value};
                skip: bar.sync 0; mov.u32 %r3, tile; mad.lo.u32 %r3, %t, {spacing}, %r3; ld.shared.{ty} {value}, [%r3+32];
                mad.wide.u32 %d1, %t, {spacing}, %out; st.global.{ty} [%d1], {value};
                @%p0 ret; mad.wide.u32 %d0, %r1, 16, %in; ld.global.{ty} {value}, [%d0];
                st.global.{ty} [%d1+4096], {value}; st.global.{ty} [%out+8176], {value};"
            );
            let (outcome, output) = both(&kernel(&body), &input, 2048, (2, block));
            assert!(outcome.is_ok() && output[0].to_le_bytes()[0] == input[16], "{body}");
        }
    }
}

#[test]
fn warp_primitives_agree_with_all_lanes_and_with_some() {
    let body = "ld.u32 %r7, [%in]; mul.lo.u32 %r3, %t, 77; shfl.sync.up.b32 %r4|%p1, %r3, 3, 0x1000, -1; selp.u32 %r4, %r4, 5, %p1;
        shfl.sync.bfly.b32 %r5, %r4, 9, 31, -1; bar.warp.sync -1; shfl.sync.idx.b32 %r6, %r5, %r7, 31, -1;
        setp.lt.u32 %p2, %r5, 999; vote.sync.ballot.b32 %r7, %p2, -1;
        mad.wide.u32 %d1, %t, 16, %out; st.v4.u32 [%d1], {%r4, %r5, %r6, %r7};";
    assert!(both(&kernel(body), &[39, 0, 0, 0], 200, (1, [50, 1, 1])).0.is_ok());
}

#[test]
fn an_index_passes_up_to_either_end_of_its_buffer_and_no_further() {
    // The first block finds the region, so the second meets the machine code's own test.
    let start = "mov.u32 %r6, %ctaid.x; mul.lo.u32 %r5, %t, 13; mul.wide.u32 %d2, %r6, 4; mul.lo.u32 %r7, %r6, EXCESS;";
    for base in ["add.u64 %d1, %out, 128;", "add.u64 %d1, %out, 128; shr.u64 %d2, %d2, 3; add.u64 %d1, %d1, %d2;"] {
        for index in [
            "add.u32 %r3, %t, %r7; add.u32 %r3, %r3, 4;",
            "sub.u32 %r3, %t, %r7; sub.u32 %r3, %r3, 32;",
            "sub.u32 %r3, 31, %t; sub.u32 %r3, %r3, %r7;",
            "and.b32 %r3, %r5, 63; add.u32 %r3, %r3, %r7; add.u32 %r3, %r3, 4;",
            "and.b32 %r3, %r5, 63; sub.u32 %r3, %r3, %r7; sub.u32 %r3, %r3, 32;",
            "add.u32 %r4, %r7, 68; rem.u32 %r3, %r5, %r4;",
            "add.u32 %r4, %r7, 67; min.u32 %r3, %r5, %r4;",
            "shl.b32 %r4, %r7, 31; or.b32 %r4, %r4, 63; mul.lo.u32 %r5, %r5, -77; and.b32 %r3, %r5, %r4;",
        ] {
            let outcomes = ["0", "1"].map(|excess| {
                let body = format!("{start} {base} {index} mad.wide.s32 %d1, %r3, 4, %d1; st.global.u32 [%d1], %t;");
                both(&kernel(&body.replace("EXCESS", excess)), &[], 100, (2, [64, 1, 1])).0
            });
            let [Ok(_), Err(Failure::Fault(fault))] = &outcomes else { panic!("{base} {index}: {outcomes:?}") };
            assert!(matches!(fault.kind, FaultKind::IllegalAddress(_)) && fault.thread.block == 1, "{base} {index}");
        }
    }
}

#[test]
fn a_nan_leaves_a_loop_canonical_unless_no_round_has_touched_it() {
    const ODD_NAN: u32 = 0xffc0_1234;
    for (start, untouched) in [("mov.b32 %r4, 0;", 0), ("ld.global.b32 %r4, [%in];", ODD_NAN)] {
        let body = format!(
            "{start} and.b32 %r3, %t, 3; setp.eq.u32 %p0, %r3, 0; @%p0 bra done;
            again: mul.lo.u32 %r5, %r3, %t; and.b32 %r5, %r5, 7; mad.wide.u32 %d0, %r5, 4, %in; ld.global.b32 %r5, [%d0];
            add.f32 %r4, %r4, %r5; sub.u32 %r3, %r3, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra again;
            done: mad.wide.u32 %d1, %t, 4, %out; st.global.b32 [%d1], %r4;"
        );
        let (_, output) = both(&kernel(&body), &ODD_NAN.to_le_bytes().repeat(8), 64, (2, [64, 1, 1]));
        assert_eq!(output, [untouched, 0x7fff_ffff, 0x7fff_ffff, 0x7fff_ffff].repeat(16));
    }
}

#[test]
fn blocks_that_follow_each_other_in_machine_code_keep_their_indices_and_their_clocks() {
    // Some blocks are long, and some hand a warp back at a barrier that is no plain one.
    let body = "mov.u32 %r3, %ctaid.y; mov.u32 %r4, %ctaid.x; mad.lo.u32 %r3, %r3, 40, %r4; rem.u32 %r5, %r3, 13;
        mov.u32 %r6, 0; again: add.u32 %r6, %r6, 1; setp.le.u32 %p0, %r6, %r5; @%p0 bra again;
        setp.eq.u32 %p1, %r5, 7; @%p1 bar.sync 1; BARRIER
        mul.lo.u32 %r6, %r6, %r4; mad.wide.u32 %d1, %r3, 4, %out; red.global.add.u32 [%d1], %r6;";
    for (threads, barrier, words) in [(32, "", 120), (7, "", 120), (80, "bar.sync 0;", 120), (80, "", 99)] {
        let mut device = jit::testing::device();
        let parameters = [0, device.word_buffer(&vec![0; words])];
        let loaded = device.load(&kernel(&body.replace("BARRIER", barrier)));
        let outcome = device.run_with(&loaded, &parameters, None, |launch| {
            launch.grid = [40, 3, 1];
            launch.block = [threads, 1, 1];
        });
        let expected: Vec<u32> = (0..words as u32).map(|block| threads * (block % 13 + 1) * (block % 40)).collect();
        assert_eq!(device.words(parameters[1]), expected);
        let guilty = if let Err(Failure::Fault(fault)) = outcome { fault.thread.block } else { 120 };
        assert_eq!(guilty, words as u64);
    }
}

#[test]
fn a_product_that_is_added_to_a_constant_is_rounded_down_however_small_it_is() {
    let mut rng = Rng::with_seed(4);
    let edges = [0.0, -0.0, 1e-30, -1e-30, 1e-45, -1e-45, 0.5, -0.5, 1.0, -3.0];
    let mut factor = |_| if rng.bool() { rng.choice(edges).unwrap() } else { 40.0 * rng.f32() - 20.0 };
    let mut factors: Vec<f32> = (0..2048).map(&mut factor).collect();
    factors[2000] = 1e30;
    factors[1900] = f32::NAN;
    let input: Vec<u8> = factors.iter().flat_map(|factor| factor.to_le_bytes()).collect();
    for addend in [12_582_913f32, 8_388_608.0, 1.5].map(f32::to_bits) {
        let body = format!(
            "mad.wide.u32 %d0, %t, 8, %in; ld.global.v2.u32 {{%r4, %r5}}, [%d0];
            fma.rm.f32 %r4, %r4, %r5, 0f{addend:08x}; mad.wide.u32 %d1, %t, 4, %out; st.global.u32 [%d1], %r4;"
        );
        let op = ir::Arith::Fma(numeric::FloatMode { rounding: numeric::Rounding::Down, ..numeric::FloatMode::F32 });
        let exact = |pair: &[f32]| op.eval([pair[0].to_bits(), pair[1].to_bits(), addend].map(u64::from)) as u32;
        assert_eq!(
            both(&kernel(&body), &input, 1024, (1, [1024, 1, 1])).1,
            Vec::from_iter(factors.chunks(2).map(exact))
        );
    }
}

#[test]
fn the_rows_of_a_ragged_block_reach_their_items_and_no_others() {
    for (width, height, (ty, value, bytes)) in
        [(20, 8, ("u32", "%r4", 4)), (9, 7, ("u64", "%d4", 8)), (33, 2, ("u32", "%r4", 4)), (5, 9, ("u32", "%r4", 4))]
    {
        // Three blocks tile a picture whose last columns are missing, and whose rows end where the buffers do.
        let columns = 3 * width - 2;
        let body = format!(
            "mov.u32 %r3, %ctaid.x; mad.lo.u32 %r3, %r3, %r2, %r0; setp.ge.u32 %p0, %r3, {columns}; @%p0 ret;
            mad.lo.u32 %r3, %r1, {columns}, %r3; mad.wide.u32 %d0, %r3, {bytes}, %in; ld.global.{ty} {value}, [%d0];
            mad.wide.u32 %d0, %r1, 4, %in; ld.global.u32 %r5, [%d0]; setp.eq.u32 %p1, %r5, %r1; @!%p1 trap;
            mad.wide.u32 %d1, %r3, {bytes}, %out; st.global.{ty} [%d1], {value};"
        );
        let words: Vec<u32> = (0..columns * height * bytes / 4).collect();
        let (outcome, output) =
            both(&kernel(&body), bytemuck::cast_slice(&words), words.len(), (3, [width, height, 1]));
        assert!(outcome.is_ok() && output == words, "{width} x {height}: {outcome:?}");
    }
}

#[test]
fn lanes_that_end_inside_a_branch_stay_out_of_what_follows() {
    let body = "setp.ge.u32 %p0, %t, 40; @%p0 bra join; st.global.u32 [%out+400], 1; and.b32 %r3, %t, 3;
        setp.eq.u32 %p1, %r3, 0; @%p1 ret; st.global.u32 [%out+404], 1;
        join: bar.sync 0; mad.wide.u32 %d1, %t, 4, %out; red.global.add.u32 [%d1], 1;";
    let (_, output) = both(&kernel(body), &[], 102, (2, [64, 1, 1]));
    assert_eq!(output[..64], Vec::from_iter((0..64).map(|thread| if thread < 40 && thread % 4 == 0 { 0 } else { 2 })));
}

#[test]
fn faults_deadlocks_and_stops_name_the_same_thread_and_place() {
    for body in [
        "mov.u32 %r3, %ctaid.x; mad.lo.u32 %r3, %r3, 64, %t; mad.wide.u32 %d1, %r3, 4, %out; st.global.u32 [%d1], %t;",
        "mov.u32 %r3, %ctaid.x; mad.lo.u32 %r3, %t, 4, %r3; cvt.u64.u32 %d1, %r3; add.u64 %d1, %d1, %out; ld.u32 %r4, [%d1];",
        "mov.u32 %r3, tile; mad.lo.u32 %r3, %t, 4, %r3; ld.shared.u32 %r4, [%r3]; ld.shared.u32 %r4, [%r3+8000];",
        "mov.u32 %r3, %ctaid.x; shl.b32 %r3, %r3, 5; mov.u32 %r4, array; add.u32 %r3, %r3, %r4; st.local.u32 [%r3], %t;",
        "spin: ld.volatile.u32 %r3, [%out]; setp.eq.u32 %p0, %r3, 0; @%p0 bra spin;",
        // How far an endless loop gets before it is stopped depends on the length of a turn.
        "mov.u32 %r3, 0; again: add.u32 %r3, %r3, 1; min.u32 %r4, %r3, 9; st.global.u32 [%out], %r4; bra again;",
        "again: setp.lt.u32 %p0, %r0, 7; @%p0 bra again; st.global.u32 [%out], 1; bra again;",
    ] {
        assert!(both(&kernel(body), &[], 100, (2, [64, 1, 1])).0.is_err(), "{body}");
    }
}
