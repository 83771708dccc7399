"""Every registered method, from the command line to a saved model, on each shape of table."""

import csv
import io
import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import decisionplane as dp
from decisionplane.cli.app import app
from decisionplane.model_selection.registry import METHODS
from decisionplane.report.study_directory import save_study
from tests.helpers.estimator_configurations import build_method_estimator
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLASS_NAMES = np.array(["a", "b", "c"])
REDUCED_RESAMPLING = ("--group", "none", "--folds", 3, "--repeats", 1, "--jobs", 1)


class Scenario(NamedTuple):
    """The arguments of `make_blobs`, and the options of the study on that table."""

    class_sizes: tuple[int, ...]
    feature_count: int
    separation: float
    study_options: tuple = REDUCED_RESAMPLING

    @property
    def is_multiclass(self):
        return len(self.class_sizes) > 2

    def make_data(self):
        return make_blobs(self.class_sizes, self.feature_count, self.separation)


SCENARIOS = {
    "binary": Scenario((18, 18), 3, 7),
    "binary-wide": Scenario((14, 14), 60, 18),
    "multiclass": Scenario((16, 14, 14), 3, 12),
    "multiclass-wide": Scenario((8, 8, 8), 40, 14),
    "default-options": Scenario((20, 20), 6, 6, study_options=()),
}


def build_cases():
    """Return every pair of a method and a scenario that it supports.

    Each method has one case that is not marked slow, and a method of the default study has a multiclass one too.
    """
    cases = []
    for method in METHODS:
        for name, scenario in SCENARIOS.items():
            if method.is_binary_only and scenario.is_multiclass:
                continue
            is_fast = name == "binary-wide" or (name == "multiclass" and method.is_default)
            marks = [] if is_fast else [pytest.mark.slow]
            cases.append(pytest.param(method, scenario, id=f"{method.name}-{name}", marks=marks))
    return cases


def parametrize_methods(methods):
    return pytest.mark.parametrize("method", methods, ids=lambda method: method.name)


parametrize_matrix = pytest.mark.parametrize(("method", "scenario"), build_cases())
# tests/estimators/test_contract.py and test_weighted_contract.py cover degenerate input for the batched methods.
UNBATCHED_METHODS = [method for method in METHODS if not method.make_linear_solvers]


def write_table(path, X, y):
    frame = pd.DataFrame(X).add_prefix("v")
    frame["class"] = CLASS_NAMES[y]
    frame.to_csv(path, index=False)


def run_in_process(capfd, *arguments):
    """Run the command line in this process and return its standard output."""
    app([str(argument) for argument in arguments], standalone_mode=False)
    return capfd.readouterr().out


@pytest.fixture
def saved_studies(monkeypatch):
    """Return a list that receives the in-memory result of each study that is saved."""
    results = []

    def record_and_save(result, *arguments, **options):
        results.append(result)
        return save_study(result, *arguments, **options)

    monkeypatch.setattr("decisionplane.cli.study.save_study", record_and_save)
    return results


@parametrize_matrix
def test_study_command_saves_supported_model(method, scenario, saved_studies, tmp_path, capfd):
    X, y = scenario.make_data()
    table_path = tmp_path / "table.csv"
    output_directory = tmp_path / "study"
    write_table(table_path, X, y)

    options = "--method", method.name, "--out", output_directory, "--permutations", 19, *scenario.study_options
    run_in_process(capfd, "study", table_path, *options)

    (result,) = saved_studies
    document = json.loads((output_directory / "results.json").read_text())
    assert result.method == document["method"] == method.name
    assert result.verdict == document["verdict"] == "supported"
    assert result.balanced_accuracy > 0.7
    assert document["balanced_accuracy"] > 0.7
    assert_array_equal(dp.load_model(output_directory).predict(X), result.model.predict(X))

    output = run_in_process(capfd, "predict", output_directory, table_path)
    predicted = np.array([row["predicted"] for row in csv.DictReader(io.StringIO(output))])
    assert (predicted == CLASS_NAMES[y]).mean() > 0.9


@parametrize_matrix
def test_saved_estimator_gives_same_scores(method, scenario, tmp_path):
    X, y = scenario.make_data()
    if method.recipe_requirement:
        # Three columns are few enough for any method.
        X = dp.PCA(3).fit_transform(X)
    estimator = build_method_estimator(method).fit(X, y)

    dp.to_model(estimator).save(tmp_path / "model.json")
    model = dp.load_model(tmp_path / "model.json")

    X_new = 1.1 * X
    scores = model.rule.compute_scores(X_new)
    if not scenario.is_multiclass:
        scores = np.diff(scores)[:, 0]
    assert_allclose(scores, estimator.decision_function(X_new), rtol=0, atol=1e-12)
    assert_array_equal(model.predict(X_new), estimator.predict(X_new))


@parametrize_methods([method for method in METHODS if method.is_binary_only])
def test_binary_method_rejects_multiclass_table(method, tmp_path, capfd):
    table_path = tmp_path / "table.csv"
    write_table(table_path, *SCENARIOS["multiclass"].make_data())
    options = "--method", method.name, "--out", tmp_path / "study", "--group", "none"
    with pytest.raises(dp.InputError, match="needs two classes"):
        run_in_process(capfd, "study", table_path, *options)


@parametrize_methods(UNBATCHED_METHODS)
def test_estimator_fits_intercept_and_ignores_zero_columns(method):
    X = np.array([[1000.0], [1000.6], [1001.5], [1002], [1004], [1004.5], [1005.4], [1006]])
    y = [0] * 4 + [1] * 4
    estimator = build_method_estimator(method)
    if method.name == "knn":
        estimator.set_params(n_neighbors=3)
    if "kernel" in method.name:
        estimator.set_params(gamma=0.2)
    for table in (X, np.c_[np.zeros((8, 3)), X]):
        assert clone(estimator).fit(table, y).predict(table).tolist() == y


@parametrize_methods(UNBATCHED_METHODS)
def test_estimator_fits_or_rejects_constant_table(method, tmp_path):
    try:
        estimator = build_method_estimator(method).fit(np.ones((12, 2)), np.arange(12) % 2)
    except dp.InputError:
        assert method.name in {"caiman", "nppc", "kernel-nppc", "firth"}
        return
    dp.to_model(estimator).save(tmp_path / "model.json")
    predicted = dp.load_model(tmp_path / "model.json").predict(np.ones((3, 2)))
    assert len(set(predicted)) == 1
