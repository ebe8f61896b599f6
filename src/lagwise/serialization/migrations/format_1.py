"""From format 1 to format 2."""

import narwhals as nw
import numpy as np

from lagwise.data.keys import read_ids
from lagwise.numerics.arrays import Array
from lagwise.serialization.codec import Decoder
from lagwise.serialization.migrations.traversal import Entry, walk_entries


def migrate_file(manifest: Entry, arrays: list[Array]) -> None:
    """Mark weekday columns as centered, and give ids that are booleans or times their library-independent labels."""
    entries = list(walk_entries(manifest["model"]))
    for entry in entries:
        if entry.get("class") == "Weekday":
            entry["fields"]["centred"] = True
    state = dict(manifest["model"]["dict"])["fit"]["fields"]
    panel = state["panel"]["fields"]
    id_columns = panel["layout"]["fields"]["ids"]
    if not any(column["of"]["type"] in ("Boolean", "Datetime") for _, column in id_columns["dict"]):
        return
    backend = nw.Implementation(manifest["backend"])
    ids = {name: column.to_native() for name, column in Decoder(arrays, backend).decode_value(id_columns).items()}
    codes, labels = read_ids(nw.from_dict(ids, backend=backend), tuple(ids), "model")  # type: ignore[arg-type]
    new_labels = dict(zip(panel["labels"], (labels[code] for code in codes), strict=True))
    for entry in entries:
        values = entry["fields"]
        match entry.get("class"):
            case "Panel" | "Outlook":
                values["labels"] = [new_labels[label] for label in values["labels"]]
            case "Block":
                values["labels"]["texts"] = [new_labels[label] for label in values["labels"]["texts"]]
            case "EventTable":
                index = values["label"]["array"]
                arrays[index] = np.array([new_labels.get(label, label) for label in arrays[index].tolist()])
