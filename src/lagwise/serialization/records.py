"""The table that maps the tags and keys of the current format to classes and attributes.

Renaming a class or an attribute changes only its entry here. Changing a tag or a key, or the meaning of a value, needs
a new format version and a migration.
"""

from dataclasses import dataclass

from lagwise import terms
from lagwise.data.holidays import EventTable, HolidayCalendar
from lagwise.data.horizon import HorizonSpec
from lagwise.data.keys import KeySchema
from lagwise.data.panel import Panel
from lagwise.data.records import Records
from lagwise.data.schema import InputSchema
from lagwise.data.time_grid import TimeGrid
from lagwise.data.time_ranges import KeptRanges
from lagwise.models.automatic.context import HistoryStatistics
from lagwise.models.automatic.error_model import ErrorModel
from lagwise.models.automatic.features import FeatureNames
from lagwise.models.automatic.model import AutomaticModel
from lagwise.models.automatic.parameters import GlobalParameters, ResidualModel
from lagwise.models.automatic.past_covariates import PastCovariate
from lagwise.models.automatic.residual_weights import GatedWeights, ResidualRegression
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.structure import FeatureConfig, ModelStructure
from lagwise.models.bounds import Bounds
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.closures import Closures
from lagwise.models.common.dependence import ErrorDependence
from lagwise.models.common.encodings import CovariateEncoding
from lagwise.models.common.local_regression import LocalStructure
from lagwise.models.common.pooling import Pooling
from lagwise.models.common.seasons import Season
from lagwise.models.common.transforms import TargetTransform
from lagwise.models.config import ModelConfig
from lagwise.models.custom.model import CustomTermModel
from lagwise.models.custom.state import CustomParameters, CustomSeriesState
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.models.preprocessing.calendar_effects import CalendarEffects
from lagwise.models.preprocessing.events import EventSet
from lagwise.models.preprocessing.stage import PreprocessingOptions
from lagwise.models.state import LocalState
from lagwise.terms.calendar import PeriodLength
from lagwise.terms.design import Design
from lagwise.terms.holidays import DayType, Events


@dataclass(frozen=True, kw_only=True)
class RecordType:
    """How the instances of one class are stored. A field that has no key is not stored, and loads as its default."""

    tag: str
    cls: type
    attributes: dict[str, str]  # By stored key.


def _define_record(tag: str, cls: type, keys: str) -> RecordType:
    """Return the type whose `keys` are separated by spaces. Each is `key`, or `key=attribute` if the names differ."""
    pairs = (word.partition("=") for word in keys.split())
    return RecordType(tag=tag, cls=cls, attributes={key: attribute or key for key, _, attribute in pairs})


