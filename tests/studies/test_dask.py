"""A study on a Dask cluster of two worker processes."""

import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

import decisionplane as dp
from decisionplane.parallel.dask_executor import DaskExecutor
from tests.helpers.commands import run_command
from tests.helpers.synthetic_data import make_blobs, make_spectra

pytestmark = pytest.mark.usefixtures("small_working_sets")


@pytest.mark.slow
def test_dask_study_equals_local_study_and_sends_table_once(client, monkeypatch):
    X, y = make_spectra()
    options = {"repeats": 2, "permutations": 49, "batches": (y + (np.arange(40) < 6)) % 2}
    local_result = dp.study(X, y, **options)
    sent_tables = []
    original_submit = DaskExecutor._submit_call

    def record_and_submit(self, call, *futures):
        for argument in call.arguments:
            if isinstance(argument, np.ndarray) and argument.shape == X.shape:
                sent_tables.append(argument)
        return original_submit(self, call, *futures)

    monkeypatch.setattr(DaskExecutor, "_submit_call", record_and_submit)
    with client.as_current():
        dask_result = dp.study(X, y, **options)
    assert dask_result.to_dict() == local_result.to_dict()
    assert dask_result.model.to_json() == local_result.model.to_json()
    assert len(sent_tables) == 1


def test_dask_study_is_unchanged_by_worker_crash(client, tmp_path):
    client_pid = os.getpid()
    fit_log = tmp_path / "fits"
    crash_marker = tmp_path / "crashed"

    class CrashingClassifier(RidgeClassifier):
        """Terminates one worker process, once, after 50 fits."""

        def fit(self, X, y):
            with fit_log.open("a") as log:
                log.write(f"{os.getpid()}\n")
            if os.getpid() != client_pid and len(fit_log.read_text().split()) > 50:
                with suppress(FileExistsError):
                    crash_marker.touch(exist_ok=False)
                    os._exit(1)
            return super().fit(X, y)

    options = {"method": CrashingClassifier(), "repeats": 1, "permutations": 29}
    with client.as_current():
        dask_result = dp.study(*make_blobs(), **options)
    assert crash_marker.exists()
    assert len(set(fit_log.read_text().split())) >= 3
    assert dask_result.to_dict() == dp.study(*make_blobs(), **options, n_jobs=1).to_dict()


@pytest.mark.slow
def test_study_command_accepts_scheduler_address(client, tmp_path):
    X, y = make_blobs()
    pd.DataFrame(X).add_prefix("v").assign(label=y).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["study", "t.csv", "--method", "lda", "--permutations", "19"]
    assert run_command(*arguments, "--out", "local", cwd=tmp_path).returncode == 0
    assert (
        run_command(*arguments, "--out", "dask", "--scheduler", client.scheduler.address, cwd=tmp_path).returncode == 0
    )
    assert (tmp_path / "local" / "results.json").read_text() == (tmp_path / "dask" / "results.json").read_text()
