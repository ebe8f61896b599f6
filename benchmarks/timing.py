"""Time and memory measurement, subprocesses, and Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
lazy import resource  # It is unavailable on Windows, where the accuracy benchmark must also run.

LAGWISE_EXECUTABLE = Path(sys.executable).with_name("lagwise")


def get_cpu_time() -> float:
    """Return the CPU seconds of this process and its children. Prophet fits in a child process."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure_seconds(function: Callable[[], object], timer: Callable[[], float] = time.perf_counter) -> float:
    """Return the duration of one call to `function`, according to `timer`."""
    start_time = timer()
    function()
    return timer() - start_time


def get_peak_memory_gb(children: bool = False) -> float:
    """Return the peak resident memory of this process or, if `children`, of its largest child process."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN if children else resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def run_command(*arguments: object, **environment: str) -> str:
    """Run a program with the additional variables in `environment`, and return its standard output."""
    process = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, env=os.environ | environment)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed:\n{process.stderr}")
    return process.stdout


def print_table(headers: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table. Each row is flushed as soon as `rows` yields it."""
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
