"""The signature of `study`, and the documented attributes of its result."""

import inspect
import pydoc
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import decisionplane as dp
from decisionplane.api.study import StudyKeywords
from decisionplane.studies.options import StudyOptions
from decisionplane.utils.json_documents import to_json_value
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs

STUDY_PAGE = Path(__file__).parents[2] / "docs" / "study.md"
KEYWORD_DEFAULTS = {
    "batches": None,
    "order": None,
    "covariate": None,
    "method": None,
    "target": None,
    "recipe": None,
    "folds": None,
    "repeats": None,
    "permutations": None,
    "max_error": None,
    "dead_zone": None,
    "priors": None,
    "costs": None,
    "test": None,
    "seed": 0,
    "n_jobs": None,
    "progress": True,
}
# These attributes are objects, which results.json holds in encoded form.
STRUCTURED_ATTRIBUTES = {"audit", "batches", "candidates", "separability", "test"}


def list_documented_attributes():
    """Return the keys in the table of results, except those of its last row, which are not attributes."""
    section = STUDY_PAGE.read_text(encoding="utf-8").partition("\n## Results\n")[2].partition("\n## ")[0]
    key_cells = re.findall(r"^\| (`.*?) \|", section, flags=re.MULTILINE)
    return re.findall(r"`(\w+)`", " ".join(key_cells[:-1]))


@pytest.fixture(scope="module", params=[{"method": "lda"}, {"target": 0}], ids=["discriminant", "one_class"])
def result(request):
    X, y = make_blobs((30, 30))
    return run_single_repeat_study(
        X[::2], y[::2], recipe="centre", batches=np.arange(30) % 3, test=(X[1::2], y[1::2]), **request.param
    )


def test_study_signature_lists_every_keyword_and_default():
    parameters = inspect.signature(dp.study).parameters
    keyword_only = {name: entry.default for name, entry in parameters.items() if entry.kind is entry.KEYWORD_ONLY}
    assert list(parameters) == ["X", "y", "groups", *KEYWORD_DEFAULTS]
    assert keyword_only == KEYWORD_DEFAULTS
    help_text = pydoc.render_doc(dp.study)
    for name, default in KEYWORD_DEFAULTS.items():
        assert f"{name}={default}" in help_text
        assert re.search(rf"^{name} : .*default={default}$", inspect.getdoc(dp.study), flags=re.MULTILINE)


def test_study_names_unknown_keyword_before_reading_data(tmp_path):
    with pytest.raises(TypeError, match="unexpected keyword argument 'n_permutations'"):
        dp.study(tmp_path / "missing.csv", n_permutations=19)


def test_result_attributes_equal_values_of_results_json(result):
    names = list_documented_attributes()
    document = result.to_dict()
    assert len(names) > 40
    for name in set(names) - STRUCTURED_ATTRIBUTES:
        assert to_json_value(getattr(result, name)) == document[name], name
    assert result.batches.table.tolist() == document["batches"]["table"]
    assert result.candidates[0].loss == document["candidates"][0]["loss"]
    assert result.separability.verdict == document["separability"]["verdict"]
    assert list(result.test.interval) == document["test"]["interval"]


def test_result_attributes_have_expected_types(result):
    names_by_type = {
        int: "samples independent_samples features folds repeats permutations seed",
        float: "balanced_accuracy chance_level p_value coverage accepted_accuracy dead_zone mcc auc r2y q2",
        str: "verdict method recipe grouping permutation_scheme data_hash",
        bool: "linear",
        tuple: "interval warnings",
        list: "candidates",
        dict: "setting methods skipped other_scores",
        np.ndarray: "classes repeat_scores",
    }
    undefined_names = set() if result.target is None else {"r2y", "q2"}
    for expected_type, names in names_by_type.items():
        for name in names.split():
            assert isinstance(getattr(result, name), type(None) if name in undefined_names else expected_type), name


def test_result_documents_every_attribute():
    for name in list_documented_attributes():
        attribute = getattr(dp.StudyResult, name, None)
        is_documented_property = isinstance(attribute, property) and attribute.__doc__
        assert is_documented_property or f"\n{name} : " in inspect.getdoc(dp.StudyResult), name


def test_study_keyword_types_cover_every_option():
    assert ["groups", *StudyKeywords.__annotations__] == [field.name for field in fields(StudyOptions)]
