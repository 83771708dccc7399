"""The thread pool after an error in a task, and in a forked process."""

import multiprocessing

import pytest
from threadpoolctl import threadpool_info

from decisionplane.parallel.threads import acquire_thread_pool

pytestmark = pytest.mark.usefixtures("two_blas_threads")


def get_library_thread_counts():
    return [library["num_threads"] for library in threadpool_info()]


def check_parallel_map():
    with acquire_thread_pool(1e9) as thread_pool:
        assert thread_pool.map(lambda item: item**2, range(9)) == [item**2 for item in range(9)]


def test_thread_pool_propagates_error_and_restores_blas_threads():
    expected_counts = get_library_thread_counts()
    with pytest.raises(ZeroDivisionError), acquire_thread_pool(1e9) as thread_pool:
        thread_pool.map(lambda item: 1 / item, range(50, -50, -1))
    assert get_library_thread_counts() == expected_counts


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_thread_pool_starts_new_threads_in_forked_process():
    check_parallel_map()
    child = multiprocessing.get_context("fork").Process(target=check_parallel_map, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
