"""Shared fixtures, and the thread limit of each pytest-xdist worker."""

import os

import dask
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

from decisionplane.data.chunked import summary

LOOPBACK_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def pytest_configure():
    """In a pytest-xdist worker, limit BLAS and OpenMP to that worker's fraction of the cores."""
    worker_count = os.environ.get("PYTEST_XDIST_WORKER_COUNT")
    if worker_count is None:
        return
    thread_count = max(1, os.process_cpu_count() // int(worker_count))
    # The call limits the libraries that are loaded already. The variable limits later ones, and subprocesses.
    threadpool_limits(thread_count)
    os.environ["OMP_NUM_THREADS"] = str(thread_count)


@pytest.fixture(scope="module")
def two_blas_threads():
    """Give BLAS two threads. The product sizes its thread pool from BLAS, so its multi-threaded paths then run."""
    with threadpool_limits(2, user_api="blas"):
        yield


@pytest.fixture
def small_working_sets(monkeypatch):
    """Limit a working set to about 2,000 rows, so that a table of 20,000 rows is read in several passes."""
    monkeypatch.setattr(summary, "WORKING_SET_CELLS", 60_000)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def client():
    """Yield the client of a Dask cluster with two worker processes on the loopback interface."""
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as cluster_client,
    ):
        yield cluster_client
