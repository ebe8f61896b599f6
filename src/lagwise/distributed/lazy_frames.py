"""A polars LazyFrame, such as a scan of a Parquet data set, in partitions that are read one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import polars as pl

from lagwise.distributed.protocols import PartitionFunction
from lagwise.exceptions import Argument, DataError, ParameterError
from lagwise.io.dataset import collect_frame

MAX_IN_MEMORY_ROW_COUNT = 30_000_000  # A lazy table with more rows is partitioned.
PARTITION_ROW_COUNT = 5_000_000  # Approximate.


def exceeds_memory_limit(table: pl.LazyFrame) -> bool:
    """Return whether `table` has too many rows to be read whole."""
    return bool(collect_frame(table.select(pl.len())).item() > MAX_IN_MEMORY_ROW_COUNT)


@dataclass(frozen=True, kw_only=True)
class LazyFramePartitions:
    """Partitions are ranges of the first id column, so that a data set sorted by it is read once in each pass."""

    history: pl.LazyFrame
    id_col: str
    boundaries: list[Any]  # The first id of each range but the first.

    @classmethod
    def from_frame(cls, history: pl.LazyFrame, id_cols: list[str]) -> Self:
        """Return the partitions of `history`, whose series are identified by `id_cols`."""
        if not id_cols or id_cols[0] not in history.collect_schema():
            raise ParameterError(
                t"A history this large is read in partitions of whole series. "
                t"Name their id column with {Argument('id_col')}.",
                parameter="id_col",
                value=id_cols,
            )
        id_col = id_cols[0]
        row_counts = collect_frame(history.group_by(id_col).len(), engine="streaming").sort(id_col)
        if row_counts[id_col].has_nulls():
            raise DataError(f"{id_col!r} is empty in some rows. Give every row an id.", parameter="df", value=id_col)
        partition = (pl.col("len").cast(pl.Int64).cum_sum() - 1) // PARTITION_ROW_COUNT
        return cls(history=history, id_col=id_col, boundaries=row_counts.filter(partition.diff() > 0)[id_col].to_list())

    def _read_partitions(self, table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        ids = pl.col(self.id_col)
        unbounded = pl.lit(True)
        for low, high in zip([None, *self.boundaries], [*self.boundaries, None], strict=True):
            yield collect_frame(
                table.filter(unbounded if low is None else ids >= low, unbounded if high is None else ids < high)
            )

    def map_reduce[Result](
        self, function: Callable[[pl.DataFrame], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce(merge, map(function, self._read_partitions(self.history)))

    def map_to_frame(self, function: PartitionFunction, future: Any, columns: list[str]) -> pl.DataFrame:
        histories = self._read_partitions(self.history)
        if future is None:
            return pl.concat(function(history, None) for history in histories)
        if not isinstance(future, pl.DataFrame | pl.LazyFrame) or self.id_col not in future.collect_schema():
            raise DataError(
                f"The future table must be a polars frame with the column {self.id_col!r}.",
                parameter="future",
                value=self.id_col,
            )
        future = future.lazy().cast({self.id_col: self.history.collect_schema()[self.id_col]})
        return pl.concat(map(function, histories, self._read_partitions(future), strict=True))
