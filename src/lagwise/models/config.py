"""The configuration of a `Forecaster`: its validated arguments, and what they mean for a given history."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from lagwise.data.arguments import to_list, validate_horizon, validate_optional_integer
from lagwise.data.categories import align_category_levels
from lagwise.data.frames import Frame
from lagwise.data.history import read_panel
from lagwise.data.holidays import EventTable, HolidayCalendar, read_events
from lagwise.data.horizon import HorizonSpec
from lagwise.data.panel import Panel
from lagwise.data.roles import ColumnRoles
from lagwise.data.schema import InputSchema
from lagwise.data.time_ranges import KeptRanges
from lagwise.exceptions import Argument, ParameterError, emit_warning, format_values
from lagwise.models.automatic.model import RESERVED_NAMES
from lagwise.models.automatic.term_selection import ModelOptions
from lagwise.models.bounds import Bound, Bounds
from lagwise.models.preprocessing.stage import PreprocessingOptions
from lagwise.terms.base import Term
lazy from lagwise.models.custom.solvers import UNSAVED_SOLVER, resolve_solver


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelConfig:
    """The arguments of `Forecaster`, which documents them."""

    horizon: int | str
    holidays: str | Frame | tuple[str | Frame, ...] | None
    known: tuple[str, ...]  # Without the columns that only `terms` names.
    past: tuple[str, ...]
    static: tuple[str, ...]
    gap: int | str
    bounds: Mapping[str, tuple[Bound, Bound]] | None
    detect_events: bool
    keep: Any
    terms: tuple[Term, ...] | None
    solver: Any

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Return the configuration for all `arguments` of `Forecaster`, validated as far as no history is needed."""
        bounds = arguments["bounds"]
        holidays = arguments["holidays"]
        keep = arguments["keep"]
        config = cls(
            horizon=validate_horizon(arguments["horizon"]),
            holidays=(tuple(holidays) or None) if isinstance(holidays, list | tuple) else holidays,
            known=tuple(to_list(arguments["known"])),
            past=tuple(to_list(arguments["past"])),
            static=tuple(to_list(arguments["static"])),
            gap=arguments["gap"],
            bounds=dict(bounds) if isinstance(bounds, Mapping) else bounds,
            detect_events=arguments["detect_events"],
            keep=list(keep) if isinstance(keep, list) else keep,
            terms=None if arguments["terms"] is None else tuple(to_list(arguments["terms"])),
            solver=arguments["solver"],
        )
        config._validate_terms()
        if not isinstance(config.gap, str):
            validate_optional_integer(config.gap, "gap", 0, 0)
        if reserved := [name for name in config.roles.covariates if name in RESERVED_NAMES]:
            raise ParameterError(
                t"{Argument('past' if reserved[0] in config.past else 'known')} has {reserved[0]!r}, which is the name "
                t"of a built-in cause. Rename that column.",
                value=reserved[0],
            )
        if not isinstance(config.detect_events, bool):
            raise ParameterError(t"{Argument('detect_events', config.detect_events)} is invalid. Pass True or False.")
        for code in config._holiday_codes:
            HolidayCalendar(code).validate_code()
        return config

    @cached_property
    def _all_known(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.known, *(name for term in self.terms or () for name in term.covariates)]))

    @cached_property
    def parsed_bounds(self) -> Bounds:
        return Bounds.from_argument(self.bounds, self._all_known)

    @cached_property
    def roles(self) -> ColumnRoles:
        limits = tuple(name for name in self.parsed_bounds.limit_columns if name not in self.static)
        return ColumnRoles(known=self._all_known, past=self.past, static=self.static, limits=limits)

    def _validate_terms(self) -> None:
        if self.terms is None:
            if self.solver is not None:
                raise ParameterError(
                    t"{Argument('solver', self.solver)} applies only to a custom model. "
                    t"Pass {Argument('terms')} too, or remove {Argument('solver')}."
                )
            return
        if invalid := [term for term in self.terms if not isinstance(term, Term)]:
            raise ParameterError(
                t"{Argument('terms')} has {invalid[0]!r}. Each item must be from lagwise.terms, such as Lags(1).",
                value=invalid[0],
            )
        resolve_solver(self.solver)
        if self.parsed_bounds.signs or self.past:
            raise ParameterError(
                t"{Argument('past')} and signs in {Argument('bounds')} apply only to the automatic model. "
                t"Remove them, or remove {Argument('terms')}.",
                parameter="past" if self.past else "bounds",
                value=self.past or self.bounds,
            )
        if self.holidays is not None:
            raise ParameterError(
                t"{Argument('holidays')} cannot be combined with {Argument('terms')}. Add Holidays(code) to the terms.",
                value=self.holidays,
            )

    def validate_archive_support(self) -> None:
        """Raise `ParameterError` unless the model can use an archive of covariate forecasts in `fit`."""
        if self.terms is not None:
            raise ParameterError(
                t"{Argument('archive')} widens the intervals of the automatic model only. "
                t"Remove it, or remove {Argument('terms')}."
            )

    def read_history(self, df: Frame, schema: InputSchema) -> Panel:
        """Return the panel of `df`, with the configured column roles."""
        if schema.holiday_col is not None and self.terms is not None:
            raise ParameterError(
                t"{Argument('holiday_col', schema.holiday_col)} applies only to the automatic model. "
                t"Remove it, or remove {Argument('terms')}."
            )
        return read_panel(df, schema, self.roles)

    def read_aligned_history(self, df: Frame, schema: InputSchema, fitted: Panel) -> Panel:
        """Return the panel of `df`, on the time grid and with the category codes of the `fitted` panel."""
        schema = replace(schema, id_col=fitted.key_schema.id_cols or schema.id_col)
        panel = read_panel(df, schema, self.roles, fitted.time_grid)
        categories = align_category_levels(panel.covariates, panel.categories, fitted.categories)
        return replace(panel, categories=categories).recode_categories(fitted.categories)

    def make_horizon_spec(self, panel: Panel, gap: int | str | None = None) -> HorizonSpec:
        """Return the horizon and `gap`, by default the configured one, in the periods of `panel`."""
        time_grid = panel.time_grid
        horizon = time_grid.count_periods(self.horizon, "horizon") if isinstance(self.horizon, str) else self.horizon
        gap = self.gap if gap is None else gap
        gap = (
            time_grid.count_periods(gap, "gap") if isinstance(gap, str) else validate_optional_integer(gap, "gap", 0, 0)
        )
        validate_horizon(horizon + gap)
        return HorizonSpec(
            key_schema=panel.key_schema,
            time_grid=time_grid,
            labels=panel.labels,
            origin_timestamps=panel.origin_timestamps,
            end_timestamp=panel.end_timestamp,
            horizon=horizon,
            is_duration=isinstance(self.horizon, str),
            known=self.roles.known,
            categories=panel.categories,
            gap=gap,
            ignored_columns=self.roles.columns,
            complete_categories=panel.select_complete_covariates(panel.categories),
            max_start_delay=panel.find_recurring_gap_length() if self.roles.known else 0,
        )

    def make_model_options(self, panel: Panel) -> ModelOptions:
        """Return the options of the automatic model for `panel`."""
        self._validate_calendar_support(panel)
        kept_ranges = KeptRanges.from_argument(self.keep, panel.key_schema, panel.time_grid)
        unknown_labels = set(kept_ranges.series_label.tolist()).difference(panel.labels, [""])
        if unknown_labels and not panel.global_statistics:  # A partition has only some of the series.
            emit_warning(
                t"{Argument('keep')} names {format_values(sorted(unknown_labels))}, which the history lacks.",
                value=min(unknown_labels),
            )
        preprocessing = PreprocessingOptions(
            detect_events=self.detect_events,
            kept_ranges=kept_ranges,
            calendar=HolidayCalendar.from_codes(self._holiday_codes),
            event_table=self._read_event_table(panel),
        )
        return ModelOptions(preprocessing=preprocessing, past=self.past, signs=tuple(self.parsed_bounds.signs.items()))

    def make_serializable(self, panel: Panel) -> Self:
        """Return the configuration with tables as arrays. An estimator is code, so only its coefficients are saved."""
        holidays = self.holidays
        if event_table := self._read_event_table(panel):
            holidays = (*self._holiday_codes, event_table) if self._holiday_codes else event_table
        is_table = any(hasattr(item, "columns") for item in (self.keep if isinstance(self.keep, list) else [self.keep]))
        return replace(
            self,
            solver=self.solver if isinstance(self.solver, str | None) else UNSAVED_SOLVER,
            holidays=holidays,
            keep=KeptRanges.from_argument(self.keep, panel.key_schema, panel.time_grid) if is_table else self.keep,
        )

    def describe_holidays(self, holiday_col: str | None) -> str:
        """Return the sources of the holidays as text."""
        sources = [
            *self._holiday_codes,
            *(["own events"] if len(self._holiday_codes) < len(self._holiday_items) else []),
        ]
        return ", ".join([*([f"by {holiday_col!r}"] if holiday_col else []), *sources]) or "none"

    @property
    def _holiday_items(self) -> tuple[str | Frame, ...]:
        return self.holidays if isinstance(self.holidays, tuple) else () if self.holidays is None else (self.holidays,)

    @property
    def _holiday_codes(self) -> list[str]:
        return [item for item in self._holiday_items if isinstance(item, str)]

    def _read_event_table(self, panel: Panel) -> EventTable | None:
        keys = panel.key_schema
        tables = [
            item if isinstance(item, EventTable) else read_events(item, keys.id_cols, keys.time_col)
            for item in self._holiday_items
            if not isinstance(item, str)
        ]
        return EventTable.concatenate_tables(tables)

    def _validate_calendar_support(self, panel: Panel) -> None:
        if not panel.time_grid.has_dates and (self._holiday_items or panel.holiday_col):
            parameter = "holidays" if self._holiday_items else "holiday_col"
            raise ParameterError(
                t"{Argument(parameter)} requires dates, but {panel.key_schema.time_col!r} holds numbers. "
                t"Remove {Argument(parameter)}.",
                value=self.holidays if self._holiday_items else panel.holiday_col,
            )
