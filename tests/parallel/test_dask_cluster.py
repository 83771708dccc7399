"""Connecting to and computing on a Dask cluster with two worker processes on the loopback interface."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import decisionplane as dp
from decisionplane.exceptions import InputError
from decisionplane.parallel import dask_client
from decisionplane.parallel.dask_client import connect_to_scheduler
from tests.helpers.chunked_tables import make_tall_table, to_dask_array
from tests.helpers.commands import run_command

pytestmark = pytest.mark.usefixtures("small_working_sets")

CHUNK_ROWS = 2000
CHUNK_COUNT = 10


def make_logged_array(X, log_path, exit_on_read=None):
    """Return `X` as a Dask array that appends the process ID to `log_path` whenever a chunk is read.

    The worker that performs read number `exit_on_read` exits, once.
    """

    def read_chunk(chunk):
        with log_path.open("a") as stream:
            stream.write(f"{os.getpid()}\n")
        if exit_on_read and len(log_path.read_text().split()) >= exit_on_read:
            try:
                log_path.with_suffix(".killed").touch(exist_ok=False)
            except FileExistsError:
                return chunk
            os._exit(1)
        return chunk

    return to_dask_array(X, CHUNK_ROWS).map_blocks(read_chunk, meta=X[:0])


def fit_svm_coefficients(X, y):
    return dp.LinearSVM().fit(X, y).coef_.tolist()


def compute_certificate(X, y):
    return dp.check_separability(X, y).to_json()


def test_fit_reads_each_chunk_once_per_pass_on_the_workers(client, tmp_path):
    X, y = make_tall_table("overlapping")
    log_path = tmp_path / "log"
    with connect_to_scheduler(client.scheduler.address):
        model = dp.LinearProgramClassifier().fit(make_logged_array(X, log_path), y)
        assert (model.predict(to_dask_array(X)).compute() == model.predict(X)).all()
    reader_pids = log_path.read_text().split()
    assert len(reader_pids) == CHUNK_COUNT * model.n_passes_ < 300
    assert str(os.getpid()) not in reader_pids
    assert model.objective_ == pytest.approx(dp.LinearProgramClassifier().fit(X, y).objective_, rel=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("compute_result", [fit_svm_coefficients, compute_certificate])
def test_cluster_result_is_unchanged_by_a_killed_worker(client, tmp_path, compute_result):
    X, y = make_tall_table("separable")
    with connect_to_scheduler(client.scheduler.address):
        expected = compute_result(to_dask_array(X, CHUNK_ROWS), y)
        actual = compute_result(make_logged_array(X, tmp_path / "log", exit_on_read=25), y)
    assert (tmp_path / "log.killed").exists()
    assert actual == expected


@pytest.mark.slow
def test_separable_command_proves_a_directory_on_the_cluster(client, tmp_path):
    def count_tasks():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    X = np.random.default_rng(0).normal(size=(240_000, 2))
    frame = pl.DataFrame(X, ["a", "b"]).with_columns(kind=pl.Series(X @ [1, 2] > 0.1))
    (tmp_path / "table").mkdir()
    for index, partition in enumerate(frame.iter_slices(80_000)):
        partition.write_parquet(tmp_path / "table" / f"{index}.parquet")
    options = "--label", "kind", "--json", "--certificate", "proof.json", "--scheduler", client.scheduler.address
    initial_task_count = count_tasks()
    process = run_command("separable", "table", *options, cwd=tmp_path)
    assert (process.returncode, process.stderr) == (0, "")
    assert count_tasks() > initial_task_count
    output = json.loads(process.stdout)
    assert output["verdict"] == "separable"
    assert output["samples"] == 240_000
    assert "each of the 240,000 samples" in run_command("verify", "proof.json", "table", cwd=tmp_path).stdout


@pytest.mark.parametrize("is_listening", [False, True])
def test_connect_to_scheduler_times_out_on_a_port_without_a_scheduler(is_listening, monkeypatch):
    monkeypatch.setattr(dask_client, "_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        if is_listening:
            server_socket.listen()
        _, port = server_socket.getsockname()
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            connect_to_scheduler(f"tcp://127.0.0.1:{port}").__enter__()


def test_connect_to_scheduler_rejects_a_malformed_address():
    with pytest.raises(InputError, match="scheduler must be an address"):
        connect_to_scheduler("no address").__enter__()


@pytest.mark.slow
def test_separable_command_needs_dask_only_for_a_scheduler(client, tmp_path):
    X, y = make_tall_table("overlapping")
    pl.DataFrame(X[:300], list("abcdef")).with_columns(label=y[:300]).write_parquet(tmp_path / "only.parquet")
    program = "import sys; sys.modules.update(dask=None, distributed=None); import decisionplane.__main__"
    command = [sys.executable, "-c", program, "separable", tmp_path]
    assert "Not separable" in subprocess.check_output(command, text=True)
    process = subprocess.run([*command, "--scheduler", client.scheduler.address], capture_output=True, text=True)
    assert 'pip install ".[dask]"' in process.stderr
