"""The roles of the columns other than the id, the time and the target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnRoles:
    """Column names by role. `Forecaster` documents `known`, `past` and `static`."""

    known: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()  # Per-series columns that hold a bound of the target, and do not group the series.

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that vary over time."""
        return self.known + self.past

    @property
    def columns(self) -> tuple[str, ...]:
        """All columns that have a role."""
        return self.covariates + self.static + self.limits
