"""What happens around `import torch`: its libraries are provided before, and the hook is installed after."""

import ctypes
import json
import os
import subprocess
from collections.abc import Callable
from types import ModuleType

from . import library, timing, versions


def start(torch: ModuleType, libraries: str, execute: Callable[[], None]) -> None:
    with versions.fatal("this build of PyTorch"):
        _provide_libraries(libraries)
    execute()
    with versions.fatal(f"PyTorch {torch.__version__}"):
        versions.check(torch)
        import warpglass_torch

        warpglass_torch.install()
    versions.adapt("torch._inductor.runtime.benchmarking", timing.adapt_inductor)


def _provide_libraries(folder: str) -> None:
    """Loads stand-ins for NVIDIA's libraries, which the loader then takes for those that PyTorch asks for."""
    command = json.loads(os.environ["WARPGLASS_SETTINGS"])["command"]
    answer = subprocess.run(
        [command, "prepare-torch", folder], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False
    )
    if answer.returncode != 0:
        library.stop("PyTorch without its libraries", "fix the fault that is shown above")
    for entry in os.fsdecode(answer.stdout).split("\0")[:-1]:
        if os.path.isabs(entry):
            ctypes.CDLL(entry)
        else:
            name, _, value = entry.partition("=")
            os.environ[name] = value
