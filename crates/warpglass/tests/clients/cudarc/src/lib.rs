//! A crate that knows nothing of Warpglass, for `warpglass run cargo test`.
#![cfg(test)]

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::compile_ptx;

const SOURCE: &str = r#"
extern "C" __global__ void squares(int* out, int last) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= last)
        out[i] = i * i;  // the bug
}
"#;

fn squares(length: usize, last: i32) -> Vec<i32> {
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    let kernel = context.load_module(compile_ptx(SOURCE).unwrap()).unwrap().load_function("squares").unwrap();
    let mut out = stream.alloc_zeros::<i32>(length).unwrap();
    let shape = LaunchConfig::for_num_elems(length as u32);
    // SAFETY: the arguments are those of the kernel.
    unsafe { stream.launch_builder(&kernel).arg(&mut out).arg(&last).launch(shape) }.unwrap();
    stream.clone_dtoh(&out).unwrap()
}

#[test]
fn right() {
    assert_eq!(squares(5, 4), [0, 1, 4, 9, 16]);
}

/// Passes by luck: the store past the end lands in the allocation's rounding.
#[test]
fn buggy() {
    assert_eq!(squares(5, 5), [0, 1, 4, 9, 16]);
}
