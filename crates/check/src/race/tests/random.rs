//! Small random kernels, with and without synchronisation: the detector must agree with the oracle.

use std::collections::BTreeSet;

use fastrand::Rng;
use gpu::sync::lock;

use super::oracle::Oracle;
use super::{Detecting, Program};
use crate::allowance::Allowances;
use crate::race::Detector;
use crate::scene::Scene;

const KERNELS: u64 = 360;

/// Writes a kernel line by line. Data lies in the first kilobyte of each memory, and flags in the second.
struct Writer {
    random: Rng,
    blocks: u32,
    threads: u32,
    lines: Vec<String>,
    /// How many labels, flags and barriers have been handed out.
    labels: u32,
    /// Whether its plain accesses move 16 bytes, and are swizzled.
    is_tiled: bool,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// A few threads that the kernel keeps coming back to.
    fn actor(&mut self) -> (u32, u32) {
        (self.random.u32(..self.blocks), self.pick(&[0, 1, 17, 32, 39, 64]) % self.threads)
    }

    /// Sets `%p` for one thread, some lanes, a warp, a block or all.
    fn guard(&mut self, (block, thread): (u32, u32)) -> String {
        let within = match self.random.u32(..8) {
            0 => "setp.eq.u32 %p, 0, 0;".to_owned(),
            1 => format!("setp.eq.u32 %p, %warp, {};", thread / 32),
            2 => format!("shr.u32 %r0, %t, 2; setp.eq.u32 %p, %r0, {};", thread / 4),
            _ => format!("setp.eq.u32 %p, %t, {thread};"),
        };
        if self.random.u32(..12) == 0 { within } else { format!("{within} setp.eq.and.u32 %p, %b, {block}, %p;") }
    }

    fn access(&mut self, actor: (u32, u32), space: &str) {
        let guard = self.guard(actor);
        let scope = self.pick(&["cta", "gpu", "gpu"]);
        let (bytes, op) = match self.random.u32(..19) {
            0 => (4, format!("st.relaxed.{scope}.{space}.b32 [@], %t")),
            1 => (4, format!("red.{scope}.{space}.add.u32 [@], 1")),
            2 => (4, format!("atom.{scope}.{space}.add.u32 %r1, [@], 1; setp.eq.u32 %q, %r1, -1; @%q trap")),
            3 => (4, format!("ld.relaxed.{scope}.{space}.b32 %r1, [@]; setp.eq.u32 %q, %r1, -1; @%q trap")),
            16 => (4, format!("ld.volatile.{space}.b32 %r1, [@]; min.u32 %r1, %r1, 0; nanosleep.u32 %r1")),
            17 => (
                4,
                format!(
                    "mad.lo.u32 %r1, %b, 128, %t; add.u32 %r1, %r1, {}; @%p st.volatile.{space}.b32 [@], %r1",
                    1000 * (self.lines.len() + 1)
                ),
            ),
            18 if space == "global" => (4, "ld.global.nc.b32 %r1, [@]".to_owned()),
            choice => {
                let (bytes, ty, data) = self.pick(&[
                    (1, "u8", "%r1"),
                    (2, "u16", "%r1"),
                    (4, "b32", "%r1"),
                    (4, "b32", "%r1"),
                    (8, "v2.b32", "{%r1, %r2}"),
                ]);
                let (bytes, ty, data) =
                    if self.is_tiled { (16, "v4.b32", "{%r1, %r2, %r3, %r4}") } else { (bytes, ty, data) };
                (
                    bytes,
                    if choice < 10 {
                        format!("ld.{space}.{ty} {data}, [@]")
                    } else {
                        format!("st.{space}.{ty} [@], {data}")
                    },
                )
            }
        };
        // The actor is always on one of the first elements, so that accesses meet often.
        let stride = self.pick(&[0, 1, 1, 1, 2, 3, 33]);
        let period = self.pick(&[8, 128, 128, 128]);
        let offset = self.random.u32(..2).wrapping_sub(actor.1 * stride);
        let mut index = format!("mad.lo.u32 %r0, %t, {stride}, {offset}; and.b32 %r0, %r0, {};", period - 1);
        if bytes == 16 {
            index += "and.b32 %r0, %r0, 63; shr.u32 %r3, %r0, 3; xor.b32 %r0, %r0, %r3; mov.u32 %r4, 0;";
        }
        let address = if space == "global" { "mad.wide.u32 %a0, %r0, #, %g;" } else { "mad.lo.u32 %r0, %r0, #, %s;" };
        let op = op.replace("[@]", if space == "global" { "[%a0]" } else { "[%r0]" });
        let address = address.replace('#', &bytes.to_string());
        self.lines.push(format!("{guard} {index} {address} mov.u32 %r1, %t; mov.u32 %r2, %b; @%p {op};"));
    }

