"""`separable` and `verify`, run as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.helpers.commands import run_command
from tests.helpers.public_tables import SETOSA, VERSICOLOR


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("separable")
    for name, (X, y) in {"apart": SETOSA, "mixed": VERSICOLOR}.items():
        table = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(y > 0, "yes", "no"), leak=y)
        table.insert(0, "id", [f"s{row}" for row in range(100)])
        table.to_csv(data_directory / f"{name}.csv", index=False)
        table.iloc[::-1, ::-1].to_csv(data_directory / f"{name}-resaved.csv", index=False, sep=";", decimal=",")
    return data_directory


@pytest.mark.parametrize(
    ("name", "other", "verdict"), [("apart", "mixed", "separable"), ("mixed", "apart", "not_separable")]
)
def test_verify_accepts_resaved_data_and_rejects_other_data(data_directory, name, other, verdict):
    options = "--label", "kind", "--ignore", "leak", "--json", "--certificate", f"{name}.json"
    completed = run_command("separable", f"{name}.csv", *options, cwd=data_directory)
    document = json.loads(completed.stdout)
    assert (completed.returncode, document["verdict"], document["feature_names"]) == (0, verdict, list("abcd"))
    if verdict == "separable":
        assert (np.sign(SETOSA[0] @ document["coef"] + document["intercept"]) == SETOSA[1]).all()
    else:
        assert document["witness"]["ids"][0].startswith("s")
    held = run_command("verify", f"{name}.json", f"{name}-resaved.csv", cwd=data_directory)
    failed = run_command("verify", f"{name}.json", f"{other}.csv", cwd=data_directory)
    assert (held.returncode, failed.returncode) == (0, 1)
    assert "ignoring 'leak'" in held.stdout
    assert "FAILS" in failed.stdout


def test_separable_reports_pairs_and_classes_for_multiclass_data(data_directory):
    text = " ".join(run_command("separable", "--example", "wine", cwd=data_directory).stdout.split())
    assert "Verdict Separable." in text
    assert "3 of 3 pairs" in text
    assert "3 of 3 classes" in text


def test_separable_exits_0_without_certificate_when_undecided(data_directory):
    completed = run_command(
        "separable", "--example", "wine", "--effort", "1e-9", "--certificate", "none.json", cwd=data_directory
    )
    assert (completed.returncode, (data_directory / "none.json").exists()) == (0, False)
    assert "Undecided" in completed.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["separable", "apart.csv", "--label", "kind", "--certificate", "apart.csv"],
            "would replace one of the inputs",
        ),
        (["separable", "apart.csv", "--label", "kind", "--certificate", "mixed.csv"], "does not hold a certificate"),
        (["verify", "apart.csv", "apart.csv"], "not a certificate file"),
    ],
)
def test_separable_and_verify_exit_2_without_changing_files(data_directory, arguments, message):
    before = (data_directory / "apart.csv").read_text(), (data_directory / "mixed.csv").read_text()
    completed = run_command(*arguments, cwd=data_directory)
    assert (completed.returncode, completed.stdout) == (2, "")
    assert message in completed.stderr
    assert before == ((data_directory / "apart.csv").read_text(), (data_directory / "mixed.csv").read_text())


def test_verify_imports_no_solver():
    code = "import sys, decisionplane.cli.verify, decisionplane.io.source; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "decisionplane.separability.checker" in loaded
    forbidden_prefixes = ("decisionplane.solvers", "decisionplane.numerics", "scipy", "sklearn", "numba")
    assert not [name for name in loaded if name.startswith(forbidden_prefixes)]
