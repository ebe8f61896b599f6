"""Time a whole process that forecasts a daily series from CSV to CSV: `lagwise forecast` against a Prophet script.

lagwise is installed in a new virtual environment, so that the first run after installation is timed too.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import polars as pl
from generated import make_sales
from timing import measure_seconds, print_table, run_command

REPEAT_COUNT = 9
PROPHET_SCRIPT = """
import sys, pandas, prophet
model = prophet.Prophet().fit(pandas.read_csv(sys.argv[1]))
model.predict(model.make_future_dataframe(28, include_history=False)).to_csv(sys.argv[2])
"""

with tempfile.TemporaryDirectory() as directory:
    history_path = Path(directory, "sales.csv")
    output_path = Path(directory, "forecast.csv")
    bin_directory = Path(directory, "venv", "bin")
    make_sales(1, 1095).history.cast({"ds": pl.Date}).select("ds", "y").write_csv(history_path)
    run_command(sys.executable, "-m", "venv", bin_directory.parent)
    run_command(bin_directory / "pip", "install", Path(__file__).parents[1], "prophet")
    commands = {
        "lagwise": (bin_directory / "lagwise", "forecast", history_path, "--horizon", 28, "-o", output_path),
        "Prophet": (bin_directory / "python", "-c", PROPHET_SCRIPT, history_path, output_path),
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(1 + REPEAT_COUNT):
        for name, arguments in commands.items():
            seconds[name].append(measure_seconds(partial(run_command, *arguments)))
rows = [[name, first_run, median(later_runs)] for name, (first_run, *later_runs) in seconds.items()]
print_table(["Program", "First run after installing, s", "Later runs, s"], rows)
