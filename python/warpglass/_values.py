"""Python's values, in the types and the spelling that the command takes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Sides = SupportsIndex | Sequence[SupportsIndex]


def sides(given: Sides) -> list[int]:
    return [operator.index(side) for side in (given if isinstance(given, Sequence) else [given])]


def spell(value: object, name: str, spell_buffer: Callable[[object, str], str]) -> str:
    """The value as `--arg` takes it. `name` is its position, such as `2.0` for the first member of the third."""
    match value:
        case None:
            return "null"
        case tuple():
            return "{" + ",".join(spell(member, f"{name}.{at}", spell_buffer) for at, member in enumerate(value)) + "}"
        case np.generic() if value.dtype.kind in "biuf" or value.dtype.name == "bfloat16":
            return f"{element_name(value.dtype)}={value.item()!r}"
        case int() | float():
            return repr(value)
    return spell_buffer(value, name)


def plain(array: Array) -> Array:
    """Its elements in row-major order, in a type that `.npy` files and kernels both have."""
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32).ravel()
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).ravel()
    if flat.dtype.kind == "c":
        return flat.view(flat.real.dtype)
    return flat.view(np.uint8) if flat.dtype.names and not flat.dtype.hasobject else flat


def element_name(dtype: np.dtype[Any]) -> str:
    if dtype.name == "bfloat16":
        return "bf16"
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise TypeError(f"no kernel takes the type {dtype}; convert it with `astype`")
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
