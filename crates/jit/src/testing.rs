//! For the tests of the engines, which are all in the `engine` crate.

use std::sync::{Arc, LazyLock};

use engine::native::JitCompiler;
use engine::testing::TestDevice;

use crate::{Backend, Jit, JitPolicy, Llvm};

/// A device that holds machine code to what the interpreter does, in each launch. It panics if there is no LLVM.
pub fn device() -> TestDevice {
    static JIT: LazyLock<Arc<dyn JitCompiler>> = LazyLock::new(|| {
        let llvm = Llvm::find().expect("the tests need LLVM");
        Arc::new(Jit::new(JitPolicy::Always, Backend::InProcess(Arc::new(llvm.into())), || None))
    });
    let mut device = TestDevice::default();
    device.compiler = Some(JIT.clone());
    device
}
