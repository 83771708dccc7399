"""Parameter names in the output of a study: keywords in the library, and flags on the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from decisionplane.cli.study import run_study_command
from tests.helpers.synthetic_data import make_blobs

OPTIONS = {"method": "lda", "recipe": "rank", "repeats": 1, "permutations": 19}
# A class name that is also a parameter reference, and must not be translated.
CLASS_NAME = "`seed`"


@pytest.fixture(scope="module")
def data():
    """Return a table whose batches equal its classes, and whose last feature encodes the class."""
    X, y = make_blobs()
    return dp.Dataset(np.column_stack([X, y]), np.array([CLASS_NAME, "b"])[y], batches=y, batch_name="day")


def test_library_output_names_parameters(data, tmp_path):
    result = dp.study(data, **OPTIONS)
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'use `group="day"`.' in result.to_dict()["explanation"]
    assert "with `ignore`:" in result.warnings[0]
    assert "`ignore`" in repr(result)
    assert "<code>max_error</code>" in page
    assert "<code>recipe=&#34;autoscale&#34;</code>" in page


def test_command_output_names_flags_and_keeps_class_names(data, tmp_path, capsys):
    run_study_command(data, tmp_path, overwrite=False, test_path=None, scheduler=None, **OPTIONS)
    summary = " ".join(capsys.readouterr().out.split())
    page = (tmp_path / "report.html").read_text("utf-8").partition("<script")[0]
    document_text = (tmp_path / "results.json").read_text("utf-8")
    for text in (summary, page, document_text):
        assert "use --group day." in text
        assert "with --ignore:" in text
        assert CLASS_NAME in text
        assert "`" not in text.replace(CLASS_NAME, "")
    assert json.loads(document_text)["classes"] == [CLASS_NAME, "b"]
    assert "<code>--max-error</code>" in page
    assert "<code>--recipe autoscale</code>" in page


def test_command_prediction_files_name_flags(tmp_path):
    X, y = make_blobs()
    table = pd.DataFrame(X, columns=list("abcdef")).astype(str).assign(label=np.array(["p", "q"])[y])
    table.loc[0, ["a", "label"]] = "oops", ""
    table.to_csv(tmp_path / "t.csv", index=False)
    data = dp.read(tmp_path / "t.csv")
    run_study_command(data, tmp_path / "out", overwrite=False, test_path=tmp_path / "t.csv", scheduler=None, **OPTIONS)
    for file_name in ("test_predictions.csv", "unlabelled_predictions.csv"):
        reason = pd.read_csv(tmp_path / "out" / file_name)["reason"][0]
        assert "--missing" in reason
        assert "`" not in reason
