"""The interface of a partitioned table."""

from collections.abc import Callable
from typing import Any, Protocol

import polars as pl

type PartitionFunction = Callable[[pl.DataFrame, pl.DataFrame | None], pl.DataFrame]  # From history and future rows.


class Partitions(Protocol):
    """A history in partitions of whole series, and the means to run functions on them."""

    def map_reduce[Result](
        self, function: Callable[[pl.DataFrame], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Return the results of `function` on every partition, combined by `merge`."""

    def map_to_frame(self, function: PartitionFunction, future: Any, columns: list[str]) -> Any:
        """Return one table of the keys and the numeric `columns`, from every partition with its rows of `future`."""
