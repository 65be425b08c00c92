"""Checks a folder of CUDA submissions in parallel, on this machine or on a Ray cluster, and writes one table.

A submission is a `.cu` file, or a folder of sources. Its host code runs with your rights: this is no sandbox.
"""

import argparse
import csv
import logging
import os
import secrets
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from unittest import mock

import warpglass

SOURCES = {".cu", ".cpp", ".cc", ".cxx", ".c"}
LARGEST_FILE = 16 << 20
LONGEST_DETAIL = 300

Files = dict[str, bytes]


@dataclass(frozen=True)
class Rules:
    """All that a worker needs beside the submission. Files travel as bytes, so nodes need share no disk."""

    options: warpglass.Options
    provided: Files
    expected_output: str | None


@dataclass(frozen=True)
class Grade:
    verdict: str
    detail: str = ""
    errors: int = 0
    warnings: int = 0
    kinds: str = ""
    launches: int = 0


def grade(files: Files, rules: Rules) -> Grade:
    """Runs on a worker."""
    # Ray may hide all GPUs from a task that asks for none, which would hide the virtual one too.
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    # The command refuses an empty source, which here is only a part that was left undone.
    files = {name: contents for name, contents in files.items() if contents.strip() or not is_source(name)}
    if not any(map(is_source, files)):
        return Grade("no-source")
    files |= rules.provided
    with tempfile.TemporaryDirectory(prefix="submission-") as folder:
        for name, contents in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(contents)
        sources = [f"./{name}" for name in sorted(files) if is_source(name)]
        try:
            report = warpglass.check(sources, **rules.options | {"cwd": folder, "includes": ["."]})
        except warpglass.Error as error:
            report = error.report
    severities = Counter(finding.severity for finding in report.findings)
    verdict, detail = judge(report, rules.expected_output)
    detail = detail.replace(f"{folder}/", "")
    kinds = " ".join(sorted(report.kinds))
    return Grade(verdict, detail, severities["error"], severities["warning"], kinds, report.launch_count)


def judge(report: warpglass.Report, expected_output: str | None) -> tuple[str, str]:
    """The verdict, and its first reason."""
    code = report.program_exit_code or 0
    match report.status:
        case "compile-error":
            lines = report.compiler_output.splitlines()
            return report.status, next((line for line in lines if "error" in line or "undefined" in line), "")
        case "findings":
            first = report.findings[0]
            place = "".join(f"{Path(place.file).name}:{place.line}: " for place in first.locations[:1])
            return report.status, place + first.message
        case "program-failed":
            return ("crashed", f"signal {code - 128}") if code > 128 else ("failed", f"exit status {code}")
        case "ok" if report.launch_count == 0:
            return "no-launch", "no kernel ran, so nothing was checked"
        case "ok" if expected_output is not None and report.stdout.split() != expected_output.split():
            return "wrong-output", f"printed {report.stdout[:LONGEST_DETAIL]!r}"
        case "ok":
            return "passed", ""
    return report.status, next((line for line in reversed(report.stderr.splitlines()) if line.startswith("error")), "")


def submissions(folder: Path) -> Iterator[Path]:
    """Stray files count too: a name that is missing from the table would go unnoticed."""
    return (path for path in sorted(folder.iterdir()) if not is_debris(path.name))


def is_source(name: str) -> bool:
    return Path(name).suffix.lower() in SOURCES


def is_debris(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def read(submission: Path) -> Files:
    """Links are not followed: one could lead to the model answer."""
    if submission.is_symlink():
        return {}
    root, paths = (
        (submission, submission.rglob("*")) if submission.is_dir() else (submission.parent, iter([submission]))
    )
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in paths
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= LARGEST_FILE
        if not any(map(is_debris, path.relative_to(root).parts))
    }


