"""Which existing files `predict --out`, `separable --certificate` and the `save` methods replace."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from decisionplane.cli.predict import run_predict_command
from decisionplane.cli.separable import run_separable_command
from decisionplane.utils.file_locks import acquire_file_lock
from tests.helpers.directories import read_directory
from tests.helpers.synthetic_data import make_blobs


@pytest.fixture(params=["predict", "separable"])
def write_output(request, tmp_path):
    """Return a function that runs a command on table 0 or 1, with its output in the file "out.csv"."""
    X, y = make_blobs()
    table = pd.DataFrame(X, columns=list("abcdef"))
    dp.to_model(dp.FisherLDA().fit(table, y)).save(tmp_path / "model.json")
    for index in (0, 1):
        (table + index).assign(label=np.array(["p", "q"])[y]).to_csv(tmp_path / f"{index}.csv", index=False)

    def run_command(table_index, overwrite=False):
        table_path = tmp_path / f"{table_index}.csv"
        output_path = tmp_path / "out.csv"
        if request.param == "predict":
            run_predict_command(tmp_path, table_path, output_path=output_path, overwrite=overwrite, read_options={})
        else:
            data = dp.read(table_path)
            run_separable_command(data, as_json=True, certificate_path=output_path, overwrite=overwrite, effort=1)
        return output_path.read_bytes()

    return run_command


@pytest.mark.parametrize("change", ["other samples", "added column"])
def test_command_replaces_different_output_only_with_overwrite(write_output, tmp_path, change):
    content = write_output(0)
    if change == "added column":
        content = content.replace(b"\n", b",checked\n")
        (tmp_path / "out.csv").write_bytes(content)
    table_index = int(change == "other samples")
    expected_contents = read_directory(tmp_path)
    with pytest.raises(dp.InputError, match=r"has other content.*overwrite"):
        write_output(table_index)
    assert read_directory(tmp_path) == expected_contents
    assert write_output(table_index, overwrite=True) != content


def test_command_replaces_empty_file_and_identical_output(write_output, tmp_path):
    (tmp_path / "out.csv").touch()
    assert write_output(0) == write_output(0) != b""


def test_command_keeps_file_that_starts_with_blank_lines(write_output, tmp_path):
    (tmp_path / "out.csv").write_text("\n" * 200 + "mine")
    with pytest.raises(dp.InputError, match="does not hold"):
        write_output(0)


def test_command_refuses_file_that_another_run_is_writing(write_output, tmp_path):
    with acquire_file_lock(tmp_path / ".out.csv.lock"), ThreadPoolExecutor(1) as executor:
        with pytest.raises(dp.InputError, match="Another run is writing"):
            executor.submit(write_output, 0).result()
        assert not (tmp_path / "out.csv").exists()


def fit_model(X, y):
    return dp.to_model(dp.FisherLDA().fit(X, y))


@pytest.mark.parametrize("make_result", [dp.check_separability, fit_model])
def test_save_replaces_other_kind_of_file_only_with_overwrite(make_result, tmp_path):
    X, y = make_blobs()
    path = tmp_path / "results.json"
    path.write_text('{"mine": 1}')
    with pytest.raises(dp.InputError, match="does not hold"):
        make_result(X, y).save(path)
    assert path.read_text() == '{"mine": 1}'
    make_result(X, y).save(path, overwrite=True)
    second_result = make_result(X + 1, y)
    second_result.save(path)
    assert path.read_text() == second_result.to_json()
