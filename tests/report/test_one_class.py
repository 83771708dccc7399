"""The report, figures and summary of a one-class study."""

import re
from html import unescape

import numpy as np
import pytest

from decisionplane.model.predictors.base import ACCEPTED
from decisionplane.report.html import render_report
from decisionplane.report.text.provenance import format_methods_paragraph
from tests.helpers.public_tables import IRIS
from tests.helpers.studies import run_single_repeat_study


@pytest.fixture(scope="module", params=["simca:2", "simca:4", "caiman"])
def result(request):
    # A later row repeats an earlier one, and the test score would omit it.
    X, labels = (values[:140] for values in IRIS)
    y = np.array(["Setosa", "versicolor", "Virginica"])[labels]
    options = {"method": request.param, "recipe": "autoscale", "groups": "none", "test": (X[1::2], y[1::2])}
    return run_single_repeat_study(X[::2], y[::2], target="versicolor", **options)


def get_report_text(result):
    return unescape(render_report(result).partition('id="figures"')[0])


def test_accepted_fraction_counts_only_status_accepted(result):
    held_out_fraction = np.mean(result.out_of_fold.status_codes == ACCEPTED)
    test_fraction = np.mean(result.test.assessment.status == "accepted")
    assert max(held_out_fraction, test_fraction) < 0.5
    for text in (" ".join(repr(result).split()), get_report_text(result)):
        assert set(re.findall(r"Of the (\S+) samples, ([\d.]+) % were accepted", text)) == {
            ("held-out", f"{100 * held_out_fraction:.1f}"),
            ("test", f"{100 * test_fraction:.1f}"),
        }


def test_results_json_counts_only_status_accepted_and_has_no_pls_scores(result):
    document = result.to_dict()
    is_accepted = result.out_of_fold.status_codes == ACCEPTED
    assert result.coverage == document["coverage"] == pytest.approx(is_accepted.mean())
    assert np.sum(document["accepted_confusion"]) == is_accepted.sum()
    assert document["test"]["coverage"] == pytest.approx(np.mean(result.test.assessment.status == "accepted"))
    assert document["accepted_accuracy"] is document["r2y"] is document["q2"] is None
    assert not any("accepts only" in warning for warning in result.warnings)


def test_methods_paragraph_has_sensitivity(result):
    assert f"Sensitivity {100 * result.sensitivity:.1f} %" in format_methods_paragraph(result)


def test_header_has_sensitivity_and_specificity(result):
    header = get_report_text(result).partition("</header>")[0]
    assert f"<dt>Sensitivity</dt><dd>{100 * result.sensitivity:.1f} %" in header
    assert f"<dt>Specificity</dt><dd>{100 * result.specificity:.1f} %" in header


def test_nothing_of_another_model_is_shown(result):
    assert not {"scores", "components", "weights", "vip", "s_plot", "margins", "coverage"} & set(result.figures)
    text = get_report_text(result)
    assert not re.search("PLS|VIP|S-plot|R²Y|Q²|plane separate", text + repr(result))
    assert set(re.findall(r'class="figure" id="(\w+)"', text)) == set(result.figures)
    assert result.figures["roc"].data[0].name.startswith("versicolor")


def test_acceptance_plot_agrees_with_saved_model(result):
    figure = result.figures["acceptance"]
    is_strip_plot = figure.data[-1].name != "limit"
    assert is_strip_plot or result.method == "simca"
    status = result.model.assess(result.data.X).status
    for label, trace in enumerate(figure.data[:2]):
        is_beyond_limit = np.array(trace.x) > 0 if is_strip_plot else np.expm1(trace.x) + np.expm1(trace.y) > 1
        assert is_beyond_limit.tolist() == (status[result.design.labels == label] == "not_target").tolist()