    fn meeting(&mut self) {
        let mask = self.pick(&[u32::MAX, u32::MAX, 0x3, 0xffff, 0x2_0002, 0x83]);
        let guard = format!("shr.u32 %r0, {mask}, %lane; and.b32 %r0, %r0, 1; setp.ne.u32 %p, %r0, 0;");
        let a = self.random.u32(..3);
        let b = self.random.u32(1..3);
        let b = (a + b) % 3;
        let kind = self.pick(&["sync", "arrive"]);
        self.labels += 1;
        let line = match self.random.u32(..7) {
            0 | 1 => "bar.sync 0;".to_owned(),
            2 | 3 => format!("{guard} @%p bar.warp.sync {mask};"),
            4 => format!("{guard} @%p vote.sync.ballot.b32 %r1, %p, {mask};"),
            _ if self.threads < 96 => "membar.gl; bar.sync 0;".to_owned(),
            _ => format!(
                "setp.eq.u32 %p, %warp, {a}; setp.eq.u32 %q, %warp, {b}; @%p bar.{kind} #, 64; @%q bar.sync #, 64;"
            ),
        };
        self.lines.push(line.replace('#', &(self.labels % 14 + 1).to_string()));
    }

    /// One thread signals and another waits, with more or less of the fence that this needs.
    fn hand_over(&mut self, from: (u32, u32), to: (u32, u32)) {
        self.labels += 1;
        let only = |(block, thread)| format!("setp.eq.u32 %p, %t, {thread}; setp.eq.and.u32 %p, %b, {block}, %p;");
        let label = self.labels;
        let flag = format!("[%g+{}]", 1024 + 4 * self.labels);
        let fence = self.pick(&[
            "",
            "@%p membar.cta;",
            "@%p membar.gl;",
            "@%p membar.gl;",
            "membar.gl;",
            "fence.acq_rel.gpu;",
            "@%p fence.release.gpu;",
            "@%p fence.acquire.gpu;",
            "@%p st.release.gpu.global.u32 [%g+2044], 1;",
        ]);
        let acquire =
            self.pick(&["", "membar.gl;", "membar.gl;", "membar.cta;", "fence.acquire.gpu;", "fence.release.gpu;"]);
        let signal = self.pick(&["st.volatile.global.u32", "red.global.add.u32", "red.release.gpu.global.or.b32"]);
        let poll = self.pick(&[
            "ld.volatile.global.u32 %r1, @",
            "atom.global.add.u32 %r1, @, 0",
            "ld.acquire.gpu.global.u32 %r1, @",
        ]);
        self.lines.push(format!("{} {fence}", only(from)));
        if self.random.u32(..4) == 0 {
            self.meeting();
        }
        self.lines.push(format!("{} @%p {signal} {flag}, 1;", only(from)));
        let poll = poll.replace('@', &flag);
        self.lines.push(format!(
            "{} @!%p bra D{label}; W{label}: {poll}; setp.eq.u32 %q, %r1, 0; @%q bra W{label}; {acquire} D{label}:",
            only(to)
        ));
    }

