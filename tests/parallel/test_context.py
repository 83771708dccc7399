"""Result order, progress reporting and cancellation, on each executor and in a complete study."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from threading import Event

import pytest
from threadpoolctl import threadpool_info

import decisionplane as dp
from decisionplane.api.study import execute_study
from decisionplane.parallel.context import RunCancelledError, RunContext
from decisionplane.parallel.dask_executor import DaskExecutor
from decisionplane.parallel.workers import LocalExecutor
from decisionplane.studies.options import StudyOptions
from tests.helpers.synthetic_data import make_blobs

TIMEOUT_SECONDS = 120
STUDY_OPTIONS = {"method": "centroid", "repeats": 1, "permutations": 19, "n_jobs": 2}


@pytest.fixture(params=["serial", "threads", "processes", "dask"])
def executor_and_backend(request):
    if request.param == "dask":
        return DaskExecutor(request.getfixturevalue("client")), "threads"
    return LocalExecutor(2), request.param


def test_map_batches_keeps_order_and_reports_each_task(executor_and_backend):
    executor, backend = executor_and_backend
    reports = []
    context = RunContext(executor, lambda *report: reports.append(report))
    batches = [[(2, 3), (3, 2)], [(5, 1)]]
    with context.map_batches(pow, batches, total=3, backend=backend, stage="Powers") as results:
        assert list(results) == [8, 9, 5]
    assert reports == [("Powers", completed, 3) for completed in range(4)]


@pytest.mark.filterwarnings("ignore::UserWarning:joblib")
def test_cancellation_discards_pending_tasks(executor_and_backend, tmp_path):
    def create_file(index):
        time.sleep(0.02)
        (tmp_path / str(index)).touch()

    def cancel_after_first_task(stage, completed, total):
        if completed == 1:
            context.cancel_event.set()

    executor, backend = executor_and_backend
    context = RunContext(executor, cancel_after_first_task)
    with pytest.raises(RunCancelledError):
        context.map(create_file, list(zip(range(400))), backend=backend, stage="Files")
    # Wait until no task is running.
    previous_count = -1
    while (file_count := len(list(tmp_path.iterdir()))) != previous_count:
        previous_count = file_count
        time.sleep(0.3)
    assert 1 <= file_count < 400


def test_study_reports_each_stage_and_gives_the_same_result():
    X, y = make_blobs()
    reports = []
    result = execute_study(
        dp.Dataset(X, y), StudyOptions(**STUDY_OPTIONS), on_progress=lambda *report: reports.append(report)
    )
    stages = [(stage, list(group)) for stage, group in groupby(reports, key=lambda report: report[0])]
    assert [stage for stage, _ in stages[:3]] == ["Validation", "Predictions", "Permutations"]
    for stage, stage_reports in stages:
        total = stage_reports[0][2]
        assert stage_reports == [(stage, completed, total) for completed in range(total + 1)]
    assert result.model.to_json() == dp.study(dp.Dataset(X, y), **STUDY_OPTIONS).model.to_json()


def test_study_is_cancelled_from_another_thread():
    started = Event()
    cancel_event = Event()
    reports = []

    def wait_for_cancellation(stage, completed, total):
        reports.append((stage, completed))
        if completed == 1:
            started.set()
            cancel_event.wait(TIMEOUT_SECONDS)

    data = dp.Dataset(*make_blobs())
    options = StudyOptions(**STUDY_OPTIONS)
    thread_counts = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(execute_study, data, options, on_progress=wait_for_cancellation, cancel_event=cancel_event)
        assert started.wait(TIMEOUT_SECONDS)
        cancel_event.set()
        with pytest.raises(RunCancelledError):
            future.result(TIMEOUT_SECONDS)
    assert reports == [("Validation", 0), ("Validation", 1)]
    assert thread_counts.items() <= {(library["filepath"], library["num_threads"]) for library in threadpool_info()}
