"""Sharp calendar effects: for each series, a few rules that each multiply the target on some days."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lagwise.models.preprocessing.calendar_axes import MONTHLY_AXES, WORKING_WEEKEND_AXIS
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.events import renumber_rows
from lagwise.numerics.arrays import Array


class Rule(NamedTuple):
    """The days whose key on `axis` is from `first_key` to `last_key`."""

    axis: str
    first_key: int
    last_key: int
    is_day_type: bool = False  # The effect is a fraction of the way to the profile of the other type of day.

    @property
    def replaces_holiday_terms(self) -> bool:
        """Whether the local regression's holiday terms, which would count it twice, are zero on the rule's days."""
        return self.first_key == self.last_key and self.axis not in MONTHLY_AXES


class Effect(NamedTuple):
    """A rule of one series."""

    row: int
    rule: Rule
    size: float  # The logarithm of the factor or, for a day type, the fraction.
    stderr: float


@dataclass(frozen=True, kw_only=True)
class CalendarEffects:
    """The rules of some series, with one item for each rule in every array but the last."""

    row: Array
    axis: Array
    first_key: Array
    last_key: Array
    is_day_type: Array
    size: Array
    stderr: Array
    day_type_contrast: Array  # [series, periods per week or 0]: see `compute_day_type_contrast`.

    @classmethod
    def from_effects(cls, effects: Sequence[Effect], day_type_contrast: Array) -> Self:
        """Return `effects` as arrays."""
        rules = [effect.rule for effect in effects]
        has_day_type = any(rule.is_day_type for rule in rules)
        return cls(
            row=np.array([effect.row for effect in effects], np.int64),
            axis=np.array([rule.axis for rule in rules], str),
            first_key=np.array([rule.first_key for rule in rules], np.int64),
            last_key=np.array([rule.last_key for rule in rules], np.int64),
            is_day_type=np.array([rule.is_day_type for rule in rules], bool),
            size=np.array([effect.size for effect in effects], np.float32),
            stderr=np.array([effect.stderr for effect in effects], np.float32),
            day_type_contrast=day_type_contrast if has_day_type else day_type_contrast[:, :0],
        )

    @classmethod
    def make_empty(cls, series_count: int) -> Self:
        """Return no effects for `series_count` series."""
        return cls.from_effects([], np.zeros((series_count, 0), np.float32))

    @classmethod
    def concatenate_series(cls, parts: Sequence[Self]) -> Self:
        """Return the effects of all the series of `parts`."""
        contrasts = [part.day_type_contrast for part in parts]
        width = max(contrast.shape[1] for contrast in contrasts)
        offsets = np.cumsum([0, *map(len, contrasts)])
        return cls(
            row=np.concatenate([part.row + offset for part, offset in zip(parts, offsets, strict=False)]),
            axis=np.concatenate([part.axis for part in parts]),
            first_key=np.concatenate([part.first_key for part in parts]),
            last_key=np.concatenate([part.last_key for part in parts]),
            is_day_type=np.concatenate([part.is_day_type for part in parts]),
            size=np.concatenate([part.size for part in parts]),
            stderr=np.concatenate([part.stderr for part in parts]),
            day_type_contrast=np.vstack([np.pad(item, ((0, 0), (0, width - item.shape[1]))) for item in contrasts]),
        )

    def __len__(self) -> int:
        return len(self.row)

    def select_series(self, rows: Array) -> Self:
        """Return the effects of the distinct batch `rows`."""
        mask, new_rows = renumber_rows(self.row, rows)
        return replace(
            self,
            row=new_rows,
            axis=self.axis[mask],
            first_key=self.first_key[mask],
            last_key=self.last_key[mask],
            is_day_type=self.is_day_type[mask],
            size=self.size[mask],
            stderr=self.stderr[mask],
            day_type_contrast=self.day_type_contrast[rows],
        )

    @cached_property
    def rules(self) -> list[Rule]:
        fields = (self.axis, self.first_key, self.last_key, self.is_day_type)
        return list(map(Rule._make, zip(*(field.tolist() for field in fields), strict=True)))

    def make_replacement_mask(self, grid: CalendarGrid) -> Array | None:
        """Return [series, time]: where a rule replaces the holiday terms; None if none does."""
        masks = {rule: make_effect_mask(grid, rule) for rule in set(self.rules) if rule.replaces_holiday_terms}
        if not masks:
            return None
        is_replaced = np.zeros((len(self.day_type_contrast), len(grid.day_indices)), bool)
        for row, rule in zip(self.row.tolist(), self.rules, strict=True):
            is_replaced[row] |= masks.get(rule, False)
        return grid.expand_units(is_replaced)

    def compute_total_log_factor(self, grid: CalendarGrid) -> Array:
        """Return [series, time]: the sum of `compute_log_factors`. There must be at least one rule."""
        return np.asarray(sum(self.compute_log_factors(grid).values()))

    def compute_log_factors(self, grid: CalendarGrid) -> dict[str, Array]:
        """Return the logarithm of the factor in each period of `grid`, as [series, time], by cause."""
        rules = self.rules
        indices = {rule: index for index, rule in enumerate(dict.fromkeys(rules))}
        sizes = np.zeros((len(self.day_type_contrast), len(indices)), np.float32)
        np.add.at(sizes, (self.row, [indices[rule] for rule in rules]), self.size)
        groups: dict[tuple[str, bool], list[Rule]] = {}
        for rule in indices:
            groups.setdefault((grid.days.get_cause(rule.axis), rule.is_day_type), []).append(rule)
        factors: dict[str, Array] = {}
        for (cause, is_day_type), members in groups.items():
            masks = np.array([make_effect_mask(grid, rule) for rule in members], np.float32)
            effect = grid.expand_units(sizes[:, [indices[rule] for rule in members]] @ masks)
            if is_day_type:
                effect *= self.day_type_contrast.take(
                    (grid.start + np.arange(grid.length)) % self.day_type_contrast.shape[1], 1
                )
            factors[cause] = factors[cause] + effect if cause in factors else effect
        return factors


def make_effect_mask(grid: CalendarGrid, rule: Rule) -> Array:
    """Return whether `rule` applies to each unit of `grid`.

    A day off changes nothing on a weekend. The day before or after a holiday is not itself a holiday.
    """
    mask = grid.make_rule_mask(rule.axis, rule.first_key, rule.last_key)
    if rule.is_day_type and rule.axis != WORKING_WEEKEND_AXIS:
        mask &= ~grid.days.is_weekend[grid.day_indices[:, 0]]
        if rule.first_key:
            mask &= ~grid.days.is_public_holiday[grid.day_indices[:, 0]]
    return mask
