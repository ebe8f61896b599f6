"""Score forecasters on rolling-origin tasks, and compare them with recorded scores. See docs/accuracy.md."""

import os

# Limit every library to one thread before NumPy loads, so that CPU times are comparable.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MKL_NUM_THREADS", "1")
os.environ.setdefault("NUMBA_NUM_THREADS", "1")

import argparse
import json
import sys
from pathlib import Path

from entrants import ENTRANT_FACTORIES
from scoring import is_sparse, score_task
from tables import BASELINE_ENTRANT, Results, format_results
from tasks import Task, read_data, read_tasks


def main() -> None:
    parser = _build_parser()
    args = parser.parse_intermixed_args()
    if unknown_names := [name for name in args.entrants if name not in ENTRANT_FACTORIES]:
        parser.error(f"Unknown entrant {unknown_names[0]!r}. Select from {', '.join(ENTRANT_FACTORIES)}.")
    if args.shift and args.record:
        parser.error("--record stores scores only for the cutoffs in tasks.json. Remove --record or --shift.")
    try:
        tasks = _select_tasks(read_tasks(args.task_directory), args.only)
        if args.shift:
            tasks = [task.shift_cutoffs(args.shift) for task in tasks]
        results = {} if args.shift else _read_recorded_scores(args.task_directory)
        for name in args.entrants:
            _run_entrant(name, tasks, args.task_directory, results, args.record)
        tasks_without_baseline = [task for task in tasks if task.name not in results.get(BASELINE_ENTRANT, {})]
        _run_entrant(BASELINE_ENTRANT, tasks_without_baseline, args.task_directory, results, args.record)
        sparse_task_names = {task.name for task in tasks if is_sparse(read_data(args.task_directory, task))}
    except (FileNotFoundError, ModuleNotFoundError, UnknownTaskError) as error:
        parser.error(str(error))
    print(format_results(results, tasks, sparse_task_names, args.markdown))


class UnknownTaskError(ValueError):
    """A name in `--only` is neither a task nor a domain in tasks.json."""


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "task_directory", type=Path, metavar="DIRECTORY", help="contains tasks.json, data/ and optionally recorded/"
    )
    parser.add_argument("entrants", nargs="*", metavar="entrant", help=f"to run: {', '.join(ENTRANT_FACTORIES)}")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="tasks or domains")
    parser.add_argument("--shift", type=float, default=0, metavar="N", help="move every cutoff N horizons earlier")
    parser.add_argument("--record", action="store_true", help="store this run's scores in recorded/")
    parser.add_argument("--markdown", action="store_true", help="print the tables of docs/accuracy.md")
    return parser


def _select_tasks(tasks: list[Task], names: list[str]) -> list[Task]:
    """Return the tasks whose name or domain is in `names`, or all tasks if `names` is empty."""
    choices = sorted({task.domain for task in tasks}) + [task.name for task in tasks]
    if unknown_names := [name for name in names if name not in choices]:
        raise UnknownTaskError(f"Unknown task or domain {unknown_names[0]!r}. Select from {', '.join(choices)}.")
    return [task for task in tasks if not names or task.name in names or task.domain in names]


def _get_record_path(task_directory: Path, entrant_name: str) -> Path:
    return task_directory / "recorded" / f"{entrant_name}.json"


def _read_recorded_scores(task_directory: Path) -> Results:
    """Return the recorded scores of the entrants in ENTRANT_FACTORIES. Any others could not be reproduced."""
    paths = {name: _get_record_path(task_directory, name) for name in ENTRANT_FACTORIES}
    return {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}


def _run_entrant(name: str, tasks: list[Task], task_directory: Path, results: Results, record: bool) -> None:
    """Add the entrant's scores to `results`. If `record`, write them after each task, so an interruption loses none."""
    entrant = ENTRANT_FACTORIES[name]()
    scores_by_task = results.setdefault(name, {})
    for task in tasks:
        scores = score_task(entrant, read_data(task_directory, task), task)
        scores_by_task[task.name] = scores
        summary = ", ".join(f"{key} {scores[key]:g}" for key in ("sql", "mase", "rmsse", "cover80", "cpu"))
        print(f"{name} on {task.name}: {summary}", file=sys.stderr)
        if record:
            path = _get_record_path(task_directory, name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(scores_by_task, indent=1) + "\n")


if __name__ == "__main__":
    main()
