"""From format 3 to format 4, which adds preprocessing. The series have no events or calendar effects yet."""

from typing import Any

import numpy as np

from lagwise.numerics.arrays import Array
from lagwise.serialization.migrations.traversal import Entry, walk_entries

MAX_ENCODED_VALUE = 10  # Format 3 kept no range of a covariate. It clipped the encoded values to this magnitude.
MAX_VALUE_MARGIN = 2  # The rows that were not stored may have had higher values.
NEW_FIELDS: dict[str, Entry] = {
    "config": {"detect_events": True, "keep": None},
    "input_schema": {"holiday_col": None},
    "panel": {"holiday_col": None},
    "encoding": {"run_length": 1.0, "autocorrelation": 1.0},
    "batch": {"calendar_code": None},
}
EMPTY_COLUMNS: dict[str, dict[str, type]] = {
    "kept_ranges": {"series_label": str, "first_timestamp": np.int64, "last_timestamp": np.int64},
    "events": {"row": np.int64, "kind": str, "start": np.int64, "end": np.int64, "factor": np.float64, "column": str},
    "calendar_effects": {
        "row": np.int64,
        "axis": str,
        "first_key": np.int64,
        "last_key": np.int64,
        "is_day_type": bool,
        "size": np.float32,
        "stderr": np.float32,
    },
}


def migrate_file(manifest: Entry, arrays: list[Array]) -> None:
    """Add the new fields. The scales of each series are estimated from its stored rows."""

    def add_array(array: Array) -> Entry:
        arrays.append(array)
        return {"array": len(arrays) - 1}

    def make_empty_record(tag: str, **other_fields: Any) -> Entry:
        columns = {key: add_array(np.empty(0, dtype)) for key, dtype in EMPTY_COLUMNS[tag].items()}
        return {"record": tag, "fields": columns | other_fields}

    panel = manifest["state"]["fields"]["panel"]["fields"]
    y, row_offsets = (arrays[panel[key]["array"]] for key in ("y", "row_offsets"))
    max_values = np.fmax(np.fmax.reduceat(y, row_offsets[:-1], dtype=np.float64), 0)
    min_values = np.fmin(np.fmin.reduceat(y, row_offsets[:-1], dtype=np.float64), 0)
    offsets = np.where(min_values < 0, max_values - 2 * min_values, 0)
    holidays = manifest["config"]["fields"]["holidays"]
    entries = list(walk_entries([manifest["config"], manifest["state"]]))
    structures = [entry["fields"] for entry in entries if entry.get("record") == "structure"]
    encodings = [item["fields"] for structure in structures for item in structure["encodings"]["tuple"]]
    for entry in entries:
        values = entry["fields"]
        values |= NEW_FIELDS.get(entry.get("record", ""), {})
        match entry.get("record"):
            case "global_parameters":
                del values["pooled_end_period"]
            case "error_model":
                del values["feature_min"], values["feature_max"]
            case "structure":
                calendar = (
                    {"record": "holiday_calendar", "fields": {"code": holidays}} if isinstance(holidays, str) else None
                )
                options = {
                    "detect_events": True,
                    "kept_ranges": make_empty_record("kept_ranges"),
                    "calendar": calendar,
                    "event_table": None if calendar else holidays,
                }
                values |= {
                    "preprocessing": {"record": "preprocessing_options", "fields": options},
                    "shared_calendar": calendar,
                }
            case "batch":
                series = arrays[values["series"]["array"]]
                zeros = np.zeros(len(series))
                limits = add_array(np.float32([-MAX_ENCODED_VALUE, MAX_ENCODED_VALUE]) + np.float32(zeros[:, None]))
                values["covariate_ranges"] = {
                    "dict": [[item["name"], limits] for item in encodings if item["kind"] == "number"]
                }
                values["transform"]["fields"]["max_value"] = add_array(MAX_VALUE_MARGIN * max_values[series])
                contrast = add_array(np.zeros((len(series), 0), np.float32))
                adjustments = {
                    "events": make_empty_record("events"),
                    "calendar_effects": make_empty_record("calendar_effects", day_type_contrast=contrast),
                    "offset": add_array(offsets[series]),
                    "drift_share": add_array(zeros),
                }
                values["adjustments"] = {"record": "adjustments", "fields": adjustments}
