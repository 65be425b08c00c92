"""Reverses each block's elements through shared memory. `buggy` leaves out the barrier."""

import sys

import numpy as np
from numba import cuda

BLOCK = 64
BUGGY = "buggy" in sys.argv


@cuda.jit(lineinfo=True)
def reverse(data):
    tile = cuda.shared.array(BLOCK, np.float32)
    tile[cuda.threadIdx.x] = data[cuda.grid(1)]
    if not BUGGY:
        cuda.syncthreads()
    data[cuda.grid(1)] = tile[BLOCK - 1 - cuda.threadIdx.x]  # the bug


values = np.arange(128 * BLOCK, dtype=np.float32)
on_device = cuda.to_device(values)
reverse[128, BLOCK](on_device)
assert BUGGY or (on_device.copy_to_host() == values.reshape(-1, BLOCK)[:, ::-1].ravel()).all()
print("OK")
