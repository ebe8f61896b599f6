"""Fixtures shared by the test modules."""

import pandas as pd
import polars as pl
import pytest


@pytest.fixture(params=["pandas", "polars"])
def as_frame(request):
    """Return a function that converts a pandas frame. It is parametrized by the supported frame libraries."""
    return {"pandas": pd.DataFrame.copy, "polars": pl.from_pandas}[request.param]
