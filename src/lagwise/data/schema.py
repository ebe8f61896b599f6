"""The options that determine how a history is read: its column names, and the meaning of its times and gaps."""

from dataclasses import dataclass
from typing import Any

from lagwise.data.timezones import resolve_timezone
from lagwise.exceptions import Argument, ParameterError, format_values

PARAMETER_CHOICES = {"missing": ("zero", "gap"), "aggregate": ("sum", "mean")}


@dataclass(frozen=True)
class InputSchema:
    """The arguments of `Forecaster.fit` that describe the table. That method documents them."""

    id_col: str | tuple[str, ...] | list[str] | None = None
    time_col: str = "ds"
    target_col: str = "y"
    freq: str | int | None = None
    timezone: str | None = None
    utc: bool = False
    missing: str | None = None
    aggregate: str | None = None
    skip: bool = False
    weight_col: str | None = None
    exclude: Any = None
    holiday_col: str | None = None

    def __post_init__(self) -> None:
        for parameter, choices in PARAMETER_CHOICES.items():
            value = getattr(self, parameter)
            if value not in (None, *choices):
                raise ParameterError(t"{Argument(parameter, value)} must be one of {format_values(choices)}.")
        if self.timezone is not None:
            object.__setattr__(self, "timezone", str(self.timezone))
            resolve_timezone(str(self.timezone))
        elif self.utc:
            raise ParameterError(
                t"{Argument('utc', True)} requires {Argument('timezone')}, the time zone that the seasons follow."
            )

    @property
    def fills_zeros(self) -> bool:
        """Whether a missing row has a target of zero."""
        return self.missing == "zero" or (self.missing is None and self.aggregate == "sum")

    @property
    def flag_col(self) -> str | None:
        """The column in `exclude` that flags the excluded rows, if there is one."""
        names = [item for item in self._exclude_items if _is_column_name(item)]
        if len(names) > 1:
            raise ParameterError(
                t"{Argument('exclude')} names the columns {format_values(names)}. Combine them into one flag column.",
                value=names,
            )
        return names[0] if names else None

    @property
    def excluded_ranges(self) -> list[Any]:
        """The times, and the pairs of a first and a last time, in `exclude`."""
        return [item for item in self._exclude_items if not _is_column_name(item)]

    @property
    def _exclude_items(self) -> list[Any]:
        """`exclude` as a list. A tuple is one item, because it is a time range."""
        if self.exclude is None:
            return []
        return self.exclude if isinstance(self.exclude, list) else [self.exclude]


def _is_column_name(item: object) -> bool:
    """Return whether `item` is a string that does not start like an ISO date."""
    return isinstance(item, str) and not (item[:4].isdecimal() and item[4:5] == "-")
