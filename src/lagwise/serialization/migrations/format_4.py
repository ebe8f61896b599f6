"""From format 4 to format 5, which adds what updates need to read and to merge new rows."""

import numpy as np

from lagwise.numerics.arrays import Array
from lagwise.serialization.migrations.traversal import Entry, walk_entries

NEW_FIELDS: dict[str, Entry] = {
    "state": {"file_options": {"dict": []}},
    "panel": {"weight_scale": None, "source_rows": None},
    "holiday_calendar": {"rule_version": 1},
    "Holidays": {"rule_version": 1},
    "horizon_spec": {"complete_categories": {"tuple": []}, "max_start_delay": 0},
    "time_grid": {
        "is_end_labeled": None,
        "first_label_day": 1,
        "week_counts": {"tuple": []},
        "year_anchor": {"tuple": []},
    },
}


def migrate_file(manifest: Entry, arrays: list[Array]) -> None:
    """Add the new fields, and remove the checksum by which a repeated update was recognized."""
    del manifest["state"]["fields"]["last_update_checksum"]
    for entry in walk_entries([manifest["config"], manifest["state"]]):
        entry["fields"] |= NEW_FIELDS.get(entry.get("record", ""), {})
        if entry.get("record") == "series_state":
            parameters = manifest["state"]["fields"]["model"]["fields"]["parameters"]["fields"]
            arrays.append(np.full(len(arrays[entry["fields"]["spike_limit"]["array"]]), parameters["local_end_period"]))
            entry["fields"]["learned_end_period"] = {"array": len(arrays) - 1}
