"""Measure how often a study is supported on simulated designs with a known truth, and what the audit costs.

Usage: python benchmarks/audit.py SHARED_DIRECTORY [given] [varied] [own] [harmless] [noise] [tables] [time]

SHARED_DIRECTORY holds designs.py, and the public tables in data/. Every table is saved as CSV and read back. The
sections "given", "noise", "tables" and "time" use the default settings, and the others one repeat and 199 permutations.
"""

import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from string import ascii_lowercase
from unittest import mock

import numpy as np
from common import find_tables, print_header, print_row
from joblib import Parallel, delayed

import decisionplane as dp

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.helpers import study_designs

SEED_COUNT = 40
LARGE_SEED_COUNT = 200
REDUCED_SETTINGS = {"repeats": 1, "permutations": 199}
# The effect at which about nine tenths of the studies of independent peaks are supported.
MARGINAL_EFFECT = 0.5
REGRESSION_TABLE = "tecator_nir"
TIMED_TABLES = ("cachexia_nmr", "coffee_mir", "glass", "sacurine", "sonar", "arcene_ms", "pima", "bace_smiles")
TIMED_DESIGNS = ("drift", "hidden_triplicates", "effect_unbalanced_sex", "effect_pairs")
# Everything that a study does for its audit, by the module that calls it.
AUDIT_CALLS = {
    "decisionplane.studies.inputs": ("find_sample_structure", "examine_factors", "find_analogue_series"),
    "decisionplane.studies.run": ("audit_design", "compute_matching_weights"),
}


