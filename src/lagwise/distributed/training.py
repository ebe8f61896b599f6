"""Fitting the shared parameters of a partitioned history.

The partitions give counts and sums, and then the series of the training sample. The parameters are fitted to those,
exactly as for a history in memory.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import narwhals as nw
import numpy as np
import polars as pl

from lagwise.data import frames
from lagwise.data.history import read_records, resolve_time_grid
from lagwise.data.keys import read_ids
from lagwise.data.panel import Panel
from lagwise.data.roles import ColumnRoles
from lagwise.data.schema import InputSchema
from lagwise.distributed.protocols import Partitions
from lagwise.distributed.state import PartitionedState, PartitionReader
from lagwise.models.automatic.series_selection import (
    compute_sample_ranks,
    compute_sample_series_count,
    find_count_series,
    select_lowest_ranks,
)
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.term_selection import select_structure
from lagwise.models.common.cohorts import (
    compute_panel_statistics,
    compute_typical_length,
    count_series_lengths,
    group_cohorts,
)
from lagwise.models.common.covariate_statistics import CovariateStatistics, compute_covariate_statistics
from lagwise.models.common.encodings import infer_encodings
from lagwise.models.common.seasons import SEARCH_SERIES_COUNT, find_searchable_series
from lagwise.models.config import ModelConfig
from lagwise.models.training import fit_local_state
from lagwise.numerics.arrays import Array
from lagwise.numerics.hashing import hash_to_uniform

RANK_COLUMN = "\0rank"
STRATUM_COLUMN = "\0stratum"

type TimeScan = tuple[Array, dict[str, list[str]], nw.dtypes.DType]  # Distinct times, categories, the time type.
type CountScan = tuple[Counter[int], int, dict[str, CovariateStatistics]]  # Lengths, the last period, covariates.
type CohortScan = tuple[dict[int, tuple[int, int]], pl.DataFrame]  # Cohort extents, the series to search for seasons.


def fit_partitioned_state(config: ModelConfig, partitions: Partitions, schema: InputSchema) -> PartitionedState:
    """Fit in four passes: for the time grid, the counts, the cohorts and seasons, and the training sample."""
    times, categories, dtype = partitions.map_reduce(partial(_scan_times, schema, config.roles), _merge_times)
    reader = PartitionReader(
        schema=schema,
        roles=config.roles,
        time_grid=resolve_time_grid(times, times, dtype, schema),
        categories=categories,
        end_timestamp=int(times[-1]),
    )
    lengths, last_period, covariate_statistics = partitions.map_reduce(partial(_scan_counts, reader), _merge_counts)
    statistics = compute_panel_statistics(lengths, last_period)
    reader = replace(reader, statistics=statistics)
    extents, search_rows = partitions.map_reduce(partial(_scan_cohorts, reader), _merge_cohorts)
    reader = replace(reader, statistics=replace(statistics, cohort_extents=extents))
    search_panel = reader.read_partition(search_rows.drop(RANK_COLUMN, STRATUM_COLUMN))
    structure = select_structure(
        search_panel,
        config.make_horizon_spec(search_panel).max_step,
        config.make_model_options(search_panel),
        infer_encodings(covariate_statistics, categories),
    )
    merge_samples = partial(_merge_lowest_ranks, compute_sample_series_count(structure))
    sample_rows = partitions.map_reduce(partial(_select_sample_rows, reader, structure), merge_samples)
    sample = reader.read_partition(sample_rows.drop(RANK_COLUMN, STRATUM_COLUMN))
    state = fit_local_state(config, schema, sample, config.make_horizon_spec(sample), structure=structure)
    return PartitionedState(partitions=partitions, reader=reader, sample_state=state)


def _scan_times(schema: InputSchema, roles: ColumnRoles, partition: pl.DataFrame) -> TimeScan:
    table = frames.to_table(partition, "history")
    key_schema, _, categories, records = read_records(table, schema, roles)
    return frames.find_distinct_times(records.times, table), categories, key_schema.time_dtype


def _merge_times(first: TimeScan, second: TimeScan) -> TimeScan:
    categories = {name: sorted({*values, *second[1][name]}) for name, values in first[1].items()}
    return np.union1d(first[0], second[0]), categories, first[2]


def _scan_counts(reader: PartitionReader, partition: pl.DataFrame) -> CountScan:
    panel = reader.read_partition(partition)
    return count_series_lengths(panel), int(panel.last_periods.max()), compute_covariate_statistics(panel)


def _merge_counts(first: CountScan, second: CountScan) -> CountScan:
    covariates = {name: statistics + second[2][name] for name, statistics in first[2].items()}
    return first[0] + second[0], max(first[1], second[1]), covariates


def _scan_cohorts(reader: PartitionReader, partition: pl.DataFrame) -> CohortScan:
    panel = reader.read_partition(partition)
    extents = {key: (cohort.start, cohort.start + cohort.length) for key, cohort in group_cohorts(panel).items()}
    is_short = ~find_searchable_series(panel, compute_typical_length(panel))
    rank = hash_to_uniform(panel.id_hashes) + is_short
    return extents, _select_ranked_rows(partition, panel, rank, np.zeros_like(is_short), SEARCH_SERIES_COUNT)


def _merge_cohorts(first: CohortScan, second: CohortScan) -> CohortScan:
    extents = dict(first[0])
    for key, (start, end) in second[0].items():
        other_start, other_end = extents.get(key, (start, end))
        extents[key] = (min(start, other_start), max(end, other_end))
    return extents, _merge_lowest_ranks(SEARCH_SERIES_COUNT, first[1], second[1])


def _select_sample_rows(reader: PartitionReader, structure: ModelStructure, partition: pl.DataFrame) -> pl.DataFrame:
    panel = reader.read_partition(partition)
    is_count = find_count_series(panel, structure)
    series_count = compute_sample_series_count(structure)
    return _select_ranked_rows(partition, panel, compute_sample_ranks(panel), is_count, series_count)


def _select_ranked_rows(
    partition: pl.DataFrame, panel: Panel, rank: Array, stratum: Array, max_count: int
) -> pl.DataFrame:
    """Return the rows of the `max_count` series of lowest `rank` in each `stratum`, with both as columns."""
    series, _ = read_ids(frames.to_table(partition, "history"), panel.key_schema.id_cols, "history")
    row_mask = select_lowest_ranks(rank, stratum, max_count)[series]
    series = series[row_mask]
    columns = pl.Series(RANK_COLUMN, rank[series]), pl.Series(STRATUM_COLUMN, stratum[series].astype(np.int8))
    return partition.filter(row_mask).with_columns(columns)


def _merge_lowest_ranks(max_count: int, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([first, second]).filter(pl.col(RANK_COLUMN).rank("dense").over(STRATUM_COLUMN) <= max_count)
