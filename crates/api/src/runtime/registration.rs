//! The calls that nvcc generates to make a file's kernels and variables known.

use std::ffi::c_char;

use crate::abi::{Address, In, Out};
use crate::entry::ApiFunction;
use crate::registry::DeviceCode;
use crate::startup::guard;

/// These calls cannot fail as far as the program knows. What was not registered is refused when it is used.
fn with_binary(handle: Address, register: impl FnOnce(std::sync::Arc<DeviceCode>) -> gpu::Result<()>) {
    guard(|| DeviceCode::find(handle).and_then(register));
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(wrapper: In<u8>) -> Address {
    crate::startup::watch_exit();
    crate::heap::watch_if_checked();
    DeviceCode::register(wrapper)
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_handle: Address) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(handle: Address) {
    with_binary(handle, |binary| {
        binary.unregister();
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFunction(handle: Address, host_function: Address, _: Address, symbol: In<c_char>) {
    with_binary(handle, |binary| symbol.c_str().map(|symbol| binary.add_function(host_function, symbol.to_owned())));
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterVar(handle: Address, shadow: Address, _: Address, name: In<c_char>) {
    with_binary(handle, |binary| name.text().map(|name| binary.add_variable(shadow, name)));
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterManagedVar(handle: Address, pointer: Out<Address>, _: Address, name: In<c_char>) {
    with_binary(handle, |binary| name.text().map(|name| binary.add_managed_variable(pointer, name)));
}

/// Comes before the host's first use of a `__managed__` variable. Answers whether it worked.
#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(handle: Address) -> c_char {
    let place = &|call: &gpu::Call| DeviceCode::find(handle)?.place_managed_variables(call);
    (ApiFunction::of("the first use of a `__managed__` variable").run(place) == 0) as c_char
}
