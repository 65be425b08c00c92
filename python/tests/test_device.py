"""`warpglass.Device`, whose buffers last from one launch to the next."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import warpglass

KERNELS = warpglass.Source("""
#include <cstdio>
__global__ void add(float* data, float amount) { data[threadIdx.x] += amount; }
struct Span { int length; const float2* items; };
__device__ float total[2];
__global__ void sum(Span span, int* absent) {
    for (int i = 0; i < span.length; i++) total[1] += span.items[i].y;
    if (!absent) printf("summed\\n");
}
__global__ void stray(float* data) { data[1 << 28] = 1; __trap(); }
__global__ void spin(volatile float* data) { for (;;) data[0] = data[0] + 1; }
template <class T> __global__ void fill(T* out) { out[threadIdx.x] = 7; }
""")


def test_a_buffer_keeps_what_each_launch_leaves() -> None:
    with warpglass.Device("profile") as gpu:
        add = gpu.compile(KERNELS).kernel("add")
        data = gpu.upload(np.arange(6, dtype=">f4").reshape(2, 3).T)
        for _ in range(100):
            add.launch(1, 6, [data, 0.5])
        assert data.to_numpy().tolist() == [[50, 53], [51, 54], [52, 55]]
        data.write(1)
        assert data.to_numpy().sum() == 6
    assert gpu.report.launch_count == 100
    assert gpu.finish() == gpu.report


def test_structs_variables_templates_and_printing() -> None:
    with warpglass.Device() as gpu:
        module = gpu.compile(KERNELS, instances=["fill<short>"])
        items = gpu.upload(np.array([1 + 2j, 3 + 4j], np.complex64))
        module.kernel("sum").launch(1, 1, [(np.int32(2), items), None])
        assert module.variable("total", np.float32).to_numpy().tolist() == [0, 6]
        out = gpu.zeros(3, np.int16)
        module.kernel("fill<short>").launch(1, 2, [out])
        assert out.to_numpy().tolist() == [7, 7, 0]
        assert gpu.zeros((0, 4), np.int8).to_numpy().shape == (0, 4)
    assert gpu.report.stdout == "summed\n"


def test_check_follows_uninitialised_memory_across_launches() -> None:
    with warpglass.Device("check") as gpu:
        add = gpu.compile(KERNELS).kernel("add")
        data = gpu.unset(4, np.float32)
        add.launch(1, 4, [data, 1])
        add.launch(1, 5, [gpu.zeros(4, np.float32), 1])
    assert {"uninitialized-read", "out-of-bounds"} <= gpu.report.kinds


def test_a_wrong_call_leaves_the_device_as_it_was() -> None:
    with warpglass.Device(max_memory="1M") as gpu, warpglass.Device() as other:
        module = gpu.compile(KERNELS)
        add = module.kernel("add")
        data = gpu.zeros(1, np.float32)
        for message, call in {
            "there is no kernel `ad`": lambda: module.kernel("ad"),
            "takes 2 arguments": lambda: add.launch(1, 1, [data]),
            "cannot take a buffer of f64": lambda: add.launch(1, 1, [gpu.zeros(1, float), 1]),
            "another device": lambda: add.launch(1, 1, [other.zeros(1, np.float32), 1]),
            "one to three sizes": lambda: add.launch(-1, 1, [data, 1]),
            "memory": lambda: gpu.zeros(1 << 20, np.float32),
        }.items():
            with pytest.raises(ValueError, match=message):
                call()
        with pytest.raises(TypeError, match="upload it first"):
            add.launch(1, 1, [np.zeros(1, np.float32), 1])
        add.launch(1, 1, [data, 2])
        assert data.to_numpy() == 2
    with pytest.raises(ValueError, match="closed"):
        data.to_numpy()


def test_a_buffer_that_nothing_refers_to_is_freed() -> None:
    with warpglass.Device(max_memory="4M") as gpu:
        assert all(gpu.zeros(1 << 20, np.uint8).to_numpy().size for _ in range(20))


def test_a_fault_is_an_error_but_under_check_a_finding() -> None:
    def fault(mode: str) -> warpglass.Report:
        with warpglass.Device(mode) as gpu:
            gpu.compile(KERNELS).kernel("stray").launch(1, 1, [gpu.zeros(1, np.float32)])
            pytest.fail("the launch returned")
        return gpu.report

    assert "out-of-bounds" in fault("check").kinds
    with pytest.raises(warpglass.Error, match="out-of-bounds"):
        fault("run")


@pytest.mark.parametrize(
    ("status", "source", "options"),
    [
        ("compile-error", warpglass.Source("nonsense"), {}),
        ("tool-error", KERNELS, {"gpu": "voodoo2"}),
        ("timeout", KERNELS, {"max_instructions": 1000}),
    ],
)
def test_no_verdict_is_an_error_even_under_check(status: str, source: warpglass.Source, options: dict) -> None:
    with pytest.raises(warpglass.Error) as raised, warpglass.Device("check", **options) as gpu:
        gpu.compile(source).kernel("spin").launch(1, 1, [gpu.zeros(1, np.float32)])
    assert raised.value.report.status == status


def test_threads_share_a_device() -> None:
    with warpglass.Device() as gpu, ThreadPoolExecutor(4) as pool:
        echoed = pool.map(lambda number: gpu.upload(np.full(50_000, number)).to_numpy().mean(), range(40))
        assert list(echoed) == list(range(40))


def test_an_interrupted_call_closes_the_device() -> None:
    def interrupt(*_: object) -> None:
        raise TimeoutError

    gpu = warpglass.Device()
    spin = gpu.compile(KERNELS).kernel("spin")
    data = gpu.zeros(1, np.float32)
    former = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(TimeoutError):
        spin.launch(1, 1, [data])
    signal.signal(signal.SIGALRM, former)
    with pytest.raises(ValueError, match="closed"):
        data.to_numpy()
    with pytest.raises(warpglass.Error, match="interrupted"):
        gpu.finish()


def test_a_forked_child_leaves_the_device_alone() -> None:
    child = None
    try:
        with warpglass.Device() as gpu:
            data = gpu.upload(np.array([7]))
            child = os.fork()
            if child:
                os.waitpid(child, 0)
                assert data.to_numpy() == 7
    finally:
        if child == 0:
            os._exit(0)


def test_paths_follow_python_and_iterators_keep_their_buffers() -> None:
    with warpglass.Device() as gpu:
        os.mkdir("later")
        os.chdir("later")
        Path("k.ptx").write_text(".version 8.0\n.target sm_75\n.address_size 64\n.entry k(.param .u64 p) { ret; }")
        gpu.compile("k.ptx").kernel("k").launch(1, 1, map(gpu.upload, [np.zeros(1)]))
    assert gpu.report.launch_count == 1


def test_python_ends_with_a_device_left_open() -> None:
    script = "import warpglass; gpu = warpglass.Device(); kept = gpu.zeros(1, int)"
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=60, check=True)
    assert done.stderr == b""
