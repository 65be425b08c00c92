//! Random kernels, right and nearly right. With the screens, on any threads and in either engine, the report and the
//! results must be those of the full checker alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fastrand::Rng;
use gpu::{AllocationRequest, Config, LaunchShape, MemoryKind, Platform, PtxSource};
use report::{Mode, Policy, Recorder, RunOutcome, Settings};

use crate::Checker;

/// How often the kernels of these tests have passed the traced screen, and the announced one.
static PASSES: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

pub fn note_pass(code: &ir::Kernel, is_traced: bool) {
    if &*code.name == "random" {
        PASSES[usize::from(!is_traced)].fetch_add(1, Relaxed);
    }
}

/// Each thread has a slot of this size in each memory.
const SLOT: u32 = 16;
const BINS: u32 = 16;

struct Kernel {
    body: String,
    blocks: u32,
    threads: u32,
    /// The word of the output that another stream then reads, without waiting.
    probed_word: u32,
}

struct Writer {
    random: Rng,
    threads: u32,
    lines: Vec<String>,
    /// One in so many choices is a mistake.
    care: u32,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn slips(&mut self) -> bool {
        self.random.u32(..self.care) == 0
    }

    /// Leaves in `%r0` the number of a thread, and says whether that lies in the same warp.
    fn partner(&mut self) -> (String, bool) {
        let last = self.threads - 1;
        match self.random.u32(..5) {
            0 => (format!("sub.u32 %r0, {last}, %t;"), false),
            1 => (format!("mad.lo.u32 %r0, %t, 7, 3; rem.u32 %r0, %r0, {};", self.threads), false),
            2 => ("and.b32 %r0, %t, -16;".into(), true),
            3 => ("xor.b32 %r0, %t, 5;".into(), true),
            _ if self.slips() => ("add.u32 %r0, %t, 1;".into(), false),
            _ => ("mov.u32 %r0, %t;".into(), true),
        }
    }

    /// To the element of `bytes` with the number in `%r0`.
    fn access(&mut self, op: &str, space: &str, bytes: u32) -> String {
        let (ty, data) = match bytes {
            1 => ("u8", "%v"),
            2 => ("u16", "%v"),
            4 => ("b32", "%v"),
            _ => ("v4.b32", "{%v, %r2, %r3, %r4}"),
        };
        let base = if space == "shared" { "%s" } else { "%mine" };
        let address = format!("mad.wide.u32 %a, %r0, {bytes}, {base};");
        let (address, space) = match self.random.u32(..5) {
            0 => (format!("{address} cvta.{space}.u64 %a, %a;"), String::new()),
            _ => (address, format!(".{space}")),
        };
        match op {
            "ld" => format!("{address} ld{space}.{ty} {data}, [%a];"),
            _ => format!("mov.u32 %r2, %t; mov.u32 %r3, %b; mov.u32 %r4, 9; {address} st{space}.{ty} [%a], {data};"),
        }
    }

    fn meet(&mut self, within_warp: bool) {
        let line = match self.random.u32(..3) {
            _ if self.slips() => {
                self.pick(&["", "bar.warp.sync -1;", "setp.lt.u32 %p, %t, 32; @%p bar.sync 0; @!%p bar.sync 0;"])
            }
            0 if within_warp => "bar.warp.sync -1;",
            _ => "bar.sync 0;",
        };
        self.lines.push(line.into());
    }

    /// Each thread writes its element, and then reads another's.
    fn exchange(&mut self) {
        let space = self.pick(&["shared", "shared", "global"]);
        let bytes = self.pick(&[1, 2, 4, 4, SLOT]);
        let store = self.access("st", space, bytes);
        let guard = if self.slips() { "setp.eq.u32 %p, %t, 9;" } else { "setp.ne.u32 %p, 0, 0;" };
        let label = self.lines.len();
        self.lines.push(format!("{guard} @%p bra S{label}; mov.u32 %r0, %t; {store} S{label}:"));
        let (partner, within_warp) = self.partner();
        self.meet(within_warp);
        let load = self.access("ld", space, bytes);
        self.lines.push(format!("mov.u32 %r1, %v; {partner} {load} mad.lo.u32 %v, %v, 3, %r1;"));
        self.meet(false);
    }

