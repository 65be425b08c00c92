"""Files that NumPy itself has written get the right values, or an error that names the cause."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest

import warpglass

IDLE = ".version 8.0\n.target sm_75\n.address_size 64\n.entry idle(.param .u64 data) { ret; }"
CUBE = np.arange(24).reshape(2, 3, 4)


def saved(array: np.ndarray, version: tuple[int, int] | None = None) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def through_the_command(contents: bytes, prefix: str = "") -> subprocess.CompletedProcess[str]:
    Path("idle.ptx").write_text(IDLE)
    Path("n=1, [a].npy").write_bytes(contents)
    line = ["launch", "idle.ptx", "--block=1", f"--arg={prefix}n=1, [a].npy", "--save=out.npy"]
    return subprocess.run([warpglass.executable(), *line], capture_output=True, text=True, check=False)


def read(contents: bytes, prefix: str = "") -> np.ndarray:
    done = through_the_command(contents, prefix)
    assert done.returncode == 0, done.stderr
    return np.load("out.npy")


@pytest.mark.parametrize("code", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_each_type_in_each_byte_order_and_layout(code: str) -> None:
    for order, layout in [("<", "C"), (">", "F")]:
        array = (CUBE - 5).astype(order + code, order=layout)
        np.testing.assert_array_equal(read(saved(array)), array.astype(code), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version(version: tuple[int, int]) -> None:
    np.testing.assert_array_equal(read(saved(CUBE, version)), CUBE, strict=True)


def test_odd_shapes_and_complex_numbers() -> None:
    assert read(saved(np.float32(2.5))).tolist() == [2.5]
    assert read(saved(np.zeros((0, 3), order="F"))).shape == (0, 3)
    waves = np.asfortranarray(CUBE + 1j * CUBE[::-1], ">c8")
    np.testing.assert_array_equal(read(saved(waves)), np.stack([waves.real, waves.imag], -1))


def test_conversions_round_as_numpy_does() -> None:
    random = np.random.default_rng(1)
    values = np.append(random.normal(size=5000) * 10.0 ** random.uniform(-9, 4, 5000), [np.inf, np.nan, -0.0])
    for name, dtype in [("f16", np.float16), ("f32", np.float32)]:
        np.testing.assert_array_equal(read(saved(values), f"{name}[]="), values.astype(dtype), strict=True)
    np.testing.assert_array_equal(read(saved(CUBE * 1.0), "u8[24]="), CUBE.astype(np.uint8).ravel(), strict=True)


def archive() -> bytes:
    file = io.BytesIO()
    np.savez(file, CUBE)
    return file.getvalue()


REFUSED = {
    "is empty": (b"", ""),
    "cut short in its header": (saved(CUBE)[:40], ""),
    "it has 191 of its 192 bytes": (saved(CUBE)[:-1], ""),
    "320 bytes after its array": (saved(CUBE) * 2, ""),
    "unsupported version: (4, 0)": (saved(CUBE).replace(b"NUMPY\x01", b"NUMPY\x04"), ""),
    "not in NumPy's format": (CUBE.tobytes(), ""),
    "an archive": (archive(), ""),
    "holds records": (saved(np.zeros(2, [("größe", "f4"), ("shape", "i4")]), (3, 0)), ""),
    "holds `|O`": (saved(np.array([None])), ""),
    "holds `<U3`": (saved(np.array(["1.5"])), ""),
    "holds `<M8[D]`": (saved(np.array(["2020-01-01"], "M8[D]")), ""),
    "holds `<f16`": (saved(CUBE.astype(np.longdouble)), ""),
    "element [0,0,1] is 0.5, which i32 cannot hold": (saved(CUBE / 2), "i32[]="),
    "element [0,0,0] is -1, which u8 cannot hold": (saved(CUBE - 1), "u8[]="),
    "is 1e39, which f32 cannot hold": (saved(np.array([1e39])), "f32[]="),
    "holds i64[2,3,4], which is not the shape of f32[4,3,2]": (saved(CUBE), "f32[4,3,2]="),
    "which is not the shape of i64[25]": (saved(CUBE), "i64[25]="),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_named(message: str) -> None:
    done = through_the_command(*REFUSED[message])
    assert (done.returncode, Path("out.npy").exists()) == (125, False)
    assert message in done.stderr and "[a].npy" in done.stderr
