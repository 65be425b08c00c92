"""The grading example, on a Ray of its own."""

import csv
import os
import select
import socket
import subprocess
import sys
from pathlib import Path

from conftest import ROOT

MAIN = """
#include <cstdio>
__global__ void total(int* sum);
int main() {
    int* sum;
    cudaMallocManaged(&sum, sizeof(int));
    *sum = 0;
    total<<<1, 32>>>(sum);
    cudaDeviceSynchronize();
    printf("%d\\n", *sum);
    cudaFree(sum);
}"""
HOST = "#include <signal.h>\n#include <unistd.h>\nint main() { %s; }"


def program(body: str) -> str:
    return f'__global__ void total(int* sum) {{ {body}\n}}\n#include "main.h"\n'


# The file, its text, and the row that it should get. Where host code will do it is C, which compiles in no time.
SUBMISSIONS = {
    "007/sum.cu": (program("atomicAdd(sum, 1);"), "passed", ""),
    "=1+1.cu": (program("*sum += 1; // warpglass: allow data-race"), "findings", "=1+1.cu:1: "),
    "3-4/src/sum.cu": (program("*sum = 0 * threadIdx.x;"), "wrong-output", "printed '0"),
    "1e5/sum.cu": (program("for (int i = 0;; i++) atomicAdd(sum, i);"), "timeout", "warp instructions"),
    '张三, "Jr".c': ("int main() { return sum; }", "compile-error", "undeclared"),
    "TRUE/hang.c": (HOST % "pause()", "timeout", "stopped after"),
    "-crash.c": (HOST % "raise(SIGSEGV)", "crashed", "signal 11"),
    "@idle.c": (HOST % "return 0", "no-launch", ""),
    "empty.cu": ("", "no-source", ""),
    "essay.txt": ("The dog ate it.", "no-source", ""),
}


def test_every_submission_gets_a_row_and_keeps_its_name() -> None:
    texts = {f"work/{name}": text for name, (text, *_) in SUBMISSIONS.items()}
    for name, text in (texts | {"work/007/._sum.cu": "debris", "main.h": MAIN, "output.txt": "32\r\n"}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    subprocess.run([os.environ["WARPGLASS_COMMAND"], "doctor", "--install"], capture_output=True, check=False)
    options = "work --provide main.h --expect output.txt --max-instructions 1e5 --timeout 4 --jobs 2"
    script = [sys.executable, ROOT / "python/examples/grade.py"]
    # Any web request that Ray made to another host would come to this stand-in for a proxy, and no further.
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{proxy.getsockname()[1]}")
        environment = {**os.environ, **proxies, "no_proxy": "127.0.0.1,localhost", "PYTHONPATH": str(ROOT / "python")}
        subprocess.run([*script, *options.split()], env=environment, check=True, timeout=240)
        assert select.select([proxy], [], [], 0)[0] == []

    with open("grades.csv", newline="", encoding="utf-8-sig") as table:
        rows = {row["submission"]: row for row in csv.DictReader(table)}
    assert set(rows) == {"./" + name.split("/")[0] for name in SUBMISSIONS}
    for name, (_, verdict, detail) in SUBMISSIONS.items():
        row = rows["./" + name.split("/")[0]]
        assert row["verdict"] == verdict and detail in row["detail"], row
        assert not any(cell.startswith(tuple("=+-@")) for cell in row.values())