    fn statement(&mut self) {
        let beyond = u32::from(self.slips());
        let other_block = self.threads * SLOT * u32::from(self.slips());
        let line = match self.random.u32(..15) {
            0 => format!("and.b32 %r0, %v, {}; mad.wide.u32 %a, %r0, 4, %bins; red.global.add.u32 [%a], %t;", BINS - 1 + BINS * beyond),
            1 => "add.u32 %r1, %t, 1; cvt.rn.f32.u32 %r1, %r1; rcp.rn.f32 %r1, %r1; red.global.add.f32 [%bins+60], %r1;".into(),
            2 => format!(
                "and.b32 %r0, %t, 3; mad.lo.u32 %r0, %r0, 4, {}; mov.u32 %r1, array; add.u32 %r1, %r1, %r0; st.local.u32 [%r1], %v;
                 ld.local.u32 %v, [%r1+{}];",
                4 * beyond,
                4 * u32::from(self.slips())
            ),
            3 => format!("and.b32 %r0, %v, 63; mad.wide.u32 %a, %r0, 4, %in; ld.global.nc.u32 %r1, [%a+{}]; add.u32 %v, %v, %r1;", 8 * beyond),
            4 => format!("mad.wide.u32 %a, %t, {SLOT}, %mine; st.global.u32 [%a+{other_block}], %v; bar.sync 0;"),
            5 if self.slips() => "setp.lt.u32 %p, %t, 20; @%p shfl.sync.down.b32 %v, %v, 4, 31, 0xfffff;".into(),
            5 => "shfl.sync.bfly.b32 %v, %v, 1, 31, -1;".into(),
            6 if self.slips() => "ld.global.u32 %r1, [%bins]; add.u32 %v, %v, %r1;".into(),
            // The traced screen leaves this one to the other.
            7 => "mad.wide.u32 %a, %t, 4, %s; cp.async.ca.shared.global [%a], [%in], 4; cp.async.wait_all; bar.sync 0;".into(),
            8 => format!(
                "mad.wide.u32 %a, %t, 4, %s; st.shared.u32 [%a], 0; {} and.b32 %r0, %v, 7; mad.wide.u32 %a, %r0, 4, %s;
                 atom.shared.add.u32 %r1, [%a], 1; {} ld.shared.u32 %r1, [%a]; add.u32 %v, %v, %r1; bar.sync 0;",
                if self.slips() { "" } else { "bar.sync 0;" },
                if self.slips() { "" } else { "bar.sync 0;" },
            ),
            9 if self.slips() => format!("setp.ge.u32 %p, %t, {}; @%p ret;", self.pick(&[20, 32])),
            10 if self.slips() => {
                let load = self.pick(&["ld.global", "ld.global.nc"]);
                let distance = self.pick(&[0, self.threads * SLOT]);
                format!("mad.wide.u32 %a, %t, 4, %mine; {load}.u32 %r1, [%a+-{distance}]; add.u32 %v, %v, %r1;")
            }
            _ => return self.exchange(),
        };
        self.lines.push(line);
    }
}

impl Kernel {
    fn random(seed: u64) -> Kernel {
        let mut random = Rng::with_seed(seed);
        let threads = [32, 64, 96][random.usize(..3)];
        let blocks = [2, 5, 60][random.usize(..3)];
        let probed_word = random.u32(..blocks * threads * SLOT / 4);
        let mut writer = Writer { random, threads, lines: Vec::new(), care: [5, 12, 1000][seed as usize / 3 % 3] };
        (0..writer.random.u32(1..6)).for_each(|_| writer.statement());
        writer.lines.push("setp.eq.u32 %p, %v, 123456789; @%p trap;".into());
        let body = writer.lines.iter().zip(1..).map(|(line, number)| format!(".loc 1 {number} 1\n{line}\n")).collect();
        Kernel { body, blocks, threads, probed_word }
    }

