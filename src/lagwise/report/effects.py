"""Aggregation of the per-series effects in a coefficient table."""

import numpy as np

from lagwise.models.automatic.contrasts import SEASONAL_TERMS
from lagwise.numerics.arrays import fill_nan
from lagwise.report.result_table import ResultTable

_CALENDAR_INDICES = {(cause, term): i for cause, terms in SEASONAL_TERMS.items() for i, term in enumerate(terms)}


def sum_effects(effects: ResultTable) -> ResultTable:
    """Return `estimate` summed over the series, with one row per `cause` and `term`.

    A series has no row for a term during which it is always closed, so no single series gives the order of the terms.
    Seasonal terms come first, in calendar order. Causes and all other terms keep the order of their first occurrence.
    """
    row_keys = list(zip(effects["cause"].tolist(), effects["term"].tolist(), strict=True))
    cause_indices = {cause: index for index, cause in enumerate(dict.fromkeys(effects["cause"].tolist()))}
    keys = sorted(dict.fromkeys(row_keys), key=lambda key: (cause_indices[key[0]], _CALENDAR_INDICES.get(key, np.inf)))
    index_by_key = {key: index for index, key in enumerate(keys)}
    key_indices = np.array([index_by_key[key] for key in row_keys], np.int64)
    first_rows = effects.select_rows(np.unique(key_indices, return_index=True)[1])
    estimates = np.bincount(key_indices, fill_nan(effects["estimate"]), len(keys))
    return ResultTable(
        series_indices=np.zeros(len(keys), np.int64),
        timestamps=first_rows.timestamps,
        columns={"cause": first_rows["cause"], "term": first_rows["term"], "estimate": estimates},
    )