RECORD_TYPES = (
    # The configuration and the history
    _define_record(
        "config", ModelConfig, "horizon holidays known past static gap bounds detect_events keep terms solver"
    ),
    _define_record(
        "state",
        LocalState,
        "schema panel horizon_spec model bounds dependence=stored_dependence file_options",
    ),
    _define_record(
        "input_schema",
        InputSchema,
        "id_col time_col target_col freq timezone utc missing aggregate skip weight_col exclude holiday_col",
    ),
    _define_record("key_schema", KeySchema, "backend ids time_col target_col time_dtype local_timezone static"),
    _define_record(
        "time_grid",
        TimeGrid,
        "kind period_length offset label_day weekend_roll label_time open_slots timezone utc_offset "
        "is_end_labeled first_label_day week_counts year_anchor",
    ),
    _define_record(
        "panel",
        Panel,
        "key_schema time_grid labels row_offsets period y covariates categories origin_timestamps "
        "end_timestamp unused_columns skipped weights group_columns holiday_col weight_scale source_rows",
    ),
    _define_record(
        "horizon_spec",
        HorizonSpec,
        "key_schema time_grid labels origin_timestamps end_timestamp horizon is_duration known categories gap "
        "ignored_columns complete_categories max_start_delay",
    ),
    _define_record("source_rows", Records, "series times y covariates categories"),
    _define_record("holiday_calendar", HolidayCalendar, "code rule_version"),
    _define_record("event_table", EventTable, "names event_index day offset series_label"),
    _define_record("bounds", Bounds, "signs limits"),
    _define_record("error_dependence", ErrorDependence, "within_series between_series"),
    # Both kinds of model
    _define_record(
        "batch",
        SeriesBatch,
        "series labels start origin z covariates covariate_means covariate_ranges transform closures "
        "adjustments group_labels calendar_code",
    ),
    _define_record("transform", TargetTransform, "magnitude power is_signed is_count max_value"),
    _define_record("closures", Closures, "phases holidays"),
    _define_record("design", Design, "terms column_names=names"),
    _define_record("local_structure", LocalStructure, "time_grid horizon design encodings signs"),
    # Preprocessing
    _define_record("preprocessing_options", PreprocessingOptions, "detect_events kept_ranges calendar event_table"),
    _define_record("kept_ranges", KeptRanges, "series_label first_timestamp last_timestamp"),
    _define_record("adjustments", Adjustments, "events calendar_effects offset drift_share=random_walk_fraction"),
    _define_record("events", EventSet, "row kind start end factor column"),
    _define_record(
        "calendar_effects", CalendarEffects, "row axis first_key last_key is_day_type size stderr day_type_contrast"
    ),
    # The automatic model
    _define_record("automatic_model", AutomaticModel, "parameters states"),
    _define_record(
        "global_parameters",
        GlobalParameters,
        "structure pooling feature_names residual_models information_matrix local_end_period",
    ),
    _define_record(
        "structure",
        ModelStructure,
        "time_grid horizon design encodings signs seasons history_length closure_holidays past_covariates features "
        "preprocessing shared_calendar",
    ),
    _define_record(
        "feature_config",
        FeatureConfig,
        "recent_length window_length cycle_counts level_spans drift_spans profile_spans",
    ),
    _define_record("feature_names", FeatureNames, "regression meta scale"),
    _define_record(
        "encoding",
        CovariateEncoding,
        "name kind reference_value scale is_relative run_length autocorrelation categories closing_values",
    ),
    _define_record("season", Season, "period cause"),
    _define_record("past_covariate", PastCovariate, "encoding lags"),
    _define_record("pooling", Pooling, "prior_means group_indices penalty"),
    _define_record("residual_model", ResidualModel, "regression error_model row_count"),
    _define_record("residual_regression", ResidualRegression, "prior fitted"),
    _define_record("gated_weights", GatedWeights, "coefficients feature_limits meta_mean meta_inverse_std"),
    _define_record("error_model", ErrorModel, "coefficients quantiles"),
    _define_record(
        "series_state", SeriesState, "tail coefficients statistics spike_limit learned_end_period covariate_error_scale"
    ),
    _define_record("history_statistics", HistoryStatistics, "residual_mean value_count difference_scale"),
    # The custom model
    _define_record("custom_model", CustomTermModel, "parameters states"),
    _define_record(
        "custom_parameters",
        CustomParameters,
        "time_grid horizon terms column_names column_causes coefficients column_means error_quantiles "
        "decomposition_structure",
    ),
    _define_record("custom_series_state", CustomSeriesState, "tail error_scale decomposition_coefficients"),
    # Terms
    _define_record("ByTimeOfDay", terms.ByTimeOfDay, "penalty term order"),
    _define_record("Category", terms.Category, "penalty name levels reference"),
    _define_record("Covariate", terms.Covariate, "penalty name lag window"),
    _define_record("DayType", DayType, "penalty country kinds"),
    _define_record("Decomposition", terms.Decomposition, "penalty terms"),
    _define_record("Drift", terms.Drift, "penalty sizes"),
    _define_record("Events", Events, "penalty table by_day"),
    _define_record("ExponentialMean", terms.ExponentialMean, "penalty sizes"),
    _define_record("Fourier", terms.Fourier, "penalty period order roughness"),
    _define_record("Holidays", terms.Holidays, "penalty code offsets names rule_version"),
    _define_record("Interaction", terms.Interaction, "penalty first second"),
    _define_record("Intercept", terms.Intercept, "penalty"),
    _define_record("Lags", terms.Lags, "penalty sizes"),
    _define_record("PeriodLength", PeriodLength, "penalty"),
    _define_record("RollingMean", terms.RollingMean, "penalty sizes"),
    _define_record("RollingMedian", terms.RollingMedian, "penalty sizes"),
    _define_record("SamePhaseMean", terms.SamePhaseMean, "penalty period cycles"),
    _define_record("SamePhaseMedian", terms.SamePhaseMedian, "penalty period cycles"),
    _define_record("Spline", terms.Spline, "penalty name lag window knots"),
    _define_record("Trend", terms.Trend, "penalty changepoints start bends"),
    _define_record("Weekday", terms.Weekday, "penalty days together centred country"),
)
RECORDS_BY_TAG = {record.tag: record for record in RECORD_TYPES}
RECORDS_BY_CLASS = {record.cls: record for record in RECORD_TYPES}
