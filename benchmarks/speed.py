"""Run the speed benchmarks, or those named on the command line, and print the tables of docs/speed.md."""

import subprocess
import sys
from pathlib import Path

BENCHMARK_NAMES = ("panel", "startup", "operations", "gram", "parquet", "read", "backtest", "decompose", "regression")

if unknown_names := set(sys.argv[1:]) - set(BENCHMARK_NAMES):
    sys.exit(f"Unknown benchmark {unknown_names.pop()!r}. Select from {', '.join(BENCHMARK_NAMES)}.")
for name in sys.argv[1:] or BENCHMARK_NAMES:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
