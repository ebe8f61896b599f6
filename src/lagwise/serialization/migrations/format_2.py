"""From format 2, which mirrored the classes of its release, to format 3."""

from typing import Any

from lagwise.numerics.arrays import Array
from lagwise.serialization.migrations.format_2_features import derive_feature_config, derive_feature_names
from lagwise.serialization.migrations.traversal import Entry, walk_entries

# By class name: the tag, and the renamed keys as `old=new`. A key with no new name held no state, and is dropped.
# The classes of terms keep their names and keys.
RENAMES = {
    "Block": ("batch", "usual=covariate_means scale=transform closed=closures groups=group_labels weights= guessed="),
    "Bounds": ("bounds", ""),
    "Clock": (
        "time_grid",
        "size=period_length day=label_day roll=weekend_roll time=label_time open=open_slots zone=timezone "
        "shift=utc_offset",
    ),
    "Closure": ("closures", ""),
    "Correction": ("residual_regression", "own=fitted"),
    "Country": ("holiday_calendar", ""),
    "Dependence": ("error_dependence", "within=within_series between=between_series"),
    "Design": ("design", "names=column_names"),
    "EventTable": ("event_table", "event=event_index label=series_label"),
    "Fitted": ("state", "outlook=horizon_spec studied=dependence last_rows=last_update_checksum archive="),
    "Layout": ("key_schema", "local=local_timezone"),
    "Lead": ("past_covariate", "reading=encoding"),
    "Model": (
        "global_parameters",
        "recipe=structure pooled=residual_models information=information_matrix fitted_to=pooled_end_period "
        "learned=local_end_period",
    ),
    "Outlook": (
        "horizon_spec",
        "layout=key_schema clock=time_grid origins=origin_timestamps end=end_timestamp by_clock=is_duration "
        "levels=categories ignored=ignored_columns",
    ),
    "Panel": (
        "panel",
        "layout=key_schema clock=time_grid bounds=row_offsets levels=categories origins=origin_timestamps "
        "end=end_timestamp unused=unused_columns grouped_by=group_columns census=",
    ),
    "Pooled": ("residual_model", "correction=regression uncertainty=error_model rows=row_count"),
    "Pooling": ("pooling", "priors=prior_means groups=group_indices"),
    "Reading": (
        "encoding",
        "reference=reference_value spread=scale relative=is_relative levels=categories closed=closing_values",
    ),
    "Recipe": (
        "structure",
        "clock=time_grid readings=encodings length=history_length closing_holidays=closure_holidays "
        "leads=past_covariates",
    ),
    "Scale": ("transform", "size=magnitude signed=is_signed sparse=is_count"),
    "Schema": ("input_schema", ""),
    "Season": ("season", ""),
    "State": ("series_state", "summary=statistics doubt=covariate_error_scale"),
    "Summary": ("history_statistics", "mean=residual_mean count=value_count roughness=difference_scale sparse="),
    "Uncertainty": ("error_model", "low=feature_min high=feature_max shape=quantiles"),
    "Weights": ("gated_weights", "limits=feature_limits trait_centre=meta_mean trait_scale=meta_inverse_std"),
    "Written": (
        "custom_parameters",
        "clock=time_grid names=column_names causes=column_causes weights=coefficients means=column_means "
        "shape=error_quantiles",
    ),
}


def migrate_file(manifest: Entry, arrays: list[Array]) -> None:
    """Rename the records, name the features, and split each model into shared parameters and batch states."""
    for entry in walk_entries(manifest["model"]):
        _rename_record(entry)
    arguments = dict(manifest.pop("model")["dict"])
    state = arguments.pop("fit")
    parameters = state["fields"]["model"]
    if parameters["record"] == "global_parameters":
        state["fields"]["model"] = _split_automatic_model(parameters)
    else:
        state["fields"]["model"] = _split_custom_model(parameters, arrays)
    manifest |= {"library_version": "0.1.0", "config": _make_config(arguments), "state": state, "arrays": len(arrays)}


def _make_record(tag: str, **values: Any) -> Entry:
    return {"record": tag, "fields": values}


def _rename_record(entry: Entry) -> None:
    if "own class" in entry:
        entry["user_class"] = entry.pop("own class")
        return
    name = entry.pop("class")
    entry["record"], renames = RENAMES.get(name, (name, ""))
    new_keys = dict(word.split("=") for word in renames.split())
    entry["fields"] = {new_key: item for key, item in entry["fields"].items() if (new_key := new_keys.get(key, key))}


def _make_config(arguments: dict[str, Any]) -> Entry:
    """Return the arguments of `Forecaster`, of which format 2 stored the roles and the bounds in parsed form."""
    roles = arguments.pop("roles")["fields"]
    bounds = arguments.pop("bounds")["fields"]
    signs = [[name, {"tuple": [0, None] if sign > 0 else [None, 0]}] for name, sign in bounds["signs"]["dict"]]
    pairs = signs + bounds["limits"]["dict"]
    columns = {key: roles[key] for key in ("known", "past", "static")}
    return _make_record("config", **arguments, **columns, bounds={"dict": pairs} if pairs else None)


def _split_automatic_model(parameters: Entry) -> Entry:
    values = parameters["fields"]
    structure = values["structure"]["fields"]
    config = derive_feature_config(structure)
    names = derive_feature_names(structure, config)
    encoded_config = {key: {"tuple": item} if isinstance(item, list) else item for key, item in config.items()}
    structure["features"] = _make_record("feature_config", **encoded_config)
    values["feature_names"] = _make_record("feature_names", **{key: {"tuple": item} for key, item in names.items()})
    for pair in values["residual_models"]["dict"]:
        pair[0] = "count" if pair[0] else "continuous"
    return _make_record("automatic_model", parameters=parameters, states=values.pop("states"))


def _split_custom_model(parameters: Entry, arrays: list[Array]) -> Entry:
    values = parameters["fields"]
    error_scale = arrays[values.pop("spread")["array"]]
    decompositions = [entry and entry["fields"] for entry in values.pop("parts")]
    values["decomposition_structure"] = None
    if decompositions[0]:
        structure = decompositions[0]["recipe"]["fields"]
        keys = ("time_grid", "horizon", "design", "encodings", "signs")
        values["decomposition_structure"] = _make_record("local_structure", **{key: structure[key] for key in keys})
    states = []
    for tail, decomposition in zip(values.pop("tails"), decompositions, strict=True):
        arrays.append(error_scale[arrays[tail["fields"]["series"]["array"]]])
        state = _make_record(
            "custom_series_state",
            tail=tail,
            error_scale={"array": len(arrays) - 1},
            decomposition_coefficients=decomposition and decomposition["coefficients"],
        )
        states.append(state)
    return _make_record("custom_model", parameters=parameters, states=states)
