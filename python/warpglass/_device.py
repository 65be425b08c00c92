"""A device that lasts, so that buffers stay on it between launches."""

import itertools
import math
import os
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._command import Error, path_of, require_verdict
from ._options import Options, Path
from ._report import Report
from ._session import Session
from ._values import Array, Sides, element_name, plain, sides, spell

Argument: TypeAlias = "Buffer | np.generic | int | float | None | tuple[Argument, ...]"


class Device:
    """One virtual GPU, in a process of its own. Use it in a `with` block, or call `finish`.

    A wrong call raises `ValueError`, and leaves the device as it was. A source that does not compile, a kernel's fault
    or a spent budget ends the device and raises `Error`. Under `mode="check"` the `with` block swallows a fault, which
    is then a finding in `report`.
    """

    def __init__(self, mode: Literal["run", "check", "profile"] = "run", **options: Unpack[Options]) -> None:
        if mode not in ("run", "check", "profile"):
            raise ValueError(f"`mode` is {mode!r}, not 'run', 'check' or 'profile'")
        self.mode = mode
        self._session = Session([] if mode == "run" else [f"--{mode}"], options)
        self._folder = os.path.abspath(folder) if (folder := options.get("cwd")) else ""
        self._numbers = itertools.count()
        self._dropped: deque[int] = deque()
        self._report: Report | None = None
        weakref.finalize(self, self._session.abandon)

    def compile(self, source: Path, instances: Sequence[str] = ()) -> "Module":
        """Loads a `.cu` or `.ptx` file or a `Source`. `instances` are templates' such as `reduce<float, 256>`."""
        number = next(self._numbers)
        # Python may have changed its folder since the command started.
        path = os.path.abspath(os.path.join(self._folder, path_of(source)))
        self._ask("compile", module=number, path=path, instances=list(instances))
        return Module(self, number)

    def upload(self, array: Array) -> "Buffer":
        """A buffer that holds a copy of the array."""
        buffer = self.unset(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    def zeros(self, shape: Sides, dtype: DTypeLike) -> "Buffer":
        return self._allocate(shape, np.dtype(dtype), is_zero=True)

    def unset(self, shape: Sides, dtype: DTypeLike) -> "Buffer":
        """As `cudaMalloc` leaves it, so that `check` reports what is read before it is written."""
        return self._allocate(shape, np.dtype(dtype), is_zero=False)

    def finish(self) -> Report:
        """Closes the device, and gives the report of all its launches."""
        self._report = self._session.finish()
        return require_verdict(self._report)

    @property
    def report(self) -> Report:
        if self._report is None:
            raise ValueError("the report comes after the `with` block, or from `finish`")
        return self._report

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if self._session.is_inherited:
            return False
        self._report = self._session.finish()
        if error is None:
            require_verdict(self._report)
        is_own_fault = isinstance(error, Error) and error.report is self._report
        return is_own_fault and self.mode == "check" and self._report.status == "findings"

    def _allocate(self, shape: Sides, dtype: np.dtype[Any], is_zero: bool) -> "Buffer":
        lengths = tuple(sides(shape))
        size = math.prod(lengths) * dtype.itemsize
        if min(lengths, default=0) < 0 or size >= 1 << 63:
            raise ValueError(f"no buffer has the shape {lengths}")
        number = next(self._numbers)
        self._ask("allocate", buffer=number, bytes=size, element=_element(dtype), is_zero=is_zero)
        return Buffer(self, number, lengths, dtype)

    def _ask(self, request: str, payload: bytes = b"", **fields: object) -> int:
        # A finaliser may run in the middle of another request, so it only leaves a note.
        while self._dropped:
            self._session.ask("free", buffer=self._dropped.popleft())
        return self._session.ask(request, payload, **fields)


class Buffer:
    """Device memory, which is freed when nothing refers to it. As an argument it is a pointer to its first element."""

    def __init__(self, device: Device, number: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.device = device
        self.shape = shape
        self.dtype = dtype.newbyteorder("=")
        self._number = number
        weakref.finalize(self, device._dropped.append, number)

    def write(self, values: ArrayLike) -> None:
        """Sets all the elements, as `array[...] = values` would."""
        contents = np.broadcast_to(np.asarray(values, self.dtype), self.shape).tobytes()
        self.device._ask("write", contents, buffer=self._number, bytes=len(contents))

    def to_numpy(self) -> Array:
        """A copy of all the elements."""
        return np.frombuffer(self.device._session.read(self._number), self.dtype).reshape(self.shape).copy()

    def __repr__(self) -> str:
        return f"<warpglass.Buffer: {self.dtype}{list(self.shape)}>"


@dataclass(frozen=True)
class Module:
    """The kernels and variables of one source."""

    device: Device
    _number: int

    def kernel(self, name: str) -> "Kernel":
        number = next(self.device._numbers)
        self.device._ask("find-kernel", kernel=number, module=self._number, name=name)
        return Kernel(self.device, name, number)

    def variable(self, name: str, dtype: DTypeLike) -> Buffer:
        """A `__device__`, `__constant__` or `__managed__` variable, as a flat buffer of its elements."""
        element = np.dtype(dtype)
        number = next(self.device._numbers)
        size = self.device._ask(
            "find-variable", buffer=number, module=self._number, name=name, element=_element(element)
        )
        if size % element.itemsize:
            raise ValueError(f"the {size} bytes of `{name}` are no whole number of {element}")
        return Buffer(self.device, number, (size // element.itemsize,), element)


@dataclass(frozen=True)
class Kernel:
    device: Device
    name: str
    _number: int

    def launch(
        self,
        grid: Sides,
        block: Sides,
        args: Sequence[Argument] = (),
        *,
        shared: SupportsIndex = 0,
        cooperative: bool = False,
    ) -> None:
        """Runs the kernel to its end. `None` is a null pointer, and a tuple a struct."""
        # This keeps the buffers that an iterator makes.
        values = list(args)
        arguments = [spell(value, str(position), self._spell_buffer) for position, value in enumerate(values)]
        self.device._ask(
            "launch",
            kernel=self._number,
            grid=_three_sides(grid),
            block=_three_sides(block),
            shared=_three_sides(shared)[0],
            cooperative=bool(cooperative),
            arguments=arguments,
        )

    def _spell_buffer(self, value: object, name: str) -> str:
        if not isinstance(value, Buffer):
            fix = "upload it first" if isinstance(value, np.ndarray) else "give a buffer, a number, None or a tuple"
            raise TypeError(f"argument {name} is a {type(value).__name__}; {fix}")
        if value.device is not self.device:
            raise ValueError(f"argument {name} belongs to another device")
        return f"@{value._number}"


def _three_sides(given: Sides) -> list[int]:
    lengths = sides(given)
    if not 1 <= len(lengths) <= 3 or not all(0 <= length < 1 << 32 for length in lengths):
        raise ValueError(f"{given} is not one to three sizes that fit 32 bits")
    return lengths + [1] * (3 - len(lengths))


def _element(dtype: np.dtype[Any]) -> str:
    """What a kernel's pointer must lead to. Complex numbers are pairs, and records are bytes."""
    return element_name(dtype if dtype.name == "bfloat16" else plain(np.empty(0, dtype)).dtype)
