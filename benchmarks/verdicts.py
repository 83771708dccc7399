"""Check separability verdicts and certificates on ill-conditioned tables whose true verdict is known.

Usage: python benchmarks/verdicts.py [CASE_COUNT]
"""

import sys
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

from common import print_header, print_row, time_call

import decisionplane as dp

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.helpers.separability_cases import TRUTHS, make_case

OUTCOMES = ("right", "undecided", "wrong")


def run_case(seed, certificate_path):
    """Return the case's element of `OUTCOMES`, and the time of `check_separability` in seconds."""
    X, y, expected_verdict, expected_separation = make_case(seed)
    seconds, result = time_call(partial(dp.check_separability, X, y), run_count=1)
    checks_separation = expected_separation is not None
    if result.verdict == "undecided" or (checks_separation and not result.separation):
        return "undecided", seconds
    if result.verdict != expected_verdict or (checks_separation and result.separation != expected_separation):
        return "wrong", seconds
    result.save(certificate_path)
    return "right" if dp.verify_certificate(certificate_path, X, y) else "wrong", seconds


def main():
    warnings.simplefilter("error")
    case_count = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    outcome_counts = Counter()
    max_seconds = dict.fromkeys(TRUTHS, 0.0)
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(case_count):
            category = TRUTHS[seed % len(TRUTHS)]
            outcome, seconds = run_case(seed, Path(directory, "certificate.json"))
            outcome_counts[category, outcome] += 1
            max_seconds[category] = max(max_seconds[category], seconds)
            if outcome != "right":
                print("seed", seed, outcome, flush=True)
    print_header("built as", *OUTCOMES, "slowest (s)")
    for category, seconds in max_seconds.items():
        print_row(category, *(outcome_counts[category, outcome] for outcome in OUTCOMES), seconds)


if __name__ == "__main__":
    main()
