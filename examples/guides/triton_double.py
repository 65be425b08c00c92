"""The Triton kernel of docs/check-pytorch.md. With the argument `no-mask`, it reads past the end of its tensor."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, out, n, MASKED: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, mask=offsets < n if MASKED else None)
    tl.store(out + offsets, 2 * values, mask=offsets < n)


x = torch.ones(1000, device="cuda")
out = torch.empty_like(x)
double[(triton.cdiv(1000, 128),)](x, out, 1000, MASKED="no-mask" not in sys.argv, BLOCK=128)
print("OK" if torch.equal(out, 2 * x) else "WRONG")
