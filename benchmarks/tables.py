"""The accuracy benchmark's result tables, as plain text or Markdown."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scoring import INTERVAL_COLUMNS, Scores
from tasks import Task

BASELINE_ENTRANT = "seasonal_naive"
PRIMARY_ENTRANT = "lagwise"
LOSS_NAMES = ["sql", "mase", "rmsse"]
MAX_LOSS_RATIO = 2  # Ratios to the baseline are clipped, so that one outlier cannot dominate an entrant's mean.

type Results = dict[str, dict[str, Scores]]  # By entrant, then by task.
type Table = list[list[str]]  # The header, then the rows.


def format_results(results: Results, tasks: list[Task], sparse_task_names: set[str], markdown: bool) -> str:
    """Return every table, for the entrants that have scores on all of `tasks`."""
    task_names = [task.name for task in tasks]
    scores = {
        entrant: pd.DataFrame(scores_by_task).T.loc[task_names]
        for entrant, scores_by_task in results.items()
        if set(task_names) <= set(scores_by_task)
    }
    ratios = {
        entrant: (entrant_scores[LOSS_NAMES] / scores[BASELINE_ENTRANT][LOSS_NAMES]).clip(upper=MAX_LOSS_RATIO)
        for entrant, entrant_scores in scores.items()
    }
    ratios = dict(sorted(ratios.items(), key=lambda item: _compute_geometric_mean(item[1].sql)))

    tables = {
        "Summary": _build_summary_table(scores, ratios, tasks),
        "Quantile loss by task": _build_task_table(ratios, bold_minimum=markdown),
    }
    if PRIMARY_ENTRANT in scores:
        coverage_table = _build_coverage_table(scores[PRIMARY_ENTRANT], sparse_task_names)
        tables[f"Coverage of {PRIMARY_ENTRANT}'s intervals"] = coverage_table
    if not markdown:
        return "\n\n".join(f"{title}\n{_format_text_table(table)}" for title, table in tables.items())
    tables["Sources"] = _build_source_table(tasks)
    return "\n\n".join(f"### {title}\n\n{_format_markdown_table(table)}" for title, table in tables.items())


def _build_summary_table(scores: dict[str, pd.DataFrame], ratios: dict[str, pd.DataFrame], tasks: list[Task]) -> Table:
    tasks_by_domain: dict[str, list[str]] = {}
    for task in tasks:
        tasks_by_domain.setdefault(task.domain, []).append(task.name)
    table = [["Entrant", *LOSS_NAMES, *(f"sql {domain}" for domain in tasks_by_domain), "cover80", "CPU s"]]
    for entrant, ratio in ratios.items():
        groups = [*(ratio[loss] for loss in LOSS_NAMES), *(ratio.sql[names] for names in tasks_by_domain.values())]
        cells = _format_numbers([*map(_compute_geometric_mean, groups), scores[entrant].cover80.mean()])
        table.append([entrant, *cells, f"{scores[entrant].cpu.sum():.1f}"])
    return table


def _build_task_table(ratios: dict[str, pd.DataFrame], bold_minimum: bool) -> Table:
    sql = pd.DataFrame({entrant: ratio.sql for entrant, ratio in ratios.items()})
    has_comparison = PRIMARY_ENTRANT in sql and len(sql.columns) > 1
    table = [["Task", *sql.columns, *([f"{PRIMARY_ENTRANT} against best peer"] if has_comparison else [])]]
    for task_name, row in sql.iterrows():
        min_cell = f"{row.min():.3f}"
        cells = [f"**{cell}**" if bold_minimum and cell == min_cell else cell for cell in _format_numbers(row)]
        if has_comparison:
            cells.append(f"{row[PRIMARY_ENTRANT] / row.drop(PRIMARY_ENTRANT).min() - 1:+.1%}")
        table.append([str(task_name), *cells])
    return table


def _build_coverage_table(scores: pd.DataFrame, sparse_task_names: set[str]) -> Table:
    headers = {
        f"cover{level}{suffix.replace(' ', '_')}": f"{level}%{suffix}"
        for level in INTERVAL_COLUMNS
        for suffix in ("", " first", " last")
    }
    coverage = scores.reindex(columns=list(headers))
    rows = {"All tasks": coverage.mean()}
    if 0 < len(sparse_task_names) < len(coverage):
        rows["All but sparse counts"] = coverage.drop(list(sparse_task_names)).mean()
    rows |= {f"{name} (sparse)" if name in sparse_task_names else str(name): row for name, row in coverage.iterrows()}
    return [["Task", *headers.values()], *([label, *_format_numbers(row)] for label, row in rows.items())]


def _build_source_table(tasks: list[Task]) -> Table:
    rows = [
        [task.name, task.domain, task.freq, str(task.horizon), _format_link(task.source), task.credit, task.licence]
        for task in tasks
    ]
    return [["Task", "Domain", "Frequency", "Horizon", "Source", "Credit", "Licence"], *rows]


def _format_link(source: str) -> str:
    """Return a Markdown link for a GitHub `owner/name` or a PyPI `name==version`, or else `source` unchanged."""
    if re.fullmatch(r"[\w.-]+/[\w.-]+", source):
        return f"[{source}](https://github.com/{source})"
    if package := re.fullmatch(r"([\w.-]+)==(\S+)", source):
        return f"[{package[1]} {package[2]}](https://pypi.org/project/{package[1]}/{package[2]}/)"
    return source


def _compute_geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _format_numbers(values: Iterable[float]) -> list[str]:
    return ["-" if np.isnan(value) else f"{value:.3f}" for value in values]


def _format_text_table(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]) for row in table
    )


def _format_markdown_table(table: Table) -> str:
    header, *rows = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([header, "|---" * len(table[0]) + "|", *rows])
