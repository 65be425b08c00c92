//! `--print-ir`: a kernel at each stage on its way to an engine.

use super::Kernel;
use crate::platform::SharedPlatform;

impl SharedPlatform {
    pub(super) fn print_ir_if_asked(&self, kernel: &Kernel) {
        if self.settings.prints_ir {
            kernel.printed_ir.call_once(|| self.print_ir(kernel));
        }
    }

    fn print_ir(&self, kernel: &Kernel) {
        let print = |stage: &str, code: &ir::Kernel| {
            self.output.host.complain(format!("// {}, {stage}\n{code}\n", kernel.name).as_bytes());
        };
        print("lowered", &kernel.module.program.lower(&kernel.signature));
        print("optimised", self.plain(kernel).ir());
        let last = self.code(kernel);
        if kernel.plan().is_some() {
            print("instrumented", last.ir());
        }
    }
}
