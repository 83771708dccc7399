"""Thread limits with a BLAS whose limit is per thread (MKL), per process (OpenBLAS) or absent (Accelerate)."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import permutations
from threading import Barrier, Thread, get_ident, local

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info

import decisionplane as dp
from decisionplane.parallel import thread_limits
from decisionplane.parallel.context import RunContext
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.parallel.workers import LocalExecutor

TIMEOUT_SECONDS = 120


class PerThreadBlas(local):
    """A mock of threadpoolctl's controller of MKL, in which every thread starts with a limit of two threads."""

    user_api = "blas"
    internal_api = "mkl"
    prefix = filepath = "libmkl_rt"
    num_threads = 2

    def set_num_threads(self, num_threads):
        self.num_threads = num_threads

    def info(self, **options):
        return {name: getattr(self, name) for name in ("user_api", "internal_api", "prefix", "filepath", "num_threads")}


def install_libraries(monkeypatch, libraries):
    controller = ThreadpoolController()
    controller.lib_controllers = libraries
    monkeypatch.setattr(thread_limits, "get_native_libraries", lambda: controller)
    monkeypatch.setattr("decisionplane.parallel.context.get_native_libraries", lambda: controller)
    monkeypatch.setattr("decisionplane.parallel.workers.get_native_libraries", lambda: controller)


@pytest.fixture
def per_thread_blas(monkeypatch):
    blas = PerThreadBlas()
    install_libraries(monkeypatch, [blas])
    return blas


@pytest.fixture
def uncontrolled_blas(monkeypatch):
    install_libraries(monkeypatch, [])
    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


def call_with_timeout(function):
    results = []
    thread = Thread(target=lambda: results.append(function()), daemon=True)
    thread.start()
    thread.join(TIMEOUT_SECONDS)
    assert results, "The call failed or deadlocked."
    return results[0]


def map_on_every_thread(function):
    """Return the result of `function(thread_pool)` in each thread of a new pool."""
    with acquire_thread_pool(1e9) as thread_pool:
        barrier = Barrier(thread_pool.thread_count, timeout=TIMEOUT_SECONDS)

        def call_after_barrier(_):
            barrier.wait()
            return function(thread_pool)

        return thread_pool.map(call_after_barrier, range(thread_pool.thread_count))


def get_pool_thread_count():
    with acquire_thread_pool(1e9) as thread_pool:
        return thread_pool.thread_count


def get_blas_thread_counts():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_workers_limit_per_thread_blas_and_nest_serially(per_thread_blas):
    results = map_on_every_thread(lambda _: (per_thread_blas.num_threads, get_pool_thread_count()))
    assert results == [(1, 1), (1, 1)]
    assert per_thread_blas.num_threads == get_pool_thread_count() == 2


def test_worker_can_map_on_its_own_pool(per_thread_blas):
    results = call_with_timeout(lambda: map_on_every_thread(lambda thread_pool: thread_pool.map(abs, [-1, -2, -3])))
    assert results == [[1, 2, 3], [1, 2, 3]]


@pytest.mark.parametrize(("max_workers", "backend"), [(1, "threads"), (2, "serial"), (2, "threads")])
def test_study_tasks_limit_per_thread_blas_and_nest_serially(per_thread_blas, max_workers, backend):
    context = RunContext(LocalExecutor(max_workers))
    results = context.map(lambda: (per_thread_blas.num_threads, get_pool_thread_count()), [()] * 4, backend=backend)
    assert results == [(1, 1)] * 4
    assert per_thread_blas.num_threads == 2


@pytest.mark.slow
def test_one_versus_rest_nppc_finishes_with_per_thread_blas(per_thread_blas):
    # Six classes are solved in parallel, and 2,200 rows per class make each subproblem request threads of its own.
    labels = np.arange(13_200) % 6
    X = np.random.default_rng(0).normal(size=(len(labels), 2)) + 8 * labels[:, None]
    classifier = call_with_timeout(lambda: dp.NPPC(kernel="rbf", multiclass="ovr").fit(X, labels))
    assert classifier.score(X, labels) > 0.99


def test_pool_uses_every_core_without_controllable_blas(uncontrolled_blas):
    thread_ids, nested_counts = zip(*map_on_every_thread(lambda _: (get_ident(), get_pool_thread_count())), strict=True)
    assert len(set(thread_ids)) == 3
    assert nested_counts == (1, 1, 1)
    assert RunContext(LocalExecutor(1)).map(get_pool_thread_count, [()], backend="serial") == [1]


@pytest.mark.parametrize("name", ["VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"])
@pytest.mark.parametrize(("value", "expected_count"), [("1", 1), ("2", 2), ("0", 3), ("", 3)])
def test_environment_limits_pool_without_controllable_blas(uncontrolled_blas, monkeypatch, name, value, expected_count):
    monkeypatch.setenv(name, value)
    assert get_pool_thread_count() == expected_count


@pytest.mark.parametrize("exit_order", list(permutations(range(3))))
def test_overlapping_runs_restore_blas_threads(exit_order):
    def start_run(stack):
        stack.enter_context(RunContext(LocalExecutor()).map_batches(abs, [], total=0, backend="serial"))

    original_counts = get_blas_thread_counts()
    blas = ThreadpoolController().select(user_api="blas")
    # A `threadpool_limits` context would reserve the control of OpenBLAS for this thread; a finished thread does not.
    call_with_timeout(lambda: blas.limit(limits=2))
    try:
        expected_counts = get_blas_thread_counts()
        runs = [(ThreadPoolExecutor(1), ExitStack()) for _ in range(3)]
        for executor, stack in runs:
            executor.submit(start_run, stack).result()
        for index in exit_order:
            executor, stack = runs[index]
            executor.submit(stack.close).result()
            executor.shutdown()
        assert get_blas_thread_counts() == expected_counts
    finally:
        call_with_timeout(lambda: blas.limit(limits=max(original_counts, default=1)))
