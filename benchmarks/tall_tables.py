"""Measure time and peak memory on tall tables of 100 columns, each job in its own process (Linux).

Usage: python benchmarks/tall_tables.py
"""

import resource
import subprocess
import sys

from common import make_linear_classes, print_header, print_row, time_call

import decisionplane as dp

# Name: (function of X and y, label noise).
JOBS = {
    "check_separability, separable": (dp.check_separability, 0),
    "check_separability, overlapping": (dp.check_separability, 0.7),
    "LinearProgramClassifier": (dp.LinearProgramClassifier().fit, 0.7),
    "LinearSVM": (lambda X, y: dp.LinearSVM().fit(X, y).dual_gap_, 0.7),
    "LogisticPlane": (dp.LogisticPlane().fit, 0.7),
}
ROW_COUNTS = (200_000, 600_000, 2_000_000)


def measure_job(job_name, row_count):
    """Return the minimum time in seconds of 3 runs, and the process's peak memory over the size of X."""
    function, noise = JOBS[job_name]
    X, y = make_linear_classes(row_count, 100, noise)
    # Discard each result before the next run, so that it does not add to the peak memory.
    seconds = min(time_call(lambda: function(X, y), run_count=1)[0] for _ in range(3))
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, peak_bytes / X.nbytes


def measure_job_in_subprocess(job_name, row_count):
    output = subprocess.check_output([sys.executable, __file__, job_name, str(row_count)], text=True)
    return tuple(map(float, output.split()))


def benchmark_jobs():
    print_header("job", *(f"{row_count:,} rows (s)" for row_count in ROW_COUNTS), "time at 10x", "peak memory / data")
    for job_name in JOBS:
        runs = [measure_job_in_subprocess(job_name, row_count) for row_count in ROW_COUNTS]
        timings, memory_ratios = zip(*runs, strict=True)
        print_row(job_name, *timings, f"{timings[-1] / timings[0]:.1f}x", memory_ratios[-1])


def main():
    match sys.argv[1:]:
        case []:
            benchmark_jobs()
        case [job_name, row_count]:
            print(*measure_job(job_name, int(row_count)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
