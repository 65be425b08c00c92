//! Under `check`, asks the hook which tensors a launch is about.

use std::ffi::c_char;
use std::sync::OnceLock;

use gpu::{Call, KnownTensor, Language, LaunchTensors, Result};

use super::layout::read_tensor;
use crate::abi::In;
use crate::startup::guard;

/// Adds to the list the tensors of the launch with these parameters, and gives the number of the kernel's language.
type Describe = extern "C" fn(list: &mut Vec<KnownTensor>, parameters: *const u8, bytes: usize) -> i32;

static DESCRIBE: OnceLock<Describe> = OnceLock::new();

/// None without PyTorch. It waits for the interpreter's lock, so the caller must hold none of ours.
pub fn of_launch(call: &Call, parameters: &[u8]) -> Option<Box<LaunchTensors>> {
    // A thread that Python does not know may be one that the holder of that lock waits for.
    let describe = DESCRIBE.get().filter(|_| call.site().is_under_python())?;
    let mut tensors = Vec::new();
    let language = match describe(&mut tensors, parameters.as_ptr(), parameters.len()) {
        1 => Language::Triton,
        2 => Language::Inductor,
        _ => Language::Cuda,
    };
    Some(Box::new(LaunchTensors { language, tensors }))
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_describe_launches(describe: Describe) {
    DESCRIBE.get_or_init(|| describe);
}

/// `parameter` may be null.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_add_tensor(
    list: &mut Vec<KnownTensor>,
    parameter: In<c_char>,
    is_argument: bool,
    layout: In<u64>,
) {
    guard(|| -> Result<()> {
        let (tensor, _) = read_tensor(layout)?;
        list.push(KnownTensor { parameter: parameter.text().ok(), is_argument, tensor });
        Ok(())
    });
}
