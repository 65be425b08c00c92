"""Compiles to a cubin, as the client's manual does, and counts with an atomic. `buggy` leaves out the bounds test."""

import sys

import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = """
template <class T> __global__ void histogram(T* bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n || BUGGY)
        atomicAdd(&bins[i / 10], T(1));  // the bug
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
options = ProgramOptions(arch=f"sm_{device.arch}", define_macro=("BUGGY", str(int("buggy" in sys.argv))))
module = Program(SOURCE, code_type="c++", options=options).compile("cubin", name_expressions=("histogram<int>",))

bins = np.zeros(10, dtype=np.int32)
buffer = device.allocate(bins.nbytes, stream=stream)
buffer.fill(0, stream=stream)
launch(stream, LaunchConfig(grid=2, block=64), module.get_kernel("histogram<int>"), buffer, np.int32(100))
stream.sync()
driver.cuMemcpyDtoH(bins, buffer.handle, bins.nbytes)
buffer.close()
assert bins.tolist() == [10] * 10
print("OK")
