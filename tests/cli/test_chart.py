"""The text bar chart."""

from lagwise.cli.chart import render_chart


def test_chart_draws_values_and_omits_nulls():
    lines = render_chart([8, None, 4], [2], width=80).plain.splitlines()
    assert (lines[0], lines[4], lines[7]) == ("8 │█  ┊ ", "  │█ █┊ ", "0 │█ █┊█")


def test_chart_of_long_forecast_fits_width():
    text = render_chart([-1.0, 2.0] * 10, [0.0] * 1000, width=60).plain
    assert max(map(len, text.splitlines())) <= 60
