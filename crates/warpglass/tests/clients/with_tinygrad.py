"""A matrix product, a softmax, and a function that is replayed as a graph. `buggy` adds to a tensor that is unset."""

import sys

import numpy as np
from tinygrad import Device, Tensor, TinyJit

assert Device.DEFAULT == "CUDA"

if "buggy" in sys.argv:
    (Tensor.empty(64) * 3).numpy()
    sys.exit()

a, b = np.random.default_rng(1).random((2, 32, 32), dtype=np.float32)
powers = np.exp(a @ b)
np.testing.assert_allclose((Tensor(a) @ Tensor(b)).softmax().numpy(), powers / powers.sum(1, keepdims=True), rtol=1e-4)


@TinyJit
def step(x: Tensor) -> Tensor:
    return ((x + 1).realize() * 2).realize()


for start in range(4):
    assert step(Tensor([start, 7]).realize()).tolist() == [2 * start + 2, 16]
print("OK")
