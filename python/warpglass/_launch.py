"""One kernel with no host code. Its arrays travel to the command and back as `.npy` files."""

import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, Unpack

import numpy as np

from ._command import Error, execute, path_of, require_verdict
from ._options import Options, Path
from ._report import Report
from ._values import Array, Sides, element_name, plain, sides, spell


@dataclass(frozen=True)
class Unset:
    """An output. The kernel finds it as `cudaMalloc` leaves it, so `check` reports elements that are never written."""

    array: Array


Argument: TypeAlias = "Array | Unset | np.generic | int | float | None | tuple[Argument, ...]"


def launch(
    source: Path,
    kernel: str,
    grid: Sides,
    block: Sides,
    args: Sequence[Argument] = (),
    *,
    shared: int = 0,
    cooperative: bool = False,
    variables: Mapping[str, Array | np.generic] | None = None,
    mode: Literal["run", "check", "profile"] = "run",
    **options: Unpack[Options],
) -> Report:
    """Runs one kernel of a `.cu` or `.ptx` file or a `Source`, and writes its results into the arrays of `args`.

    An array is a buffer, `None` a null pointer, and a tuple a struct. A Python number takes its parameter's type.
    `variables` sets `__constant__` and `__device__` variables, and reads them back.

    Raises `Error` if the arguments do not fit or the kernel did not run to its end; but under `mode="check"` a kernel's
    fault is a finding in the report. The arrays are then as they were.
    """
    if mode not in ("run", "check", "profile"):
        raise ValueError(f"`mode` is {mode!r}, not 'run', 'check' or 'profile'")
    path = path_of(source)
    with tempfile.TemporaryDirectory(prefix="warpglass-") as scratch:
        buffers = _Buffers(pathlib.Path(scratch))
        words = ["--quiet", f"--grid={_sides(grid)}", f"--block={_sides(block)}", f"--shared={shared}"]
        words += ["--cooperative"] * cooperative + [f"--{mode}"] * (mode != "run")
        words += [f"--arg={spell(value, str(position), buffers.spell)}" for position, value in enumerate(args)]
        words += [f"--variable={name}={spell(value, name, buffers.spell)}" for name, value in (variables or {}).items()]
        words += [f"--save={name}={buffers.output(name)}" for name in buffers.arrays]
        report = require_verdict(execute("launch", [*words, "--", path, kernel], options))
        # A kernel that ran to its end leaves its outputs, whatever else was found.
        has_ended = all(buffers.output(name).exists() for name in buffers.arrays) if buffers.arrays else report.ok
        if has_ended:
            buffers.write_back()
        elif mode != "check":
            raise Error(report)
        return report


def _sides(given: Sides) -> str:
    return ",".join(map(str, sides(given)))


@dataclass
class _Buffers:
    """The arrays of one launch, by the names that the command knows them by."""

    folder: pathlib.Path
    arrays: dict[str, Array] = field(default_factory=dict)

    def spell(self, value: object, name: str) -> str:
        match value:
            case np.ndarray():
                return self._place(value, name, is_set=True)
            case Unset(np.ndarray() as array):
                return self._place(array, name, is_set=False)
        raise TypeError(f"argument {name} is a {type(value).__name__}; give a NumPy array, a number, None or a tuple")

    def _place(self, array: Array, name: str, is_set: bool) -> str:
        for other_name, other in self.arrays.items():
            is_argument = name[:1].isdigit()
            if is_argument and other.__array_interface__ == array.__array_interface__:
                return f"@{other_name}"
        flat = plain(array)
        self.arrays[name] = array
        element = "bf16" if array.dtype.name == "bfloat16" else element_name(flat.dtype)
        path = self.folder / f"in{len(self.arrays)}.npy"
        if is_set:
            np.save(path, flat)
        return f"{element}[{flat.size}]={path if is_set else 'unset'}"

    def output(self, name: str) -> pathlib.Path:
        return self.folder / f"out{list(self.arrays).index(name)}.npy"

    def write_back(self) -> None:
        """Nothing is written unless all can be."""
        results = {name: np.load(self.output(name)) for name in self.arrays}
        changed = [name for name, array in self.arrays.items() if results[name].tobytes() != plain(array).tobytes()]
        for name in changed:
            if not self.arrays[name].flags.writeable:
                raise ValueError(f"the kernel wrote to argument {name}, which is a read-only array")
            for other_name, other in self.arrays.items():
                if other_name != name and np.shares_memory(self.arrays[name], other):
                    raise ValueError(f"the kernel wrote to argument {name}, which overlaps argument {other_name}")
        for name in changed:
            array, result = self.arrays[name], results[name]
            typed = result if array.dtype.name == "bfloat16" else result.view(array.dtype.newbyteorder("="))
            array[...] = typed.reshape(array.shape)
