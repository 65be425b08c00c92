//! Traced launches, and attempts on all cores.

use std::sync::Mutex;

use fastrand::Rng;
use ir::SiteId;
use warpglass_engine::testing::TestDevice;
use warpglass_engine::{ClusterObserver, KernelEvent, Launch, Observer, Originals, PointKind, Schedule, Screen};

use crate::addresses;
use crate::compiled::{kernel, seeds};
use crate::generator::{INPUT_WORDS, Program};

/// The block, the warp, its lanes, the site, whether it is an access, and the values of those lanes.
type Note = (u64, u32, u32, SiteId, bool, Vec<u64>);

struct Notebook {
    schedule: Schedule,
    notes: Mutex<Vec<Note>>,
}

impl Notebook {
    fn new(schedule: Schedule) -> Notebook {
        Notebook { schedule, notes: Mutex::default() }
    }
}

impl Observer for Notebook {
    fn begin(&mut self, _: &ir::Kernel, _: &Launch<'_>, _: &ir::SharedLayout) -> Schedule {
        self.schedule
    }

    fn cluster_begins(&self, _: &[u64], _: u32) -> Box<dyn ClusterObserver + '_> {
        Box::new(self)
    }
}

impl Screen for Notebook {
    fn has_doubts(&self) -> bool {
        false
    }
}

impl ClusterObserver for &Notebook {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        let mut notes = self.notes.lock().unwrap();
        match *event {
            KernelEvent::Traced { block, records, .. } => notes.extend(records.map(|record| {
                let lanes = record.lanes.into_iter().filter(|_| !record.values.heads.is_empty());
                let is_access = matches!(record.point.kind, PointKind::Access { .. });
                let values = lanes.map(|lane| record.values.lane(lane)).collect();
                (block, record.warp, record.lanes.0, record.point.site, is_access, values)
            })),
            KernelEvent::Requests { at, request, .. } => {
                let addresses = at.lanes.into_iter().map(|lane| request.addresses[lane]).collect();
                notes.push((at.block, at.warp, at.lanes.0, at.site, true, addresses));
            }
            _ => {}
        }
    }

    fn end(self: Box<Self>) {}
}

struct Case {
    ptx: String,
    input: Vec<u8>,
    output_words: usize,
    blocks: u32,
    block: [u32; 3],
}

impl Case {
    fn random(seed: u64) -> Case {
        let mut rng = Rng::with_seed(seed);
        if seed.is_multiple_of(2) {
            let block = addresses::block(&mut rng);
            let ptx = kernel(&addresses::body(&mut rng, block));
            return Case { ptx, input: Vec::new(), output_words: addresses::OUTPUT_WORDS, blocks: 3, block };
        }
        let program = Program::random(&mut rng);
        let input = (0..4 * INPUT_WORDS).map(|_| rng.u8(..)).collect();
        Case {
            ptx: program.ptx(),
            input,
            output_words: program.output_words(),
            blocks: program.blocks,
            block: program.block,
        }
    }

