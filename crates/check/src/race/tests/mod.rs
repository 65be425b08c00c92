//! Runs PTX under the detector alone. [`idioms`] has one kernel for each rule, and [`random`] sets generated kernels
//! against the [`oracle`].

mod idioms;
mod oracle;
mod random;

use engine::testing::TestDevice;
use engine::{Kernel, Observer};
use report::Finding;

use super::{RaceDetector, mark_hoisted_loads};
use crate::scene::Scene;

/// A kernel for the bare engine. Line `n` of its body is line `n` of `test.cu`.
///
/// It starts with `%t` (the thread), `%b` (the block), `%lane`, `%warp`, `%g` (zeroed global memory), `%s` (the shared
/// array `tile`), and `%gt` and `%st`, the thread's own word in each. `%r0` to `%r9`, `%a0`, `%a1`, `%p` and `%q` are free.
pub struct Program {
    pub body: String,
    pub blocks: u32,
    pub threads: u32,
    pub is_optimised: bool,
}

impl Program {
    pub fn new(blocks: u32, threads: u32, body: &str) -> Program {
        Program { body: body.trim().to_owned(), blocks, threads, is_optimised: false }
    }

    fn ptx(&self) -> String {
        let lines = self.body.lines().zip(1..).map(|(line, number)| format!(".loc 1 {number} 1\n{line}\n"));
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"test.cu\"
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

    /// Gives what `finish` makes of the observer, and whether the launch ran to its end.
    pub fn run<O: Observer, T>(&self, mut observer: O, finish: impl FnOnce(&mut O, &Scene<'_>) -> T) -> (T, bool) {
        let mut device = TestDevice::default();
        let data = device.buffer(&[0; 1 << 16]);
        let (mut code, globals) = device.lower(&self.ptx());
        if self.is_optimised {
            mark_hoisted_loads(&mut code);
        }
        let loaded = engine::testing::Loaded { kernel: Kernel::new(code, 0), globals };
        let (grid, block) = ([self.blocks, 1, 1], [self.threads, 1, 1]);
        let outcome = device
            .run_with(&loaded, &[data], Some(&mut observer), |launch| (launch.grid, launch.block) = (grid, block));
        let code = loaded.kernel.ir();
        (finish(&mut observer, &Scene::detached(code, grid, block, code.shared_layout(0, 0))), outcome.is_ok())
    }

    pub fn races(&self) -> Vec<Finding> {
        let (findings, has_ended) = self.run(RaceDetector::default(), RaceDetector::finish);
        assert!(has_ended, "{}", self.body);
        findings
    }
}

/// "data-race 2 5": the kind, and the lines in order.
pub fn summary(findings: &[Finding]) -> Vec<String> {
    let summary = |finding: &Finding| {
        let lines: std::collections::BTreeSet<_> = finding.locations.iter().map(|location| location.line).collect();
        lines.iter().fold(finding.kind.to_string(), |text, line| format!("{text} {line}"))
    };
    findings.iter().map(summary).collect()
}