def start_local_ray(jobs: int | None, scratch: Path) -> None:
    """A Ray of our own that listens on loopback only and talks to no other host. Call it before `ray` is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name this holds on Linux too. Otherwise Ray looks up, and listens on, the machine's public address.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Ray would keep its own token in the home that it is lent below, where the workers do not look.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    # Even with reporting off, Ray asks the clouds' metadata servers where it runs, unless this file is in its home.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    home = {"HOME": str(Path.home())}
    user_packages = os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local"))
    with mock.patch.dict(os.environ, HOME=str(scratch), PYTHONUSERBASE=user_packages):
        # With no TPU to describe, it has no other reason to ask them.
        ray.init(
            "local", num_cpus=jobs, num_gpus=0, resources={"TPU": 0}, include_dashboard=False,
            object_store_memory=256 << 20, runtime_env={"env_vars": home}, logging_level=logging.WARNING,
        )  # fmt: skip


def grade_all(folder: Path, rules: Rules) -> dict[Path, Grade]:
    import ray

    # A worker can die of a submission that takes all the memory. That costs one row, after one more try.
    task, shared_rules = ray.remote(num_cpus=1, max_retries=1)(grade), ray.put(rules)
    grades, pending = {}, {}
    for path in submissions(folder):
        try:
            pending[path] = task.remote(read(path), shared_rules)
        except OSError as error:
            grades[path] = Grade("unreadable", error.strerror or "")
    for path, result in pending.items():
        try:
            grades[path] = ray.get(result)
        except ray.exceptions.RayError as error:
            grades[path] = Grade("lost", str(error).strip().splitlines()[-1])
    return dict(sorted(grades.items()))


def write_table(path: Path, grades: dict[Path, Grade]) -> None:
    """Names start with `./`, so that no spreadsheet reads `007` as a number, `3-4` as a date or `=A1` as a formula."""
    # The byte-order mark tells Excel that it is UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        table = csv.DictWriter(
            file, ["submission", *(field.name for field in fields(Grade))], quoting=csv.QUOTE_NONNUMERIC
        )
        table.writeheader()
        for submission, result in grades.items():
            detail = result.detail[:LONGEST_DETAIL].strip()
            detail = "'" + detail if detail.startswith(tuple("=+-@")) else detail
            table.writerow({**asdict(result), "submission": f"./{submission.name}", "detail": detail})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="holds one file or folder for each submission")
    add("--out", type=Path, default=Path("grades.csv"), help="the table to write (default: %(default)s)")
    add("--provide", type=Path, action="append", default=[], metavar="FILE", help="add this file to every submission")
    add("--expect", type=Path, metavar="FILE", help="what each program must print, white space aside")
    add("--deny", action="append", default=[], metavar="KIND", help="treat this warning as an error")
    add("--max-instructions", default="1e9", metavar="N", help="warp instructions for each (default: %(default)s)")
    add("--max-memory", default="1G", metavar="BYTES", help="device memory for each (default: %(default)s)")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="to run each (default: %(default)s)")
    add("--compile-timeout", type=float, default=300, metavar="SECONDS", help="to compile each (default: %(default)s)")
    add("--jobs", type=int, metavar="N", help="submissions at a time on this machine (default: one for each core)")
    add("--address", help="a Ray cluster to use, such as `auto` on one of its nodes (default: this machine alone)")
    arguments = parser.parse_args()
    for folder in [arguments.folder, arguments.out.parent]:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    for file in filter(None, [*arguments.provide, arguments.expect]):
        if not file.is_file():
            parser.error(f"{file} is not a file")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    options = warpglass.Options(
        no_allow=True,
        deny=arguments.deny,
        threads=1,
        max_instructions=arguments.max_instructions,
        max_memory=arguments.max_memory,
        timeout=arguments.timeout,
        total_timeout=arguments.timeout + arguments.compile_timeout,
    )
    try:
        # A mistyped budget should stop us now, not fill the table.
        warpglass.run("true", **options | {"timeout": None})
    except warpglass.Error as error:
        sys.exit(str(error.report))
    expected = arguments.expect.read_text(encoding="utf-8-sig") if arguments.expect else None
    rules = Rules(options, {file.name: file.read_bytes() for file in arguments.provide}, expected)
    with tempfile.TemporaryDirectory(prefix="grading-") as scratch:
        if arguments.address is None:
            start_local_ray(arguments.jobs, Path(scratch))
        import ray

        if arguments.address is not None:
            ray.init(arguments.address)
        try:
            grades = grade_all(arguments.folder, rules)
        finally:
            ray.shutdown()
    write_table(arguments.out, grades)
    verdicts = Counter(result.verdict for result in grades.values())
    print(f"{arguments.out}: " + (", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) or "empty"))
    # These are faults of the graders' machines, not of the submissions.
    return int(any(verdicts[verdict] for verdict in ["tool-error", "lost", "unreadable"]))


if __name__ == "__main__":
    sys.exit(main())
