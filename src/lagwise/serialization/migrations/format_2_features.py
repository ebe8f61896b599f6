"""The features that formats 1 and 2 implied. Those formats stored weights by position, in the order given here.

Each function takes the fields of a `structure` record.
"""

from typing import Any

from lagwise.serialization.migrations.traversal import Entry

DAY = 86_400_000_000
UNIFORM_SPAN = 10_000
FOURIER_CAUSES = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}


def _count_open_slots(structure: Entry) -> tuple[int, int]:
    """Return the number of open periods in a day, and of open days in a week (zero in weekly and coarser data)."""
    grid = structure["time_grid"]["fields"]
    if grid["kind"] != "fixed" or DAY % grid["period_length"]:
        return 1, 0
    day_length = DAY // grid["period_length"]
    if not (slots := grid["open_slots"]["tuple"]):
        return day_length, 7
    return len({slot % day_length for slot in slots}), len({slot // day_length for slot in slots})


def _get_periods(structure: Entry) -> list[int]:
    return [season["fields"]["period"] for season in structure["seasons"]["tuple"]]


def derive_feature_config(structure: Entry) -> dict[str, Any]:
    """Return the fields of the `feature_config` record."""
    is_subdaily = _count_open_slots(structure)[0] > 1
    periods = _get_periods(structure)
    length = structure["history_length"]
    recent = periods[0] if periods and (periods[0] < 50 or is_subdaily) else 4
    first = periods[0] if periods else 1
    window_cycles = min(max(min(26, 700 // first), 60 // first, 4), -(-length // first))
    long_spans = [recent // 2, recent, 3 * recent, 7 * recent] if is_subdaily else [2 * recent, 4 * recent, 12 * recent]
    max_cycles = (7, 5) if is_subdaily else (5, 2)
    return {
        "recent_length": recent,
        "window_length": first * max(window_cycles, 2, 8 // first),
        "cycle_counts": [min(count, -(-length // period)) for count, period in zip(max_cycles, periods, strict=False)],
        "level_spans": [span for span in dict.fromkeys([1, 2, 4, 8, *long_spans]) if span != UNIFORM_SPAN],
        "drift_spans": [span for span in (2 * recent, 4 * recent, 10 * recent) if span != UNIFORM_SPAN],
        "profile_spans": [12, 1, 4, UNIFORM_SPAN],
    }


def _find_seasonal_cause(term: Entry) -> str | None:
    """Return the cause of a term of an automatic design if it is a season, and None for a holiday or a covariate."""
    values = term["fields"]
    match term["record"]:
        case "Intercept":  # Only inside `ByTimeOfDay`.
            return "daily"
        case "Weekday":
            return "weekly"
        case "Fourier":
            return FOURIER_CAUSES.get(values["period"]) or f"season {values['period']:g}"
        case "ByTimeOfDay":
            return _find_seasonal_cause(values["term"])
        case "Interaction":
            return _find_seasonal_cause(values["first"])
    return None


def derive_feature_names(structure: Entry, config: dict[str, Any]) -> dict[str, list[str]]:
    """Return the fields of the `feature_names` record."""
    meta = _list_meta_features(structure)
    return {
        "regression": _list_regression_features(structure, config),
        "meta": meta,
        "scale": _list_scale_features(structure, meta),
    }


def _list_regression_features(structure: Entry, config: dict[str, Any]) -> list[str]:
    is_subdaily = _count_open_slots(structure)[0] > 1
    periods = _get_periods(structure)
    terms = structure["design"]["fields"]["terms"]["tuple"]
    causes = list(dict.fromkeys(filter(None, map(_find_seasonal_cause, terms))))
    names = [f"exponential_mean_{index}" for index in range(len(config["level_spans"]))]
    names += ["window_mean", "recent_median", "lifetime_mean", "spike_excess"]
    names += [f"drift_{index}" for index in range(len(config["drift_spans"]) + 1)]
    names += ["lifetime_drift", "intercept"]
    if periods:
        names += [f"profile_{span}" for span in config["profile_spans"]]
        names += ["profile_smoothed"] * (periods[0] >= 12) + ["seasonal_index"]
    names += [f"seasonal_effect:{cause}" for cause in causes]
    for index in range(len(periods)):
        names += [f"residual_same_phase_last_{index}", f"residual_same_phase_mean_{index}"]
        if is_subdaily and index == 0:
            names += ["residual_adjacent_phase_mean", "residual_day_type_mean"]
        if causes:
            names += [f"adjusted_same_phase_last_{index}", f"adjusted_same_phase_mean_{index}"]
            names += ["adjusted_same_phase_median"] * (is_subdaily and index > 0)
        names += [f"seasonal_difference_{index}_{span}" for span in range(3)]
    for covariate in (entry["fields"] for entry in structure["past_covariates"]["tuple"]):
        lagged = (f"lag_{lag}_{kind}" for lag in covariate["lags"]["tuple"] for kind in ("target", "last", "level"))
        names += [f"past:{covariate['encoding']['fields']['name']}:{suffix}" for suffix in ("last", "level", *lagged)]
    return names


def _list_meta_features(structure: Entry) -> list[str]:
    periods = _get_periods(structure)
    names = ["mean_absolute_difference", "mean_absolute_deviation", "rms_deviation", "difference_acf1"]
    names += ["log_volatility", "volatility_ratio", "relative_level", "log_length"]
    names += ["last_deviation", "last_deviation_magnitude"]
    names += [f"seasonal_difference_magnitude_{index}" for index in range(len(periods))]
    if periods:
        names += ["seasonal_strength", "phase_volatility_ratio"]
    if _count_open_slots(structure)[0] > 1:
        names += ["target_hour_0", "target_hour_1", "origin_hour_0", "origin_hour_1"]
    return names


def _list_scale_features(structure: Entry, meta: list[str]) -> list[str]:
    names = [name for name in meta if name not in ("log_length", "difference_acf1")]
    names += ["volatility_ratio_1", "volatility_ratio_2"]
    by_step = ["volatility_ratio", "volatility_ratio_1", "volatility_ratio_2", "mean_absolute_difference"]
    by_step += ["mean_absolute_deviation", "rms_deviation", "log_volatility", "last_deviation_magnitude"]
    names += [f"{name}_by_log_step" for name in by_step]
    names += ["log_step", "log_step_squared", "volatility_ratio_squared", "difference_scale_ratio"]
    names += ["relative_target_level", "level_dispersion", "spike_magnitude", "inverse_root_length"]
    if _get_periods(structure):
        names.append("phase_by_volatility_ratio")
    if _count_open_slots(structure)[1] == 7:
        names.append("is_weekend")
    if structure["closure_holidays"]:
        names += ["is_holiday", "is_next_to_holiday", "is_turn_of_year"]
    return names
