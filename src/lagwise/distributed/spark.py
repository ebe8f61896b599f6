"""A Spark DataFrame in partitions of whole series. The executors need lagwise and pyarrow."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import polars as pl
import pyarrow
from pyspark.sql import functions
from pyspark.sql.types import DoubleType, StructField, StructType

from lagwise.distributed.protocols import PartitionFunction
from lagwise.exceptions import Argument, DataError, LagwiseError

PARTITION_ROW_COUNT = 2_000_000  # Approximate.
PARTITION_COLUMN = "lagwise_part"


@dataclass(frozen=True, kw_only=True)
class SparkPartitions:
    """Series are assigned to partitions by a hash of their ids, however the DataFrame itself is partitioned."""

    history: Any
    id_cols: list[str]
    time_col: str
    partition_count: int

    @classmethod
    def from_frame(cls, history: Any, id_cols: list[str], time_col: str) -> Self:
        """Return the partitions of `history`, whose keys are `id_cols` and `time_col`."""
        if missing := [name for name in (*id_cols, time_col) if name not in history.columns]:
            raise DataError(
                t"The history has no column {missing[0]!r}. "
                t"Name the keys with {Argument('id_col')} and {Argument('time_col')}.",
                parameter="time_col" if missing[0] == time_col else "id_col",
                value=missing[0],
            )
        if history.schema[time_col].dataType.typeName() == "string":
            raise DataError(
                f"{time_col!r} is text. Convert it with Spark's to_date or to_timestamp.",
                parameter="df",
                value=time_col,
            )
        if not (row_count := history.count()):
            raise DataError("The history has no rows. Check the file or the filter that produced it.", parameter="df")
        partition_count = row_count // PARTITION_ROW_COUNT + 1
        return cls(history=history, id_cols=id_cols, time_col=time_col, partition_count=partition_count)

    def _group_by_partition(self, table: Any) -> Any:
        ids = [table[f"`{name}`"].cast("string") for name in self.id_cols] or [functions.lit(0)]
        partition = functions.pmod(functions.xxhash64(*ids), functions.lit(self.partition_count))
        return table.withColumn(PARTITION_COLUMN, partition).groupBy(PARTITION_COLUMN)

    def map_reduce[Result](
        self, function: Callable[[pl.DataFrame], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Results are merged on the executors, so that the driver receives few. The pickles are the job's own."""

        def run_partition(table: Any) -> Any:
            try:
                result: Any = function(_to_polars(table))
            except LagwiseError as error:  # Invalid input fails on every retry, and the driver must report it.
                result = error
            return pyarrow.table({"result": [pickle.dumps(result)]})

        results = self._group_by_partition(self.history).applyInArrow(run_partition, "result binary").rdd
        result = results.map(lambda row: pickle.loads(row.result)).treeReduce(partial(_merge_or_propagate, merge))
        if isinstance(result, LagwiseError):
            raise result
        return result

    def map_to_frame(self, function: PartitionFunction, future: Any, columns: list[str]) -> Any:
        """The result is a DataFrame, which is computed when it is used."""
        key_names = [*self.id_cols, self.time_col]
        fields = [self.history.schema[name] for name in key_names]
        schema = StructType(fields + [StructField(name, DoubleType()) for name in columns])

        def run_partition(history: Any, future_rows: Any) -> Any:
            result = function(_to_polars(history), None if future_rows is None else _to_polars(future_rows)).to_arrow()
            for index, name in enumerate(key_names):
                dtype = history.schema.field(name).type
                if getattr(dtype, "tz", None):  # Spark sends the session's time zone, and expects UTC back.
                    dtype = pyarrow.timestamp(dtype.unit, "UTC")
                result = result.set_column(index, name, result[name].cast(dtype))
            return result

        grouped = self._group_by_partition(self.history)
        if future is None:
            return grouped.applyInArrow(lambda history: run_partition(history, None), schema)
        if not hasattr(future, "sparkSession"):
            raise DataError(
                "The model was fitted to a Spark DataFrame, so the future table must be one too.", parameter="future"
            )
        if missing := [name for name in key_names if name not in future.columns]:
            raise DataError(
                f"The future table has no column {missing[0]!r}. On Spark it needs every key column.",
                parameter="future",
                value=missing[0],
            )
        return grouped.cogroup(self._group_by_partition(future)).applyInArrow(run_partition, schema)


def _to_polars(table: Any) -> pl.DataFrame:
    return pl.DataFrame(table).drop(PARTITION_COLUMN)


def _merge_or_propagate(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    errors = [result for result in (first, second) if isinstance(result, LagwiseError)]
    return errors[0] if errors else merge(first, second)
