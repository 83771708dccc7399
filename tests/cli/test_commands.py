"""The commands, run as a user runs them."""

import io
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from tests.helpers.commands import COMMAND, run_command
from tests.helpers.synthetic_data import make_blobs, make_replicates


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("commands")
    X, y, groups = make_replicates(*make_blobs((15, 15), separation=6), replicate_count=2)
    table = pd.DataFrame(X, columns=list("abcdef")).assign(
        Class=np.array(["ok", "fake"])[y], lot=groups, part=groups % 3
    )
    table[groups % 5 > 0].to_csv(data_directory / "oils.csv", index=False)
    table[groups % 5 == 0].to_csv(data_directory / "new.csv", index=False)
    options = "--group lot --folds part --method plsda:2 --recipe autoscale --test new.csv --out study"
    assert run_command("study", "oils.csv", *options.split(), cwd=data_directory).returncode == 0
    return data_directory


def test_study_follows_fixed_procedure(data_directory):
    results = json.loads((data_directory / "study" / "results.json").read_text())
    expected = {"verdict": "supported", "method": "plsda", "recipe": "autoscale", "folds": 3, "repeats": 1}
    expected |= {"samples": 48, "independent_samples": 24, "features": 6, "permutations": 999}
    assert {key: results[key] for key in expected} == expected
    assert pd.read_csv(data_directory / "study" / "folds.csv")["fold"].equals(
        pd.read_csv(data_directory / "oils.csv")["part"]
    )
    assert results["test"]["balanced_accuracy"] == 1
    assert len(pd.read_csv(data_directory / "study" / "test_predictions.csv")) == 12


@pytest.mark.slow
def test_study_example_keeps_earlier_output_directory(tmp_path):
    for name in ("wine-study", "wine-study-2"):
        completed = run_command("study", "--example", "wine", cwd=tmp_path)
        assert (completed.returncode, completed.stderr) == (0, "")
        assert "(supported)" in completed.stdout
        assert (tmp_path / name / "report.html").exists()


def test_predict_scores_valid_rows_and_reports_invalid_rows(data_directory, tmp_path):
    new = pd.read_csv(data_directory / "new.csv")
    damaged = new.iloc[:, ::-1].astype(str)
    damaged.loc[2, "c"] = "oops"
    damaged.loc[5, "a"] = ""
    damaged.to_csv(tmp_path / "new.tsv", sep="\t", index=False)
    completed = run_command("predict", data_directory / "study" / "model.json", "new.tsv", cwd=tmp_path)
    table = pd.read_csv(io.StringIO(completed.stdout))
    is_valid = ~new.index.isin([2, 5])
    assert list(table) == ["id", "predicted", "distance", "status", "reason"]
    assert table["status"][~is_valid].tolist() == ["bad_input"] * 2
    assert (
        table["status"][is_valid].tolist()
        == dp.load_model(data_directory / "study").assess(new[is_valid]).status.tolist()
    )
    assert "2 bad_input.\nAgainst the file's 10 labels: balanced accuracy 100.0 %" in completed.stderr
    assert table["predicted"][is_valid].equals(new["Class"][is_valid])
    assert table["reason"][2].startswith("row 4: column 'c' holds 'oops', which is not a number")
    assert table["distance"][is_valid].tolist() == pytest.approx(
        dp.load_model(data_directory / "study").assess(new[is_valid]).distance, 1e-5
    )
    assert run_command("predict", data_directory / "study", "new.tsv", "--out", "out.csv", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out.csv").read_text() == completed.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study", "either a data file or --example"),
        ("study absent.csv", "Cannot read absent.csv"),
        ("study oils.csv --label clas", "Did you mean 'Class'"),
        ("study oils.csv --out study", "--overwrite"),
        ("study oils.csv --out new.csv", "not a directory"),
        ("study oils.csv --recipe snow", "'snow' is not a recipe step"),
        ("study oils.csv --test study/folds.csv", "lacks 7 columns"),
        ("predict study study/folds.csv", "lacks 6 columns that the model needs: 'a', 'b'"),
        ("predict study new.csv --out oils.csv", "does not hold predictions"),
        ("predict oils.csv new.csv", "not a model file"),
        ("predict study new.csv --out new.csv", "would replace one of the inputs"),
    ],
)
def test_commands_reject_invalid_input_without_changing_files(data_directory, arguments, message):
    def read_directory_contents():
        return {path: path.is_file() and path.read_bytes() for path in data_directory.rglob("*")}

    before = read_directory_contents()
    completed = run_command(*arguments.split(), cwd=data_directory)
    assert (completed.returncode, completed.stdout, completed.stderr.count("\n")) == (2, "", 1)
    assert message in completed.stderr
    assert read_directory_contents() == before


def test_methods_lists_names_and_their_estimators(tmp_path):
    methods = json.loads(run_command("methods", "--json", cwd=tmp_path).stdout)
    assert {method["name"] for method in methods} >= {
        "centroid",
        "least-squares",
        "lda",
        "plsda",
        "oplsda",
        "lp",
        "msm",
    }
    assert all(hasattr(dp, method["estimator"]) for method in methods)


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        ("--help", {"numpy"}),
        ("predict study new.csv", {"sklearn", "scipy", "numba", "pandas"}),
        ("study oils.csv --out study --help", {"numpy"}),
    ],
)
def test_commands_avoid_unneeded_imports(data_directory, arguments, forbidden_modules):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments.split()]
    completed = subprocess.run(command, cwd=data_directory, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in completed.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & forbidden_modules


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_study_shows_progress_bar_and_exits_on_sigint(tmp_path):
    X, y = make_blobs((150, 150), feature_count=200)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(tmp_path / "big.csv", index=False)
    terminal, device = os.openpty()
    process = subprocess.Popen(
        [*COMMAND, "study", "big.csv", "--repeats", "150"],
        cwd=tmp_path,
        stderr=device,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    os.set_blocking(terminal, False)
    output = b""
    interrupted = False
    with os.fdopen(terminal, "rb", buffering=0) as screen, os.fdopen(device, "wb"):
        while process.poll() is None:
            output += screen.read() or b""
            if b"Validation" in output and not interrupted:
                process.send_signal(signal.SIGINT)
                interrupted = True
            time.sleep(0.02)
        output += screen.read() or b""
    assert process.returncode == 130
    assert output.rstrip().endswith(b"Interrupted.")
    assert b"Traceback" not in output
    assert b"Warning" not in output
    assert [path.name for path in tmp_path.iterdir()] == ["big.csv"]
