"""`Forecaster.anomalies` on clean data and on planted outliers."""

import pytest
from synthetic import assert_forecasts_close, make_sales, make_seasonal_panel, make_sparse_counts

from lagwise import DataError, Forecaster


@pytest.mark.parametrize(
    "df",
    [make_sales(5, 400), make_seasonal_panel(2, 1500, "h", period=24), make_sparse_counts()],
    ids=["daily", "hourly", "counts"],
)
def test_anomalies_has_few_false_positives(df):
    assert len(Forecaster(7).fit(df).anomalies()) < 0.005 * len(df)


def test_anomalies_finds_spikes_and_stuck_run():
    df = make_seasonal_panel(2, 1500, "h", period=24)
    df.loc[[300, 700, 2000], "y"] *= 1.3
    df.loc[[900, 2500], "y"] *= 0.7
    df.loc[1100:1129, "y"] = 0
    anomalies = Forecaster(24).fit(df).anomalies()
    kinds = df.reset_index().merge(anomalies, on=["unique_id", "ds"]).set_index("index")["kind"]
    assert kinds[[300, 700, 2000, 900, 2500]].tolist() == ["high"] * 3 + ["low"] * 2
    assert kinds[kinds == "stuck"].index.tolist() == list(range(1100, 1130))
    assert len(kinds) < 35 + 0.01 * len(df)


def test_anomalies_ignores_closed_days():
    df = make_sales(2, 300).assign(open=lambda df: (df.index % 100 > 9) * 1)
    anomalies = Forecaster(7, known=["open"]).fit(df.assign(y=df["y"] * df["open"])).anomalies()
    assert (anomalies["y"] > 0).all()


@pytest.mark.parametrize("factor", [3, 40, 0])
def test_anomalies_finds_spike_that_would_widen_its_own_interval(factor):
    df = make_sales(1, 280, noise=0.15)
    df.loc[210, "y"] *= factor
    assert df["ds"][210] in Forecaster(7).fit(df).anomalies()["ds"].tolist()


@pytest.mark.parametrize("target_col", ["yhat", "kind"])
def test_anomalies_rejects_target_named_like_result_column(target_col):
    df = make_sales(2, 100)
    model = Forecaster(7).fit(df.rename(columns={"y": target_col}), target_col=target_col)
    assert_forecasts_close(model.predict(), Forecaster(7).fit(df).predict())
    with pytest.raises(DataError) as error:
        model.anomalies()
    assert (error.value.parameter, error.value.value) == ("target_col", target_col)
