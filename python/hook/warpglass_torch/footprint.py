"""Tells `check` and `profile` what an operator has read and written, and carries uninitialised elements along."""

import functools
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from . import compound, layouts, native
from .aliases import CPU, map_tensors, reach, tensors_in
from .signature import Operand, Signature

_COMPUTES, _MOVES, _WRITES = range(3)
# `OperatorFootprint` of `crates/api/src/torch/operator.rs`; and a tensor's argument, usage and address.
_FOOTPRINT = struct.Struct("i?QQdQ")
_USE = struct.Struct("QQQ")
_RESULT = native.name("result")

# The argument that these write in place does not enter the result.
_OVERWRITING = {
    "copy", "fill", "zero", "normal", "uniform", "random", "bernoulli", "exponential", "geometric", "cauchy",
    "log_normal", "_foreach_copy", "_foreach_zero", "rrelu_with_noise", "_cummax_helper", "_cummin_helper",
}  # fmt: skip
_SCALED_BY_BETA = {"addmm", "addmv", "addr", "addbmm", "baddbmm"}
# These only move the elements of the arguments that are named, to places that their other arguments choose.
_MOVING = {
    "cat": ("tensors",),
    "copy": ("self", "src"),
    "_foreach_copy": ("self", "src"),
    "where": ("self", "other"),
    "_index_put_impl": ("self", "values"),
    "scatter": ("self", "src"),
    **dict.fromkeys(["index_copy", "masked_scatter", "put"], ("self", "source")),
    **dict.fromkeys(
        ["index", "index_select", "gather", "take", "masked_select", "masked_fill", "index_fill"], ("self",)
    ),
    **dict.fromkeys(["flip", "roll", "triu", "tril", "split_with_sizes_copy"], ("self",)),
    **dict.fromkeys([f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)], ("self",)),
}


@dataclass(frozen=True, slots=True)
class _Plan:
    """What the calls of one operator have in common."""

    name: int
    # For each argument that holds tensors, the library's number for its name.
    labels: dict[str, int]
    moved: tuple[str, ...]
    unread: frozenset[str]
    is_scaled_by_beta: bool
    multiply_adds: Callable[[dict[str, Any], Any], int] | None
    # The host waits for it if an index is a mask.
    takes_masks: bool


@functools.cache
def _plan(signature: Signature) -> _Plan:
    family = signature.family
    unread = [it.name for it in signature.tensors if it.is_out or (it.is_written and family in _OVERWRITING)]
    return _Plan(
        name=native.name(signature.name),
        labels={argument.name: native.name(argument.name) for argument in signature.tensors},
        moved=_MOVING.get(family, ()),
        unread=frozenset(unread),
        is_scaled_by_beta=family in _SCALED_BY_BETA,
        multiply_adds=_multiply_adds(family),
        takes_masks=family in ("index", "_index_put_impl"),
    )


def report(
    signature: Signature,
    values: dict[str, Any],
    on_cpu: dict[str, Any],
    operands: list[Operand],
    made: list[torch.Tensor],
    result: Any,
    device: int,
    stream: int,
) -> None:
    """`values` are the arguments, `on_cpu` their aliases, and `made` the new tensors among the `result`.

    No tensor of the `operands` is compound.
    """
    plan = _plan(signature)
    moved = () if not plan.moved or values.get("accumulate") or values.get("reduce") else plan.moved
    unread = plan.unread | {"self"} if plan.is_scaled_by_beta and values.get("beta") == 0 else plan.unread
    reads = []
    writes = []
    moves_gaps = False
    for argument, tensor in operands:
        name = argument.name
        if tensor.is_cuda and name not in unread:
            reads.append((plan.labels[name], _MOVES if name in moved else _COMPUTES, tensor))
            moves_gaps = moves_gaps or (name in moved and _has_gaps(tensor))
        if argument.is_written:
            writes.append((plan.labels[name], _WRITES, tensor))
    for tensor in made:
        writes.append((_RESULT, _WRITES, tensor))

    masks = _move_masks(signature, moved, values, on_cpu) if moves_gaps else None
    work = plan.multiply_adds(values, result) if plan.multiply_adds else 0
    is_awaited = _has_mask(values["indices"]) if plan.takes_masks else signature.is_awaited
    packed = [_FOOTPRINT.pack(device, is_awaited, stream, plan.name, work, len(reads) + len(writes))]
    for label, usage, tensor in reads + writes:
        packed.append(_USE.pack(label, usage, tensor.data_ptr()))
        packed.append(layouts.after_address(tensor.dtype, tensor.shape, tensor.stride()))
    if code := native.end(b"".join(packed)):
        native.fail(code)
    if masks:
        for (_, _, tensor), mask in zip(writes, masks):
            _leave_uninitialised(tensor, mask)


def _has_mask(indices: Any) -> bool:
    return any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(indices))


def _multiply_adds(family: str) -> Callable[[dict[str, Any], Any], int] | None:
    """How to count them from the arguments and the result. Only products have so many that they decide the time."""
    if family in ("mm", "bmm", "addmm", "baddbmm"):
        return _in_matrix_product
    if family == "convolution":
        return lambda values, result: result.numel() * math.prod(values["weight"].shape[1:])
    if family == "convolution_backward":
        return lambda values, _: 2 * values["grad_output"].numel() * math.prod(values["weight"].shape[1:])
    if family.startswith("_scaled_dot_product"):
        products = 5 if family.endswith("backward") else 2
        return lambda values, _: products * values["query"].numel() * values["key"].shape[-2]
    return None


def _in_matrix_product(values: dict[str, Any], result: torch.Tensor) -> int:
    if compound.is_compound(result):
        return 0
    return int(result.numel() * values["mat2" if "mat2" in values else "batch2"].shape[-2])


def _has_gaps(tensor: torch.Tensor) -> bool:
    if native.MODE != "check":
        return False
    return bool(native.uninitialised(tensor.data_ptr(), reach(tensor) * tensor.element_size(), None))


def _mask_of(tensor: torch.Tensor) -> torch.Tensor:
    """1 for each element that is uninitialised."""
    flags = torch.zeros(reach(tensor), tensor.element_size(), dtype=torch.uint8, device=CPU)
    if tensor.is_cuda:
        native.uninitialised(tensor.data_ptr(), flags.numel(), flags.data_ptr())
    return flags.amax(1).as_strided(tensor.shape, tensor.stride()).clone()


def _move_masks(
    signature: Signature, moved: tuple[str, ...], values: dict[str, Any], on_cpu: dict[str, Any]
) -> list[torch.Tensor]:
    """Runs the operator on the masks of its data, which gives the masks of all that it writes."""
    masks = dict(on_cpu)
    written = []
    for argument in signature.tensors:
        if argument.name in moved or argument.is_out:
            value = values.get(argument.name)
            masks[argument.name] = (
                map_tensors(_mask_of, value) if tensors_in(value) else _mask_of(torch.zeros((), device=CPU))
            )
        if argument.is_written:
            written += tensors_in(masks[argument.name])
    if "value" in masks:
        masks["value"] = torch.zeros((), dtype=torch.uint8, device=CPU) if tensors_in(masks["value"]) else 0
    result = signature.call(signature.operator, masks)
    return written or tensors_in(result)


def _leave_uninitialised(tensor: torch.Tensor, mask: torch.Tensor) -> None:
    flags = torch.zeros(reach(tensor), dtype=torch.uint8, device=CPU)
    flags.as_strided(tensor.shape, tensor.stride()).copy_(mask)
    if flags.numel():
        native.leave_uninitialised(tensor.data_ptr(), tensor.element_size(), flags.data_ptr(), flags.numel())