def read_frame(frame):
    """Return the dataset that reading `frame` from a CSV file gives."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        frame.to_csv(path, index=False)
        return dp.read(path)


def count_verdicts(simulate, seed_count=SEED_COUNT, first_seed=0, **settings):
    """Return how often each verdict is given to the frames that `simulate` draws."""

    def run_trial(frame):
        return dp.study(read_frame(frame), n_jobs=1, progress=False, **settings).verdict

    frames = (simulate(np.random.default_rng(seed)) for seed in range(first_seed, first_seed + seed_count))
    return Counter(Parallel(n_jobs=-1)(delayed(run_trial)(frame) for frame in frames))


def print_verdicts(title, simulate_by_name, **options):
    print_header(title, "supported", "confounded", "chance", "too few samples")
    for name, simulate in simulate_by_name.items():
        counts = count_verdicts(simulate, **options)
        print_row(name, *(counts[verdict] for verdict in ("supported", "confounded", "chance", "too_few_samples")))


def list_designs(designs):
    return designs.NULL_DESIGNS | designs.EFFECT_DESIGNS


def rename_metadata(simulate, rng):
    """Return the frame of `simulate` with a random word as the name of each column between the class and the peaks."""
    frame = simulate(rng)
    metadata_names = [name for name in frame.columns[2:] if not (name[0] == "M" and name[1].isdigit())]
    return frame.rename(columns={name: "".join(rng.choice(list(ascii_lowercase), 7)) for name in metadata_names})


def draw_parameters(name, simulate, rng):
    """Return random values for the parameters of the design `name`, which keep it a null or an effect design."""
    has_effect = name.startswith("effect_")
    match getattr(simulate, "func", simulate).__name__:
        case "simulate_batches":
            majority = rng.integers(20, 35) if has_effect else rng.integers(27, 40)
            return {"majority": majority, "effect": has_effect * rng.uniform(0.9, 1.5)}
        case "simulate_subjects":
            subject_range, scan_range = ((10, 17), (10, 21)) if name == "many_scans" else ((20, 41), (2, 7))
            return {
                "subject_count": rng.integers(*subject_range),
                "scan_count": rng.integers(*scan_range),
                "noise": rng.uniform(0.5, 1.8),
                "effect": has_effect * rng.uniform(1.5, 2),
            }
        case "simulate_drift":
            return {"effect": has_effect * rng.uniform(0.9, 1.5)}
        case "simulate_pairs":
            return {"effect": rng.uniform(0.45, 0.8)}
        case "simulate_markers":
            return {"row_count": rng.integers(60, 101), "feature_count": rng.integers(1000, 3001)}
    return {}


def vary_parameters(name, simulate, rng):
    return rename_metadata(partial(simulate, **draw_parameters(name, simulate, rng)), rng)


def run_given_designs(designs, _):
    print_verdicts("design", list_designs(designs))


def run_varied_designs(designs, _):
    varied = {name: partial(vary_parameters, name, simulate) for name, simulate in list_designs(designs).items()}
    print_verdicts("design, renamed and varied", varied, first_seed=200, **REDUCED_SETTINGS)


def run_own_designs(*_):
    print_verdicts("no effect", study_designs.NULL_DESIGNS, **REDUCED_SETTINGS)
    print_verdicts("real effect", study_designs.EFFECT_DESIGNS, **REDUCED_SETTINGS)


def run_harmless_columns(designs, _):
    def add_columns(simulate, rng):
        return study_designs.add_harmless_columns(simulate(rng), rng)

    marginal = partial(study_designs.simulate_independent_peaks, effect=MARGINAL_EFFECT)
    pair = {"without": marginal, "with ten harmless columns": partial(add_columns, marginal)}
    print_verdicts("marginal effect", pair, seed_count=LARGE_SEED_COUNT, **REDUCED_SETTINGS)
    effects = {name: partial(add_columns, simulate) for name, simulate in designs.EFFECT_DESIGNS.items()}
    print_verdicts("design, with ten harmless columns", effects, **REDUCED_SETTINGS)


def run_noise(*_):
    simulate = partial(study_designs.simulate_independent_peaks, row_count=40, feature_count=50)
    print_verdicts("noise", {"40 x 50": simulate}, seed_count=LARGE_SEED_COUNT)


def run_tables(_, table_paths):
    def run_trial(name, path):
        result = dp.study(path, n_jobs=1, progress=False)
        findings = [f"{finding.role} {finding.action} (p = {finding.p_value})" for finding in result.audit]
        scores = result.verdict, result.balanced_accuracy, len(result.warnings)
        return name, result.independent_samples, result.features, *scores, "; ".join(findings)

    print_header("table", "independent samples", "features", "verdict", "accuracy", "warnings", "audit")
    tasks = (delayed(run_trial)(name, path) for name, path in table_paths.items() if name != REGRESSION_TABLE)
    for row in Parallel(n_jobs=-1, return_as="generator")(tasks):
        print_row(*row)


def time_study(data):
    """Return the seconds that a default study of `data` takes, and those that it spends in the audit."""
    durations = []

    def call_timed(function, *arguments, **keywords):
        start = time.perf_counter()
        result = function(*arguments, **keywords)
        durations.append(time.perf_counter() - start)
        return result

    with ExitStack() as stack:
        for module_name, function_names in AUDIT_CALLS.items():
            module = import_module(module_name)
            for name in function_names:
                stack.enter_context(mock.patch.object(module, name, partial(call_timed, getattr(module, name))))
        start = time.perf_counter()
        dp.study(data, progress=False)
        return time.perf_counter() - start, sum(durations)


def run_timings(designs, table_paths):
    datasets = {name: dp.read(table_paths[name]) for name in TIMED_TABLES}
    for name in TIMED_DESIGNS:
        frame = list_designs(designs)[name](np.random.default_rng(0))
        datasets[name] = read_frame(frame)
    datasets["effect_pairs, ten harmless columns"] = read_frame(
        study_designs.add_harmless_columns(frame, np.random.default_rng(0))
    )
    time_study(datasets[TIMED_DESIGNS[0]])
    print_header("table", "study, s", "of which the audit, s", "added time, %")
    for name, data in datasets.items():
        study_seconds, audit_seconds = min(time_study(data) for _ in range(1 if len(data.X) > 500 else 2))
        print_row(name, study_seconds, audit_seconds, 100 * audit_seconds / (study_seconds - audit_seconds))


SECTIONS = {
    "given": run_given_designs,
    "varied": run_varied_designs,
    "own": run_own_designs,
    "harmless": run_harmless_columns,
    "noise": run_noise,
    "tables": run_tables,
    "time": run_timings,
}

if __name__ == "__main__":
    shared_directory = Path(sys.argv[1])
    sys.path.insert(0, str(shared_directory))
    for section in sys.argv[2:] or SECTIONS:
        SECTIONS[section](import_module("designs"), find_tables(shared_directory / "data"))
