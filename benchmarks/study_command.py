"""Time the `study` command against a scikit-learn baseline script, and the start-up of other commands (Linux).

Usage: python benchmarks/study_command.py DIR

DIR contains baseline.py, and the tables in data/.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from common import EXECUTABLE, find_tables, measure_process, print_header, print_row

import decisionplane as dp

BASELINE_TIMEOUT = 120.0


def time_baseline(script_path, table_path):
    """Return the time in seconds that the script reports, which excludes its imports, or `BASELINE_TIMEOUT`."""
    command = [sys.executable, script_path, table_path]
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=BASELINE_TIMEOUT)
    except subprocess.TimeoutExpired:
        return BASELINE_TIMEOUT
    return float(re.search(r"([\d.]+) s$", process.stdout.strip())[1])


def benchmark_studies(input_directory, output_directory):
    print_header("table", "study (s)", "script (s)", "ratio", "peak memory (MB)")
    for name, path in find_tables(input_directory / "data").items():
        if name.startswith("tecator"):
            continue
        seconds, peak_megabytes = measure_process(EXECUTABLE, "study", path, "--out", output_directory / path.name)
        baseline_seconds = time_baseline(input_directory / "baseline.py", path)
        print_row(name, seconds, baseline_seconds, f"{seconds / baseline_seconds:.2f}", round(peak_megabytes))


def benchmark_start_up(output_directory):
    study_directory = output_directory / "wine"
    # This run also fills Numba's cache.
    measure_process(EXECUTABLE, "study", "--example", "wine", "--out", study_directory)
    feature_names = dp.load_model(study_directory).feature_names
    header = ",".join(feature_names)
    row = ",".join(["1"] * len(feature_names))
    table_path = output_directory / "one.csv"
    table_path.write_text(f"{header}\n{row}\n")
    commands = {
        "`--help`": [EXECUTABLE, "--help"],
        "`predict`, one row": [EXECUTABLE, "predict", study_directory, table_path],
        '`python -c "import sklearn.svm"`': [sys.executable, "-c", "import sklearn.svm"],
    }
    print_header("command", "best of 5 (s)")
    for name, command in commands.items():
        print_row(name, min(measure_process(*command)[0] for _ in range(5)))


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as output_directory:
        benchmark_start_up(Path(output_directory))
        benchmark_studies(Path(sys.argv[1]).resolve(), Path(output_directory))


if __name__ == "__main__":
    main()
