//! Runs PTX under the detector alone. [`random`] and [`random_hopper`] set generated kernels against the [`oracle`].
//! The other modules have one kernel for each rule.

mod allowances;
mod clusters;
mod gaps;
mod idioms;
mod listener;
mod operations;
mod oracle;
mod random;
mod random_hopper;
mod signals;
mod stale;

use std::sync::Mutex;

use engine::testing::TestDevice;
use gpu::sync::lock;
pub use listener::Listener;
use listener::{Detecting, Listening};
use report::Finding;

use super::mark_hoisted_loads;
use crate::allowance::Allowances;
use crate::scene::Scene;

/// A kernel for the bare engine. Line `n` of its body is line `n` of `test.cu`.
///
/// It starts with `%t` (the thread), `%b` (the block), `%lane`, `%warp`, `%g` (zeroed global memory), `%s` (the shared
/// array `tile`), and `%gt` and `%st`, the thread's own word in each. `%r0` to `%r9`, `%a0`, `%a1`, `%p` and `%q` are free.
pub struct Program {
    pub body: String,
    pub blocks: u32,
    pub threads: u32,
    /// Blocks.
    pub cluster: u32,
    pub is_optimised: bool,
    pub is_library: bool,
}

impl Program {
    pub fn new(blocks: u32, threads: u32, body: &str) -> Program {
        Program { body: body.trim().to_owned(), blocks, threads, cluster: 1, is_optimised: false, is_library: false }
    }

    fn ptx(&self) -> String {
        let lines = self.body.lines().zip(1..).map(|(line, number)| format!(".loc 1 {number} 1\n{line}\n"));
        format!(
            ".version 8.4\n.target sm_90a\n.address_size 64\n.file 1 \"test.cu\"
            .visible .entry test(.param .u64 data) {{
                .shared .align 128 .b8 tile[8192];
                .reg .b32 %t, %b, %lane, %warp, %s, %st, %r<10>; .reg .b64 %g, %gt, %a<2>; .reg .pred %p, %q;
                mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %lane, %laneid; shr.u32 %warp, %t, 5;
                ld.param.u64 %g, [data]; mov.u32 %s, tile; mad.wide.u32 %gt, %t, 4, %g; mad.lo.u32 %st, %t, 4, %s;
                {} ret;
            }}",
            lines.collect::<String>()
        )
    }

    /// Gives what `finish` makes of the listener, and whether the launch ran to its end.
    pub fn run<L: Listener, T>(&self, listener: L, finish: impl FnOnce(&mut L, &Scene<'_>) -> T) -> (T, bool) {
        let mut device = TestDevice::default();
        let data = device.buffer(&[0; 1 << 16]);
        let (mut code, globals) = device.lower(&self.ptx());
        if self.is_library {
            code.sites.attribute(|_| ir::Author::Library);
        }
        if self.is_optimised {
            mark_hoisted_loads(&mut code);
        }
        let loaded = device.prepare(code, globals);
        let grid = [self.blocks, 1, 1];
        let block = [self.threads, 1, 1];
        let mut observer = Listening(Mutex::new(listener));
        let outcome = device.run_with(&loaded, &[data], Some(&mut observer), |launch| {
            launch.grid = grid;
            launch.block = block;
            launch.cluster = [self.cluster, 1, 1];
        });
        let code = loaded.kernel.ir();
        let scene = Scene::detached(code, grid, block, code.shared_layout(0, 0));
        (finish(&mut lock(&observer.0), &scene), outcome.is_ok())
    }

    pub fn races(&self) -> Vec<Finding> {
        self.races_with(Allowances::default())
    }

    pub fn races_with(&self, allowances: Allowances) -> Vec<Finding> {
        let (findings, has_ended) = self.run(Detecting::default().with(allowances), Detecting::finish);
        assert!(has_ended, "{}", self.body);
        findings
    }
}

/// The kernel has exactly these findings as it stands, and none with what follows each `//fix` put in.
#[track_caller]
fn check_twins(program: Program, expected: &[&str]) -> Vec<Finding> {
    let findings = program.races();
    assert_eq!(summary(&findings), expected);
    assert_eq!(summary(&Program { body: program.body.replace("//fix", ""), ..program }.races()), [""; 0]);
    findings
}

/// "data-race 2 5": the kind, and the lines in order.
pub fn summary(findings: &[Finding]) -> Vec<String> {
    let summary = |finding: &Finding| {
        let lines: std::collections::BTreeSet<_> = finding.locations.iter().map(|location| location.line).collect();
        lines.iter().fold(finding.kind.to_string(), |text, line| format!("{text} {line}"))
    };
    findings.iter().map(summary).collect()
}

/// Replaces each shorthand in a kernel's body by its PTX.
fn spell_out(body: &str, words: &[(&str, &str)]) -> String {
    words.iter().fold(body.trim().to_owned(), |body, (word, text)| body.replace(word, text))
}
