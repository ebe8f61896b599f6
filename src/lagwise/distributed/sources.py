"""The choice between fitting a table in memory and fitting it in partitions."""

from collections.abc import Mapping
from typing import Any

from narwhals.dependencies import is_polars_lazyframe

from lagwise.data.archive import read_archive
from lagwise.data.frames import Frame
from lagwise.data.history import resolve_id_columns
from lagwise.data.schema import InputSchema
from lagwise.exceptions import Argument, UnsupportedOperationError
from lagwise.models.config import ModelConfig
from lagwise.models.protocols import Progress
from lagwise.models.state import FittedState
from lagwise.models.training import fit_local_state
lazy from lagwise.distributed.lazy_frames import LazyFramePartitions, exceeds_memory_limit
lazy from lagwise.distributed.protocols import Partitions
lazy from lagwise.distributed.spark import SparkPartitions
lazy from lagwise.distributed.training import fit_partitioned_state

# The arguments that a partitioned history supports. Any other requires the history in memory.
PARTITIONED_ARGUMENTS = {
    *("horizon", "holidays", "known", "past", "gap", "bounds", "detect_events", "keep"),
    *("id_col", "time_col", "target_col", "freq", "timezone", "utc", "exclude"),
}


def find_in_memory_arguments(arguments: Mapping[str, Any]) -> list[str]:
    """Return the names of the `arguments` that are set and that a partitioned history does not support."""
    return [
        name
        for name, value in arguments.items()
        if value and name not in PARTITIONED_ARGUMENTS and (name, value) != ("missing", "gap")
    ]


def _open_partitions(df: Frame, schema: InputSchema) -> Partitions | None:
    """Return the partitions of a Spark DataFrame or a large polars LazyFrame, and None for any other table."""
    if type(df).__module__.startswith("pyspark."):
        return SparkPartitions.from_frame(df, list(resolve_id_columns(schema, df.columns)), schema.time_col)
    if is_polars_lazyframe(df) and exceeds_memory_limit(df):
        return LazyFramePartitions.from_frame(df, list(resolve_id_columns(schema, df.collect_schema())))
    return None


def fit_table(
    config: ModelConfig, df: Frame, schema: InputSchema, archive: Frame | None, progress: Progress | None
) -> FittedState:
    """Return the model of `config` fitted to `df`. See `Forecaster.fit`."""
    if partitions := _open_partitions(df, schema):
        arguments = {"terms": config.terms is not None, "static": config.static, "archive": archive is not None}
        if unsupported := find_in_memory_arguments(arguments | vars(schema)):
            raise UnsupportedOperationError(
                t"{Argument(unsupported[0])} requires the whole history in memory. Collect the history first; or "
                t"remove that argument, and aggregate, fill or filter the rows beforehand."
            )
        return fit_partitioned_state(config, partitions, schema)
    panel = config.read_history(df, schema)
    covariate_archive = None
    if archive is not None:
        config.validate_archive_support()
        covariate_archive = read_archive(archive, panel, config.roles.known)
    state = fit_local_state(config, schema, panel, config.make_horizon_spec(panel), progress=progress)
    return state.add_covariate_errors(covariate_archive) if covariate_archive else state