    /// Gives what `run` does, and the output.
    fn with<T>(
        &self,
        mut device: TestDevice,
        run: impl FnOnce(&warpglass_engine::Kernel, Launch<'_>, &TestDevice) -> T,
    ) -> (T, Vec<u32>) {
        let buffers = [device.buffer(&self.input), device.word_buffer(&vec![0; self.output_words])];
        let parameters = buffers.map(u64::to_le_bytes).concat();
        let loaded = device.load(&self.ptx);
        let launch = Launch { grid: [self.blocks, 1, 1], block: self.block, ..loaded.launch(&parameters) };
        (run(loaded.compiled.as_ref().unwrap_or(&loaded.kernel), launch, &device), device.words(buffers[1]))
    }

    fn notes(&self, device: TestDevice, schedule: Schedule) -> (Vec<Note>, Vec<u32>) {
        self.with(device, |kernel, launch, device| {
            let mut notebook = Notebook::new(schedule);
            kernel.run(&launch, device, Some(&mut notebook)).unwrap();
            notebook.notes.into_inner().unwrap()
        })
    }
}

const TRACED: Schedule = Schedule { is_traced: true, ..Schedule::SEQUENTIAL };

#[test]
fn both_engines_write_the_same_trace_whatever_the_turns() {
    for seed in seeds() {
        let case = Case::random(seed);
        let turn = [7, 60, 1 << 14][seed as usize % 3];
        let turns_per_slice = [1, 5][seed as usize / 4 % 2];
        let schedule = Schedule { turn, turns_per_slice, interleaved_blocks: 2, control_flow: seed % 4 < 2, ..TRACED };
        let expected = case.notes(TestDevice::default(), schedule);
        assert!(!expected.0.is_empty());
        assert!(case.notes(jit::testing::device(), schedule) == expected, "seed {seed}\n{}", case.ptx);
    }
}

#[test]
fn a_trace_has_the_accesses_that_would_have_been_announced() {
    for case in seeds().map(Case::random) {
        let [traced, announced] = [TRACED, Schedule::SEQUENTIAL].map(|schedule| {
            let (notes, output) = case.notes(TestDevice::default(), schedule);
            // A generic request is announced in parts, and by offsets.
            let lanes = |(block, warp, lanes, site, _, addresses): Note| {
                let lanes = warpglass_engine::Lanes(lanes).into_iter();
                lanes.zip(addresses).map(move |(lane, address)| (block, warp, lane, site, address as u32))
            };
            let mut accesses: Vec<_> = notes.into_iter().filter(|note| note.4).flat_map(lanes).collect();
            accesses.sort_unstable();
            (accesses, output)
        });
        assert!(traced == announced, "{}", case.ptx);
    }
}

/// Each thread stores to a word of its own, and adds a float to one of four.
const SUMS: &str = "mov.u32 %r3, %ctaid.x; mad.lo.u32 %r3, %r3, 64, %t; mad.wide.u32 %d1, %r3, 4, %out;
    st.global.u32 [%d1+16], %r3; cvt.rn.f32.u32 %r4, %r3; sqrt.rn.f32 %r4, %r4;
    and.b32 %r5, %t, 3; mad.wide.u32 %d2, %r5, 4, %out; atom.global.add.f32 %r6, [%d2], %r4;";

fn sums(body: &str) -> Case {
    Case { ptx: kernel(body), input: Vec::new(), output_words: 4 + 64 * 3000, blocks: 3000, block: [64, 1, 1] }
}

#[test]
fn an_attempt_on_any_number_of_threads_leaves_the_bits_of_a_run_in_order() {
    let case = sums(SUMS);
    let (_, expected) = case.with(TestDevice::default(), |kernel, launch, device| kernel.run(&launch, device, None));
    for (cpu_threads, schedule) in [(1, TRACED), (2, TRACED), (7, TRACED), (3, Schedule::SEQUENTIAL)] {
        let (outcome, output) = case.with(jit::testing::device(), |kernel, launch, device| {
            kernel.attempt(
                &Launch { cpu_threads, ..launch },
                device,
                &mut Notebook::new(schedule),
                &Originals::default(),
            )
        });
        assert!(matches!(outcome, Some(Ok(_))) && output == expected, "{cpu_threads} threads");
    }
}

#[test]
fn blocks_with_more_atomics_than_can_wait_still_apply_them_in_order() {
    let body = "mov.u32 %r3, %ctaid.x; cvt.rn.f32.u32 %r4, %r3; add.f32 %r4, %r4, 0f3dcccccd; mov.u32 %r5, 0;
        again: red.global.add.f32 [%out], %r4; add.u32 %r5, %r5, 1; setp.lt.u32 %p0, %r5, 9000; @%p0 bra again;";
    let case = Case { blocks: 3, ..sums(body) };
    let (_, expected) = case.with(jit::testing::device(), |kernel, launch, device| kernel.run(&launch, device, None));
    let (outcome, output) = case.with(jit::testing::device(), |kernel, launch, device| {
        kernel.attempt(&Launch { cpu_threads: 3, ..launch }, device, &mut Notebook::new(TRACED), &Originals::default())
    });
    assert!(matches!(outcome, Some(Ok(_))) && output[0] == expected[0] && output[0] != 0);
}

#[test]
fn an_attempt_that_is_given_up_can_be_undone() {
    let in_last_block = "mov.u32 %r7, %ctaid.x; setp.eq.u32 %p0, %r7, 2999;";
    for trouble in [
        "@%p0 st.global.u32 [%d1+4096], %t;",
        "@%p0 atom.global.add.u32 %r7, [%out], 1; st.global.u32 [%d1+16], %r7;",
        "@%p0 red.sys.global.add.u32 [%out], 1;",
        "spin: @%p0 bra spin;",
    ] {
        let case = sums(&format!("{SUMS} {in_last_block} {trouble}"));
        let (outcome, output) = case.with(jit::testing::device(), |kernel, launch, device| {
            let originals = Originals::default();
            let outcome =
                kernel.attempt(&Launch { cpu_threads: 3, ..launch }, device, &mut Notebook::new(TRACED), &originals);
            // SAFETY: the launch is over, and the device is still there.
            unsafe { originals.restore() };
            outcome
        });
        assert!(outcome.is_none() && output.iter().all(|&word| word == 0), "{trouble}");
    }
}
