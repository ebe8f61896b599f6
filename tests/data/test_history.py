"""An invalid history raises an error that identifies the parameter and the value."""

import numpy as np
import pandas as pd
import pytest
from synthetic import make_promoted_sales, make_sales, split_horizon

from lagwise import Forecaster, LagwiseError, LagwiseWarning
from lagwise.data.history import read_panel
from lagwise.data.roles import ColumnRoles
from lagwise.data.schema import InputSchema
from lagwise.exceptions import DataError, LimitError, NotFittedError, ParameterError

HISTORY, _, _ = split_horizon(make_promoted_sales(3, 107), 7)
ROW_MASK = (HISTORY["unique_id"] == "s01") & (HISTORY["ds"] == "2021-02-03")  # Row 131.


def replace_cell(column, *value):
    """Return `HISTORY` with `value`, or else null, in `column` of the row in `ROW_MASK`."""
    return HISTORY.assign(**{column: HISTORY[column].mask(ROW_MASK, *value)})


# The history, the error's parameter and value, and substrings of its message.
INVALID_HISTORIES = {
    "no rows": (HISTORY.iloc[:0], "df", None, ["rows"]),
    "no time column": (HISTORY.rename(columns={"ds": "day"}), "time_col", "ds", ["ds", "day"]),
    "no target column": (HISTORY.rename(columns={"y": "units"}), "target_col", "y", ["'y'", "units"]),
    "no known column": (HISTORY.drop(columns="promo"), "known", "promo", ["promo"]),
    "duplicate keys": (pd.concat([HISTORY, HISTORY[ROW_MASK].assign(y=1.0)]), "df", "s01", ["s01", "2021-02-03"]),
    "several series without an id": (HISTORY.drop(columns="unique_id"), "df", "2021-01-04", ["2021-01-04"]),
    "null time": (replace_cell("ds"), "df", "ds", ["ds", "row 131"]),
    "null id": (replace_cell("unique_id"), "df", "unique_id", ["unique_id", "row 131"]),
    "unparsable times": (HISTORY.assign(ds=[f"visit {i}" for i in HISTORY.index]), "df", "visit 0", ["ds"]),
    "unparsable targets": (HISTORY.assign(y="plenty"), "df", "plenty", ["'y'"]),
    "only null targets": (HISTORY.assign(y=np.nan), "df", "s00", ["'y'"]),
    "infinite target": (replace_cell("y", np.inf), "df", np.inf, ["inf", "row 131"]),
}


def test_exceptions_subclass_builtin_types():
    assert issubclass(LagwiseError, ValueError)
    assert issubclass(LagwiseWarning, UserWarning)


@pytest.mark.parametrize(
    ("history", "parameter", "value", "substrings"), INVALID_HISTORIES.values(), ids=INVALID_HISTORIES
)
def test_fit_rejects_invalid_history(as_frame, history, parameter, value, substrings):
    with pytest.raises(DataError) as error:
        Forecaster(7, known=["promo"]).fit(as_frame(history))
    assert (error.value.parameter, error.value.value) == (parameter, value)
    assert [substring for substring in substrings if substring not in str(error.value)] == []


@pytest.mark.parametrize("parameter", ["id_col", "time_col", "target_col", "weight_col", "exclude"])
def test_fit_rejects_missing_named_column(parameter):
    with pytest.raises(DataError, match="misspelled") as error:
        Forecaster(7).fit(HISTORY, **{parameter: "misspelled"})
    assert (error.value.parameter, error.value.value) == (parameter, "misspelled")


@pytest.mark.parametrize(
    "history", [None, [1.0, 2.0, 3.0], np.ones((10, 2)), "sales.csv"], ids=lambda value: type(value).__name__
)
def test_fit_rejects_non_frame(history):
    with pytest.raises(ParameterError, match=type(history).__name__) as error:
        Forecaster(7).fit(history)
    assert error.value.parameter == "df"


def test_fit_rejects_column_with_two_roles():
    with pytest.raises(ParameterError, match="'y'") as error:
        Forecaster(7, known=["y"]).fit(make_sales())
    assert (error.value.parameter, error.value.value) == ("known", "y")


def test_read_panel_rejects_varying_static_column():
    with pytest.raises(DataError, match="'s00'") as error:
        read_panel(HISTORY, roles=ColumnRoles(static=("promo",)))
    assert (error.value.parameter, error.value.value) == ("static", "promo")


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("missing", "drop"),
        ("aggregate", "max"),
        ("timezone", "Mars/Olympus"),
        ("utc", True),
        ("freq", "often"),
        ("freq", "200y"),
        ("exclude", ("2021-03-01", "2021-02-01")),
    ],
)
def test_read_panel_rejects_invalid_option(parameter, value):
    with pytest.raises(ParameterError) as error:
        read_panel(HISTORY, InputSchema(**{parameter: value}))
    assert (error.value.parameter, error.value.value) == (parameter, value)


@pytest.mark.parametrize("method", ["predict", "explain", "summary"])
def test_method_requires_fit(method):
    with pytest.raises(NotFittedError, match="fit"):
        getattr(Forecaster(7), method)()


def test_fit_rejects_too_many_design_columns():
    codes = np.arange(len(HISTORY)) % 200
    covariates = {f"category{index}": (codes + index).astype(str) for index in range(16)}
    with pytest.raises(LimitError, match=r"3,19\d") as error:
        Forecaster(7, known=covariates).fit(HISTORY.assign(**covariates))
    assert "3,000" in str(error.value)
    assert error.value.parameter == "known"
    assert 3190 <= error.value.value < 3200