    fn kernel(seed: u64) -> Program {
        let mut random = Rng::with_seed(seed);
        let blocks = random.u32(1..4);
        let threads = [20, 40, 96, 96][random.usize(..4)];
        let mut writer = Writer { random, blocks, threads, lines: Vec::new(), labels: 0, is_tiled: seed % 3 == 2 };
        let space = writer.pick(&["global", "shared"]);
        let mut actor = writer.actor();
        let care = writer.random.u32(2..9);
        for _ in 0..writer.random.u32(2..10) {
            writer.access(actor, space);
            let next = writer.actor();
            while writer.random.u32(..10) < care {
                if writer.random.bool() {
                    writer.meeting()
                } else {
                    writer.hand_over(actor, next)
                }
                if writer.labels >= 14 || writer.random.bool() {
                    break;
                }
            }
            actor = next;
        }
        Program::new(blocks, threads, &writer.lines.join("\n"))
    }
}

/// Holds the detector to the oracle on each generated kernel.
pub fn compare(kernel: fn(u64) -> Program, is_strict: bool) {
    let kernels = std::env::var("WARPGLASS_TEST_KERNELS").map_or(KERNELS, |count| count.parse().unwrap());
    let mut clean = 0;
    let mut racy = 0;
    for seed in 0..kernels {
        let program = kernel(seed);
        let listing: String = program.body.lines().zip(1..).map(|(text, line)| format!("{line:3} {text}\n")).collect();
        let Program { blocks, threads, cluster, .. } = program;
        let context = format!("seed {seed}, {blocks} blocks of {threads} in clusters of {cluster}:\n{listing}");
        let line = |scene: &Scene<'_>, site| scene.location(site).unwrap().line;
        let detect = |detecting: Detecting| {
            let detecting = detecting.with(Allowances::new(is_strict));
            let (outcome, has_ended) = program.run(detecting, |detecting: &mut Detecting, scene| {
                let Detector { launch, study, .. } = &*lock(&detecting.detector.0);
                let line = |origin| line(scene, launch.origins[origin].site);
                let pairs = launch.clashes.all.iter().map(|clash| (line(clash.pair.earlier), line(clash.pair.later)));
                let visits = launch.trespasses.0.iter().map(|trespass| trespass.visit);
                let trespassers = visits.filter(|visit| !visit.is_signal).map(|visit| line(visit.origin));
                (pairs.collect::<BTreeSet<_>>(), trespassers.collect::<BTreeSet<_>>(), study.schedule())
            });
            assert!(has_ended, "{context}");
            outcome
        };
        let (found, trespassers, schedule) = detect(Detecting::default());
        let (found_without_memory, ..) = detect(Detecting::without_memory());
        let ((possible, [first, late]), _) = program.run(Oracle::new(schedule, is_strict), |oracle, scene| {
            let pairs = oracle.racing_sites.iter().map(|&(earlier, later)| (line(scene, earlier), line(scene, later)));
            let lines = |sites: &BTreeSet<_>| sites.iter().map(|&site| line(scene, site)).collect::<BTreeSet<_>>();
            (pairs.collect::<BTreeSet<_>>(), [&oracle.first_racers, &oracle.trespassers].map(lines))
        });
        for found in [&found, &found_without_memory] {
            let alarms: Vec<_> = found.difference(&possible).collect();
            assert!(alarms.is_empty(), "false alarms {alarms:?}; {context}");
        }
        // Once bytes have raced, the detector need not name every other pair on them.
        let racers: BTreeSet<_> = found.iter().map(|&(_, later)| later).collect();
        assert!(first.is_subset(&racers), "missed some of {first:?} in {found:?}, of {possible:?}; {context}");
        assert_eq!(trespassers, late, "accesses that may outlast their block; {context}");
        *if possible.is_empty() { &mut clean } else { &mut racy } += 1;
    }
    let fewest_clean = kernels / if is_strict { 8 } else { 5 };
    assert!(clean > fewest_clean && racy > kernels / 5, "{clean} clean kernels and {racy} with races");
}

#[test]
fn the_detector_agrees_with_the_oracle() {
    compare(Writer::kernel, false);
}

#[test]
fn so_it_does_with_no_allowance() {
    compare(Writer::kernel, true);
}
