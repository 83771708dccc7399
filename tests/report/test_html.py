"""The HTML report and its figures."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
lazy from playwright.sync_api import sync_playwright

import decisionplane as dp
from decisionplane.report.html import render_report
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs, make_replicates, make_spectra

LINK_MARKUP = '<a href="x.html">a</a>'
SCRIPT_MARKUP = "</script><script>document.title='run'</script>"


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("Chromium is not installed, so the report was not opened in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-background-networking"])


def make_markup_dataset(kind):
    """Return spectra, or a table with an outlier, whose IDs and class names are HTML markup."""
    ids = np.array([f"={LINK_MARKUP}{row}." for row in range(40)])
    class_names = np.array([LINK_MARKUP, SCRIPT_MARKUP, "&amp;"])
    if kind == "spectra":
        frame, labels = make_spectra()
        return dp.Dataset(frame.to_numpy(), class_names[labels], ids=ids, feature_names=tuple(frame))
    X, labels = make_blobs((14, 13, 13), separation=9)
    X[0] *= 50
    return dp.Dataset(X, class_names[labels], ids=ids, feature_names=(LINK_MARKUP, SCRIPT_MARKUP, *"cdef"))


def open_report(browser, path):
    """Return the loaded page, and a list that collects its errors and its requests for other resources."""
    page = browser.new_page()
    url = path.as_uri()
    problems = []

    def record_console_error(message):
        if message.type == "error":
            problems.append(message.text)

    def record_external_request(request):
        if request.url != url and not request.url.startswith(("blob:", "data:")):
            problems.append(request.url)

    page.on("pageerror", problems.append)
    page.on("console", record_console_error)
    page.on("request", record_external_request)
    page.goto(url)
    page.wait_for_selector("body[data-drawn]")
    return page, problems


def download_text(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_text("utf-8-sig")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["spectra", "table"])
def test_report_renders_offline_and_escapes_labels(kind, browser, tmp_path):
    data = make_markup_dataset(kind)
    batches = np.array([LINK_MARKUP, SCRIPT_MARKUP])[np.arange(40) // 2 % 2]
    result = run_single_repeat_study(
        data, batches=batches, method="lda", recipe="autoscale", test=(data.X + 0.01, data.y)
    )
    result.save(tmp_path)
    page, problems = open_report(browser, tmp_path / "report.html")
    assert page.locator(".figure").count() == len(result.figures) > 14
    for name in result.figures:
        assert page.locator(f"#{name} .trace, #{name} .hm image").count(), name

    page.evaluate("Plotly.Fx.hover('pca', [{curveNumber: 0, pointNumber: 0}])")
    assert LINK_MARKUP in page.locator("#pca .hoverlayer").text_content()
    assert {LINK_MARKUP, SCRIPT_MARKUP} <= set(page.locator("#pca .legendtext").all_text_contents())
    assert page.locator("a").count() == page.locator("nav a").count()
    assert page.title() != "run"

    svg_button, csv_button = page.locator("figure:has(#pca) .export button").all()
    svg = download_text(page, svg_button)
    assert svg.startswith("<svg")
    assert "<script" not in svg
    points = pd.read_csv(io.StringIO(download_text(page, csv_button)))
    assert sorted(points["name"]) == sorted("'" + sample_id for sample_id in data.ids)
    equation = pd.read_csv(io.StringIO(download_text(page, page.locator("#save-equation"))))
    assert_allclose(equation.iloc[1:, 1:].T, result.equation.coef)
    assert not problems


@pytest.mark.parametrize(("unit", "expected_autorange"), [("cm-1", "reversed"), ("nm", True)])
def test_spectral_axis_is_reversed_only_for_wavenumbers(unit, expected_autorange):
    X, y = make_spectra()
    figures = run_single_repeat_study(X.add_suffix(f" {unit}"), y, method="plsda:2", recipe="snv").figures
    for name in ("raw_spectra", "weights", "vip"):
        assert figures[name].layout.xaxis.autorange == expected_autorange


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_count", "feature_count", "class_count", "recipe"), [(100_000, 4, 2, "none"), (40, 20_000, 4, "d1")]
)
def test_report_size_is_bounded(row_count, feature_count, class_count, recipe, tmp_path):
    X, y = make_blobs([row_count // class_count] * class_count, feature_count)
    ids = np.array([f"specimen {row:07}x" for row in range(row_count)])
    data = dp.Dataset(X.cumsum(axis=1), y, ids=ids, feature_names=tuple(map(str, range(feature_count))))
    run_single_repeat_study(data, groups="none", method="centroid", recipe=recipe).save(tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 8e6


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"method": "simca", "target": 0}, {"method": "knn"}, {"max_error": 0}, {"costs": {1: 4}}]
)
@pytest.mark.parametrize(("class_sizes", "feature_count"), [((3, 3), 1), ((2, 2, 9), 40)])
def test_report_of_tiny_study_shows_no_undefined_value(options, class_sizes, feature_count, tmp_path):
    if options.get("method") == "simca":
        class_sizes = (8, 5)
        feature_count += 3
    run_single_repeat_study(*make_blobs(class_sizes, feature_count, separation=1), **options).save(tmp_path)
    body = (tmp_path / "report.html").read_text("utf-8").partition("<script")[0]
    assert not re.search(r"\bnan\b|\bNone %", body)


def test_report_of_noise_has_chance_headline(tmp_path):
    dp.study(*make_blobs(feature_count=200, separation=0)).save(tmp_path)
    assert "<h1>No better than chance</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("smallest_size", "has_caution"), [(3, True), (9, True), (10, False)])
def test_headline_states_independent_samples_of_smallest_class(smallest_size, has_caution):
    X, y, groups = make_replicates(*make_blobs((30, smallest_size), separation=6))
    result = run_single_repeat_study(X, y, groups, method="lda", recipe="autoscale")
    header = render_report(result).partition("</header>")[0]
    summary = " ".join(repr(result).split())
    assert f"<dt>Smallest class</dt><dd>{smallest_size}</dd>" in header
    assert f"the smallest class has {smallest_size} independent samples" in summary
    for text in (header, summary):
        assert (f"has only {smallest_size} independent samples" in text) == has_caution


@pytest.mark.parametrize(("repeat_count", "cell_pattern"), [(1, r"\d+|·"), (3, r"\d+&nbsp;%|·")])
def test_confusion_matrix_has_no_fractional_samples(repeat_count, cell_pattern):
    result = run_single_repeat_study(*make_blobs(separation=1.5), method="lda", repeats=repeat_count)
    table = render_report(result).partition("<h3>Confusion matrix</h3>")[2].partition("</table>")[0]
    cells = re.findall(r'style="background[^>]*>([^<]*)</td>', table)
    assert len(cells) == 8
    assert all(re.fullmatch(cell_pattern, cell) for cell in cells)


def test_report_has_one_verdict_and_valid_links():
    body = render_report(run_single_repeat_study(*make_blobs(), method="lda")).partition('id="figures"')[0]
    assert len(re.findall("verdict", body, re.IGNORECASE)) == 1
    assert set(re.findall(r'href="#(\w+)"', body)) == set(re.findall(r'<h2 id="(\w+)"', body))
    assert '<a href="#lower">Other programs</a>' in body


def test_interval_of_perfect_score_reflects_smallest_class():
    X, y = make_blobs((3, 60, 60, 60), separation=40)
    result = run_single_repeat_study(X, y, method="lda", recipe="autoscale", groups="none", test=(X + 0.01, y))
    assert result.balanced_accuracy == 1
    # The lower Wilson limit of 3 out of 3 is 0.4385.
    for lower, _ in (result.interval, result.test.interval):
        assert lower == pytest.approx((0.4385 + 3) / 4, abs=1e-4)
