//! Reports to draw, with a source file on disk.

use std::fs;
use std::path::PathBuf;

use report::*;
use tempfile::TempDir;
use warpglass_page::Page;

pub const SOURCE: &str = "\
/* A transpose,
   and other ways to ask for memory. */
__global__ void transpose(const float *in, float *out) {
    float v = in[x * 128];
    float w = tile[x][y];
    out[x + 1] = w;
    double d = doubles[x][0];
    float c = table[x % 4];
    float l = mine[x % 2];
    float4 b = vectors[0];
}
int main() { transpose<<<4, 48>>>(in, out); }
";

const PEAKS: Peaks = Peaks {
    dram_bandwidth: 1.5e12,
    l2_bandwidth: 5e12,
    fp16: 4e13,
    fp32: 2e13,
    fp64: 1e13,
    tensor: 3e14,
    integer: 1e13,
};

pub struct Project {
    pub folder: TempDir,
    pub file: String,
}

impl Project {
    pub fn new(name: &str, source: &str) -> Project {
        let folder = tempfile::tempdir().unwrap();
        let path: PathBuf = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, source).unwrap();
        Project { file: path.to_str().unwrap().to_owned(), folder }
    }

    /// A line of `helper`, which `kernel` calls.
    pub fn called_at(&self, line: u32, call: u32) -> Location {
        let frame = |function: &str, line| report::Frame {
            function: function.into(),
            file: self.file.clone(),
            line,
            ..Default::default()
        };
        Location { stack: vec![frame("helper", line), frame("kernel", call)], ..self.at(line) }
    }

    pub fn at(&self, line: u32) -> Location {
        Location::new(&self.file, line, 0)
    }

    /// One load by 32 lanes of `bytes` each, with its cost and its ideal.
    fn load(
        &self,
        line: u32,
        space: Space,
        bytes: u32,
        [cost, ideal]: [u32; 2],
        address: impl Fn(u64) -> u64,
    ) -> Access {
        let base = Counts { requests: 1, active_lanes: 32, ..Counts::default() };
        let counts = match space.has_sectors() {
            true => Counts { sectors: cost.into(), ideal_sectors: ideal.into(), ..base },
            false => Counts { wavefronts: cost.into(), ideal_wavefronts: ideal.into(), ..base },
        };
        let addresses = (0..32).map(|lane| Some(address(lane))).collect();
        let sample = Some(Sample { bytes, addresses, cost, ideal, ..Sample::default() });
        let file = self.file.clone();
        let estimated_seconds = f64::from(cost) * 1e-8;
        Access { file, line, space, op: Operation::Load, counts, estimated_seconds, sample, parts: Vec::new() }
    }

    /// A launch of [`SOURCE`], whose tile has rows of `pitch` floats.
    pub fn launch(&self, kernel: &str, pitch: u64) -> Launch {
        Launch {
            kernel: kernel.to_owned(),
            launched_at: self.at(12),
            count: 1,
            grid: [4, 1, 1],
            block: [48, 1, 1],
            occupancy: 0.5,
            estimated_seconds: 4e-6,
            residency: Residency {
                sms: 108,
                blocks_per_sm: 16,
                warps_per_sm: 32,
                max_warps_per_sm: 64,
                limiter: "registers".to_owned(),
                warps_by_block_size: vec![32; 32],
                ..Residency::default()
            },
            bounds: vec![Bound { resource: "latency".to_owned(), seconds: 1e-6 }],
            traffic: Traffic {
                global_load_bytes: 256,
                l2_read_bytes: 2048,
                dram_read_bytes: 1024,
                ..Traffic::default()
            },
            operations: Operations { fp32: 4096, ..Operations::default() },
            accesses: vec![
                self.load(4, Space::Global, 4, [32, 4], |lane| lane * 512),
                self.load(5, Space::Shared, 4, [if pitch == 32 { 32 } else { 1 }, 1], |lane| lane * pitch * 4),
                self.load(6, Space::Global, 4, [5, 4], |lane| lane * 4 + 4),
                self.load(7, Space::Shared, 8, [32, 2], |lane| lane * 256),
                self.load(8, Space::Constant, 4, [4, 1], |lane| lane % 4 * 4),
                self.load(9, Space::Local, 4, [8, 4], |lane| lane % 2 * 4),
                self.load(10, Space::Shared, 16, [2, 2], |_| 0),
            ],
            ..Launch::default()
        }
    }

    /// A run of `check` in which the launch gives too little shared memory, so that the program fails.
    pub fn short_of_shared_memory(&self) -> Report {
        let overrun = |line| {
            let finding = Finding::new(Kind::OutOfBounds, "a thread reads past the end of `tile`")
                .at(self.at(line).labelled("thread (64,0,0) of block (0,0,0) reads 4 bytes at offset 256"))
                .remedy(Remedy::SizeDynamicShared);
            Finding { launched_at: Some(self.at(12)), ..finding }
        };
        Report { findings: vec![overrun(5), overrun(7)], program_exit_code: Some(1), ..finished(Mode::Check, 1) }
    }

    pub fn profile(&self, launches: Vec<Launch>) -> Report {
        let mut timeline = Timeline::default();
        for (index, launch) in launches.iter().enumerate() {
            let kind = SpanKind::Kernel;
            let name = launch.kernel.clone();
            let start = index as f64 * 4e-6;
            let stream = Some(index as u32 % 2);
            timeline.push(TimelineSpan { kind, name, device: 0, stream, start, end: start + 4e-6, fault_seconds: 0.0 });
        }
        let hint = Hint {
            kind: Kind::BankConflict,
            message: "all 32 lanes hit bank 0: declare `tile[32][33]`".to_owned(),
            locations: vec![self.at(5)],
            kernel: launches[0].kernel.clone(),
            count: 1,
            gain_seconds: 3e-7,
        };
        let copy =
            Transfer { location: self.at(12), ..Transfer::new(TransferKind::Copy, Side::Host, Side::Device, 4096) };
        let report = finished(Mode::Profile, launches.len() as u64);
        Report { launches, timeline, hints: vec![hint], transfers: vec![copy], peaks: Some(PEAKS), ..report }
    }
}

pub fn finished(mode: Mode, launches: u64) -> Report {
    let gpu = "a100".to_owned();
    let program_exit_code = Some(0);
    Report {
        mode,
        gpu,
        program_exit_code,
        launch_count: launches,
        observed_launch_count: launches,
        ..Report::default()
    }
}

pub fn page(report: &Report) -> Page<'_> {
    Page { report, title: "transpose.cu", baseline: &[] }
}

/// The page of `report` under `--baseline`.
pub fn compared(mut report: Report, earlier: &Report) -> String {
    let baseline = Baseline::new(earlier, f64::INFINITY);
    baseline.judge(&mut report);
    Page { baseline: baseline.kernels(), ..page(&report) }.html()
}
