"""The page works in a browser at a phone's width, without network requests."""

import re
import shutil

import polars as pl
import pytest

from lagwise import Forecaster
from lagwise.terms import Lags

SCRIPT_INJECTION_ID = "</script><script>alert(1)</script><!--"
IDS = ("a", "b", SCRIPT_INJECTION_ID)
VIEWPORT = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_report(browser, tmp_path):
    """A function that opens a model's report. An error, dialog, other request or horizontal overflow fails the test."""
    page = browser.new_page(viewport=VIEWPORT)
    path = tmp_path / "page.html"
    failures = []
    page.on("console", lambda message: message.type == "error" and failures.append(message.text))
    page.on("pageerror", lambda error: failures.append(error))
    page.on("dialog", lambda dialog: (failures.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url != path.as_uri() and failures.append(request.url))

    def open_report(model, **options):
        model.report(path, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    assert page.evaluate("document.documentElement.scrollWidth") <= VIEWPORT["width"]
    page.close()
    assert failures == []


def get_chart_html(page):
    return [page.inner_html(selector) for selector in ("#forecast figure", "#causes .grid", "#backtest figure")]


def get_table_ids(page):
    return page.locator("#series-table td:first-child").all_inner_texts()


def assert_forecast_rendered(page):
    assert page.locator("#forecast [role=img] .model").count() == 1
    assert not re.search("NaN|undefined|nan%", page.inner_text("body"))


def test_page_updates_charts_on_series_selection(open_report, make_history):
    page = open_report(Forecaster(7, holidays="US").fit(make_history(IDS)))
    total_charts = get_chart_html(page)
    page.click("#series-table tbody tr:last-child")
    assert page.inner_text("#selection-label") == "unique_id: a"
    assert all(total != series for total, series in zip(total_charts, get_chart_html(page), strict=True))
    page.click("#show-total")
    assert get_chart_html(page) == total_charts


def test_series_table_sorts_and_filters(open_report, make_history):
    page = open_report(Forecaster(7).fit(make_history(IDS)))
    assert get_table_ids(page) == [SCRIPT_INJECTION_ID, "b", "a"]
    page.click("th >> text=Forecast total")
    assert get_table_ids(page) == ["a", "b", SCRIPT_INJECTION_ID]
    page.fill("#search", "ALERT")
    assert get_table_ids(page) == [SCRIPT_INJECTION_ID]


def test_page_escapes_ids_column_names_and_title(open_report, make_history):
    history = make_history(IDS).rename({"y": "<img src=x>"}).with_columns(pl.lit(1).alias("<script>"))
    page = open_report(Forecaster(7).fit(history, target_col="<img src=x>"), title="<b>$title")
    assert SCRIPT_INJECTION_ID in get_table_ids(page)
    assert page.inner_text("h1") == "<b>$title"
    assert "<script>" in page.inner_text("#notes")
    assert page.locator("script").count() == 2
    assert page.locator("img").count() == 0


def test_page_renders_custom_terms(open_report, make_history):
    assert_forecast_rendered(open_report(Forecaster(7, terms=[Lags(7)]).fit(make_history(IDS))))


def test_page_renders_zeros_without_ids_or_dates(open_report):
    assert_forecast_rendered(open_report(Forecaster(1).fit(pl.DataFrame({"ds": range(30), "y": 0.0}))))


def test_page_renders_short_history(open_report, make_history):
    assert_forecast_rendered(open_report(Forecaster(7).fit(make_history(IDS, day_count=8))))


def test_page_renders_pandas_with_two_id_columns(open_report, make_history):
    history = make_history(IDS).with_columns(region=pl.lit(1)).to_pandas()
    assert_forecast_rendered(open_report(Forecaster(7).fit(history, id_col=["region", "unique_id"])))
