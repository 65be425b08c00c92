"""A virtual CUDA GPU: run kernels on the CPU, find their bugs, and see what each line costs.

`run`, `check` and `profile` take whole programs, and `launch` one kernel with NumPy arrays. A `Device` keeps
buffers between launches. Each drives the `warpglass` command and gives a `Report`.
In a notebook, `%load_ext warpglass` adds the `%%cuda` magic.
"""

from ._command import Error, Source, executable
from ._device import Buffer, Device, Kernel, Module
from ._launch import Unset, launch
from ._magic import load_ipython_extension
from ._options import Options
from ._programs import check, compare, profile, run
from ._report import Access, Finding, Frame, Hint, Launch, Location, Report, Unchecked

__all__ = [
    "Access",
    "Buffer",
    "Device",
    "Error",
    "Finding",
    "Frame",
    "Hint",
    "Kernel",
    "Launch",
    "Location",
    "Module",
    "Options",
    "Report",
    "Source",
    "Unchecked",
    "Unset",
    "check",
    "compare",
    "executable",
    "launch",
    "load_ipython_extension",
    "profile",
    "run",
]
