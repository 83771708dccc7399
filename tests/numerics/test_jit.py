"""The Numba compilation options."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import decisionplane as dp
from tests.helpers.synthetic_data import make_spectra
X, y = make_spectra()
result = dp.study(X, y, repeats=2, permutations=49)
print(result.to_dict(), result.model.to_json(), dp.KernelSVMCV().fit(X, y).decision_function(X).tolist())
"""


def run_script(cache_directory):
    """Return the output of `SCRIPT` in a new process that uses `cache_directory` as its Numba cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    return subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[2], env=environment)


@pytest.mark.slow
def test_compile_with_numba_gives_identical_results_from_the_cache(tmp_path):
    compiled_output = run_script(tmp_path)
    cached_output = run_script(tmp_path)
    assert list(tmp_path.rglob("*.nbi"))
    assert compiled_output == cached_output