    fn ptx(&self) -> String {
        let block_bytes = self.threads * SLOT;
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"test.cu\"
            .entry random(.param .u64 input, .param .u64 output, .param .u64 bins) {{
                .shared .align 16 .b8 tile[{block_bytes}]; .local .align 4 .b8 array[16];
                .reg .b32 %t, %b, %v, %r<5>; .reg .b64 %in, %mine, %bins, %s, %a; .reg .pred %p;
                mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mad.lo.u32 %v, %b, 1000, %t; mov.u64 %s, tile;
                ld.param.u64 %in, [input]; ld.param.u64 %bins, [bins]; ld.param.u64 %mine, [output];
                mad.wide.u32 %mine, %b, {block_bytes}, %mine;
                {} ret;
            }}
            .entry probe(.param .u64 word) {{
                .reg .b32 %v; .reg .b64 %a; .reg .pred %p;
                .loc 1 99 1\nld.param.u64 %a, [word]; ld.global.u32 %v, [%a]; setp.eq.u32 %p, %v, 123456789; @%p trap; ret;
            }}",
            self.body
        )
    }

    /// Gives the findings and what was not checked, and the bytes that the kernel may write.
    fn check(&self, settings: Settings, is_compiled: bool) -> (String, Vec<u8>) {
        let records = tempfile::NamedTempFile::new().unwrap();
        let recorder = Arc::new(Recorder::new(Some(records.path())));
        let settings = Settings { mode: Mode::Check, ..settings };
        let observer = Some(Box::new(Checker::new(&settings, &recorder)) as _);
        let compiler = is_compiled.then(|| jit::testing::device().compiler).flatten();
        let host = Box::new(crate::host::tests::Silent);
        let platform = Platform::new(Config { settings, recorder, host, observer, compiler }).unwrap();
        let call = platform.call("test").at(gpu::HostSite::default());
        let sizes = [256, self.blocks * self.threads * SLOT, 4 * BINS];
        let buffers =
            sizes.map(|bytes| call.allocate(AllocationRequest::new(MemoryKind::Device, bytes.into())).unwrap().address);
        call.write(buffers[0], &Vec::from_iter(0..=255)).unwrap();
        call.write(buffers[2], &[0; 4 * BINS as usize]).unwrap();
        let module = call.load(vec![PtxSource { ptx: self.ptx(), build_options: String::new() }]).unwrap();
        let launch = |name, blocks, threads, parameters: &[u64]| {
            let parameters = parameters.iter().flat_map(|parameter| parameter.to_le_bytes()).collect();
            let stream = call.create_stream(true, 0).unwrap();
            _ = call.launch(
                &call.kernel(&module, name).unwrap(),
                LaunchShape::new([blocks, 1, 1], [threads, 1, 1]),
                parameters,
                stream,
            );
        };
        launch("random", self.blocks, self.threads, &buffers);
        launch("probe", 1, 1, &[buffers[1] + 4 * u64::from(self.probed_word)]);
        let report = report::gather(report::read_records(records.path()), RunOutcome::default(), &Policy::default());
        let mut bytes = vec![0; (sizes[1] + sizes[2]) as usize];
        let (output, bins) = bytes.split_at_mut(sizes[1] as usize);
        _ = call.read(buffers[1], output).and_then(|()| call.read(buffers[2], bins));
        (format!("{:#?}", (report.findings, report.unchecked)), bytes)
    }
}

#[test]
fn screens_change_no_report_and_no_result() {
    let kernels = std::env::var("WARPGLASS_TEST_KERNELS").map_or(90, |count| count.parse().unwrap());
    let mut wrong = 0;
    for seed in 0..kernels {
        let kernel = Kernel::random(seed);
        let strict = seed % 8 >= 6;
        // A launch with a budget is never screened.
        let expected = kernel.check(Settings { max_instructions: Some(1 << 40), strict, ..Settings::default() }, false);
        wrong += u32::from(expected.0.contains("kernel random"));
        for (threads, is_compiled) in [(1, false), (2, seed % 3 == 0), (7, seed % 3 == 1)] {
            let found = kernel.check(Settings { threads: Some(threads), strict, ..Settings::default() }, is_compiled);
            assert!(
                found.0 == expected.0,
                "seed {seed} on {threads} threads:\n{}\n{}\n{}",
                kernel.ptx(),
                expected.0,
                found.0
            );
            assert!(found.1 == expected.1, "seed {seed} on {threads} threads leaves other bytes:\n{}", kernel.ptx());
        }
    }
    let [traced, announced] = PASSES.each_ref().map(|count| u64::from(count.load(Relaxed)) / 3);
    assert!(
        traced > kernels / 3 && announced > kernels / 20 && u64::from(wrong) > kernels / 20,
        "{traced} {announced} {wrong}"
    );
}
