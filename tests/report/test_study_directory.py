"""The files that a study saves."""

import errno
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

import decisionplane as dp
from decisionplane.cli import study as study_command
from tests.helpers.directories import read_directory
from tests.helpers.synthetic_data import make_blobs

FILE_NAMES = {"report.html", "model.json", "results.json", "predictions.csv", "folds.csv"}
OPTIONAL_FILE_NAMES = {"test_predictions.csv", "unlabelled_predictions.csv"}
OPTIONS = {"method": "lda", "repeats": 1, "permutations": 19}
MARKUP = "</script><a href=x>"


@pytest.fixture(scope="module")
def result():
    """Return a study whose IDs, class names, feature names and source contain formulas or HTML markup."""
    X, y = make_blobs()
    ids = np.array(["=1+1", "@SUM(A1)", "-2+3", "-1", MARKUP, *(f"Öl{row}" for row in range(35))])
    feature_names = (MARKUP, *"bcdef")
    return dp.study(dp.Dataset(X, np.array([MARKUP, "+"])[y], ids=ids, feature_names=feature_names, source=MARKUP))


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    """Return the path of a table in which one row has no class."""
    X, y = make_blobs()
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.array(["p", "q"])[y])
    table.loc[0, "label"] = ""
    path = tmp_path_factory.mktemp("input") / "t.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def full_result(table_path):
    """Return a study that writes every optional file."""
    return dp.study(table_path, test=table_path, **OPTIONS)


@pytest.fixture(scope="module")
def full_directory(full_result, tmp_path_factory):
    directory = tmp_path_factory.mktemp("full")
    full_result.save(directory)
    return directory


@pytest.fixture(params=["current", "0.4.0"])
def earlier_directory(request, full_directory, tmp_path):
    """Return a copy of a study directory with every optional file, as this release or 0.4.0 wrote it."""
    source = full_directory if request.param == "current" else Path(__file__).parent / "study_0_4_0"
    return shutil.copytree(source, tmp_path / "earlier")


def run_command_in_process(table_path, output_directory, overwrite=False, test_path=None):
    study_command.run_study_command(dp.read(table_path), output_directory, overwrite, test_path, None, **OPTIONS)


def test_saved_tables_agree_with_results_json(result, tmp_path):
    output_directory = tmp_path / "new" / "study"
    result.save(output_directory)
    assert {path.name for path in output_directory.iterdir()} == FILE_NAMES
    document = json.loads((output_directory / "results.json").read_text())
    predictions = pd.read_csv(output_directory / "predictions.csv")
    folds = pd.read_csv(output_directory / "folds.csv")
    assert document == result.to_dict()
    assert predictions.groupby("class")["share_right"].mean().mean() == pytest.approx(document["balanced_accuracy"])
    assert (predictions["class"] == predictions["predicted"]).mean() == pytest.approx(document["repeat_scores"][0])
    assert predictions["fold"].equals(folds["fold"])
    assert folds.shape == (40, 7)


def test_saved_files_escape_user_text(result, tmp_path):
    result.save(tmp_path)
    text = (tmp_path / "predictions.csv").read_text(encoding="utf-8")
    assert text.startswith("\ufeffid,")
    assert [line.split(",")[0] for line in text.splitlines()[1:5]] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-1"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    figures = json.loads(re.search(r'id="figures">(.*?)</script>', page)[1])
    assert set(figures) == set(result.figures) > {"dendrogram", "distances", "permutations", "weights", "margins"}
    assert MARKUP not in page
    assert "<" not in json.dumps(figures)
    assert not re.search(r"<(script|link|img)[^>]*(src|href)=\"http", page)


