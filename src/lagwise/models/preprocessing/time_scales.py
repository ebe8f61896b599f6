"""The durations that event detection uses, for each frequency."""

from dataclasses import dataclass
from typing import Self

from lagwise.data.time_grid import TimeGrid

SUBDAILY_WINDOW_DAYS = 2
DEFAULT_WINDOW = 7  # For numbered steps.
MAX_REGIME_YEARS = 1.5
MAX_REGIME_WINDOWS = 50  # For numbered steps.


@dataclass(frozen=True, kw_only=True)
class TimeScales:
    """Durations in periods."""

    window: int  # The levels on both sides of a change are means over this many values.
    year: float  # Zero for numbered steps.
    day: int

    @classmethod
    def from_time_grid(cls, time_grid: TimeGrid) -> Self:
        """Return the durations for `time_grid`. The window is a whole number of days or weeks where it can be."""
        year = time_grid.periods_per_year
        if time_grid.periods_per_day > 1:
            window = SUBDAILY_WINDOW_DAYS * time_grid.periods_per_day
        elif time_grid.periods_per_week:
            window = max(time_grid.periods_per_week, 4)
        elif not year or year > 100:
            window = DEFAULT_WINDOW
        else:
            window = 4 if year > 20 else 3 if year > 6 else 2
        return cls(window=window, year=year, day=time_grid.periods_per_day)

    @property
    def confirmation_length(self) -> int:
        """A change that has lasted this long is a level shift."""
        return 2 * self.window

    @property
    def max_regime_length(self) -> int:
        """A change that lasts longer than this before it ends is a level shift too."""
        return (
            max(int(MAX_REGIME_YEARS * self.year), 2 * self.window) if self.year else MAX_REGIME_WINDOWS * self.window
        )
