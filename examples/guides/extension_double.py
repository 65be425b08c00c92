"""The extension of docs/check-pytorch.md. With the argument `view`, it is given a tensor that is not contiguous."""

import sys

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void twice(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}

torch::Tensor doubled(torch::Tensor x) {
    auto out = torch::empty(x.sizes(), x.options());
    twice<<<(x.numel() + 127) / 128, 128>>>(x.data_ptr<float>(), out.data_ptr<float>(), x.numel());
    return out;
}
"""
extension = load_inline("doubling", "torch::Tensor doubled(torch::Tensor x);", SOURCE, functions=["doubled"])

left = torch.rand(8, 100, device="cuda")[:, :50]
out = extension.doubled(left if "view" in sys.argv else left.contiguous())
print("OK" if torch.equal(out, 2 * left) else "WRONG")
