"""Times each hint's wrong and right programs on a real GPU, and prints the table in `docs/reference/hints.md`.

Usage: hints.py WARPGLASS [MODEL]. It needs nvcc on PATH, and fails if a right program is not the faster.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TEXTS = HERE.parents[2] / "explain" / "texts"
# Its times are those of the driver's page faults.
LEFT_OUT = {"managed-thrash"}


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def prepare(warpglass, model, folder, kind):
    """Builds both forms, and gives the gain that the wrong one is promised, in microseconds."""
    for form in ("wrong", "right"):
        source = folder / f"{kind}-{form}.cu"
        source.write_text(output(warpglass, "explain", kind, f"--{form}"))
        output("nvcc", "-arch=native", f'-DPROGRAM="{source}"', HERE / "stopwatch.cu", "-o", source.with_suffix(""))
    report = folder / f"{kind}.json"
    output(warpglass, "profile", "--gpu", model, "--json", report, folder / f"{kind}-wrong.cu")
    return 1e6 * sum(hint["gain_seconds"] for hint in json.loads(report.read_text())["hints"] if hint["kind"] == kind)


def main(warpglass, model="h100"):
    kinds = sorted(text.stem for text in TEXTS.glob("*.md") if text.stem not in LEFT_OUT)
    kinds = [kind for kind in kinds if output(warpglass, "explain", kind).startswith("hint[")]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        folder = Path(name)
        promised = list(pool.map(lambda kind: prepare(warpglass, model, folder, kind), kinds))
        print("| Hint | Wrong | Right | Gain | Predicted |\n|---|--:|--:|--:|--:|")
        slower = []
        for kind, predicted in zip(kinds, promised, strict=True):
            wrong, right = (float(output(folder / f"{kind}-{form}")) for form in ("wrong", "right"))
            print(f"| `{kind}` | {wrong:.1f} | {right:.1f} | {wrong - right:.1f} | {predicted:.1f} |", flush=True)
            if right >= wrong:
                slower.append(kind)
    return f"not faster: {', '.join(slower)}" if slower else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