def test_save_replaces_earlier_study_only_with_overwrite(result, full_result, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result.save(tmp_path)
    with pytest.raises(dp.InputError, match="already holds"):
        full_result.save(tmp_path)
    assert dp.load_model(tmp_path).classes.tolist() == ["+", MARKUP]
    full_result.save(tmp_path, overwrite=True)
    assert dp.load_model(tmp_path).classes.tolist() == ["p", "q"]
    assert {path.name for path in tmp_path.iterdir()} == FILE_NAMES | OPTIONAL_FILE_NAMES | {"notes.txt"}
    result.save(tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == FILE_NAMES | {"notes.txt"}


def test_save_is_atomic_on_full_disk(result, tmp_path, monkeypatch):
    result.save(tmp_path / "old")
    expected_contents = {path: path.read_bytes() for path in (tmp_path / "old").iterdir()}
    original_write_bytes = Path.write_bytes

    def fail_on_folds_file(path, content):
        if path.name == "folds.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        return original_write_bytes(path, b"changed")

    monkeypatch.setattr(Path, "write_bytes", fail_on_folds_file)
    for name in ("old", "new"):
        with pytest.raises(dp.InputError, match="No space left"):
            result.save(tmp_path / name, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.name != "old"} == expected_contents


def test_save_never_replaces_label_file(tmp_path):
    X, y = make_blobs()
    ids = [f"s{row}x" for row in range(len(y))]
    pd.DataFrame(X, index=pd.Index(ids, name="id"), columns=list("abcdef")).to_csv(tmp_path / "t.csv")
    labels_path = tmp_path / "folds.csv"
    pd.DataFrame({"id": ids, "class": np.array(["p", "q"])[y]}).to_csv(labels_path, index=False)
    original_bytes = labels_path.read_bytes()
    result = dp.study(dp.read(tmp_path / "t.csv", labels=labels_path), method="lda", repeats=1, permutations=19)
    with pytest.raises(dp.InputError, match="would replace"):
        result.save(tmp_path, overwrite=True)
    assert labels_path.read_bytes() == original_bytes


@pytest.mark.parametrize("name", sorted(FILE_NAMES | OPTIONAL_FILE_NAMES))
def test_command_refuses_to_replace_user_file_before_study_starts(table_path, tmp_path, monkeypatch, name):
    (tmp_path / name).write_text('{"balanced_accuracy": 0.9, "written_by": "me"}')
    (tmp_path / "test_predictions.csv").write_text("id,class,predicted,distance,status,reason\n")
    expected_contents = read_directory(tmp_path)
    monkeypatch.setattr(study_command, "study", lambda *arguments, **options: pytest.fail("The study was started."))
    with pytest.raises(dp.InputError, match="not part of an earlier study"):
        run_command_in_process(table_path, tmp_path, overwrite=True, test_path=table_path)
    assert read_directory(tmp_path) == expected_contents


@pytest.mark.parametrize("keeps_report", [True, False])
def test_overwrite_keeps_user_files_with_optional_names(result, tmp_path, keeps_report):
    result.save(tmp_path)
    if not keeps_report:
        (tmp_path / "report.html").unlink()
    user_text = "id,predicted,distance,status,reason\n1,p,2.5,accepted,\n"
    for name in OPTIONAL_FILE_NAMES:
        (tmp_path / name).write_text(user_text)
    result.save(tmp_path, overwrite=True)
    assert [(tmp_path / name).read_text() for name in OPTIONAL_FILE_NAMES] == [user_text] * 2


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_overwrite_replaces_whole_earlier_study(result, earlier_directory, newline):
    for path in earlier_directory.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", newline))
    (earlier_directory / "notes.txt").write_text("mine")
    result.save(earlier_directory, overwrite=True)
    assert set(read_directory(earlier_directory)) == FILE_NAMES | {"notes.txt"}
    assert dp.load_model(earlier_directory).classes.tolist() == ["+", MARKUP]


@pytest.mark.parametrize("name", ["predictions.csv", "test_predictions.csv", "model.json"])
def test_overwrite_refuses_file_with_added_column(result, earlier_directory, name):
    path = earlier_directory / name
    path.write_text(path.read_text().replace("\n", ",checked\n"))
    expected_contents = read_directory(earlier_directory)
    with pytest.raises(dp.InputError, match=f"{name}, which has changed"):
        result.save(earlier_directory, overwrite=True)
    assert read_directory(earlier_directory) == expected_contents


@pytest.mark.parametrize("name", sorted(FILE_NAMES | OPTIONAL_FILE_NAMES))
def test_overwrite_refuses_file_with_one_changed_character(table_path, full_directory, tmp_path, name):
    directory = shutil.copytree(full_directory, tmp_path / "earlier")
    (directory / name).write_bytes((directory / name).read_bytes().replace(b"i", b"I", 1))
    with pytest.raises(dp.InputError, match=f"{name}, which has changed"):
        run_command_in_process(table_path, directory, overwrite=True)


@pytest.mark.parametrize("output_name", ["out", None])
def test_concurrent_commands_never_share_directory(full_result, table_path, tmp_path, monkeypatch, output_name):
    monkeypatch.chdir(tmp_path)
    output_directory = output_name and Path(output_name)
    second_runs = []

    def start_second_command(*arguments, **options):
        monkeypatch.setattr(study_command, "study", lambda *arguments, **options: full_result)
        with ThreadPoolExecutor(1) as executor:
            second_runs.append(executor.submit(run_command_in_process, table_path, output_directory))
        return full_result

    monkeypatch.setattr(study_command, "study", start_second_command)
    run_command_in_process(table_path, output_directory)
    if output_name:
        with pytest.raises(dp.InputError, match="Another study is writing to out"):
            second_runs[0].result()
    expected_directories = [output_name] if output_name else ["t-study", "t-study-2"]
    assert {path.name: set(read_directory(path)) for path in tmp_path.iterdir()} == dict.fromkeys(
        expected_directories, FILE_NAMES | OPTIONAL_FILE_NAMES
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [GaussianNB(), LogisticRegression(), make_pipeline(RobustScaler(), dp.FisherLDA())], ids=repr
)
def test_save_explains_missing_model_of_another_library(method, table_path, full_directory, tmp_path):
    directory = shutil.copytree(full_directory, tmp_path / "earlier")
    result = dp.study(table_path, test=table_path, n_jobs=1, **OPTIONS | {"method": method})
    with pytest.warns(UserWarning, match=r"No model\.json was saved.*another library"):
        result.save(directory, overwrite=True)
    assert set(read_directory(directory)) == (FILE_NAMES | OPTIONAL_FILE_NAMES) - {"model.json"}
    document = json.loads((directory / "results.json").read_text())
    assert document["balanced_accuracy"] == result.balanced_accuracy
    assert "another library" in document["warnings"][-1]
    assert "No model.json was saved" in (directory / "report.html").read_text("utf-8")
