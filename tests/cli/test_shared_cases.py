"""`inspect` on the shared reading cases with replicates, serial IDs and saved indices."""

import json

import pytest

from tests.helpers.commands import run_command
from tests.helpers.public_tables import SHARED_DIRECTORY

CASES_DIRECTORY = SHARED_DIRECTORY / "cases"


@pytest.mark.slow
@pytest.mark.skipif(not CASES_DIRECTORY.exists(), reason="the reading cases are not beside this checkout")
@pytest.mark.parametrize("prefix", ["01-", "02-", "03-", "04-", "05-"])
def test_inspect_gives_the_expected_description(prefix):
    all_cases = json.loads((CASES_DIRECTORY / "expected.json").read_text())
    cases = [case for case in all_cases if case["name"].startswith(prefix)]
    assert cases
    for case in cases:
        process = run_command("inspect", *case["arguments"], "--json", cwd=CASES_DIRECTORY)
        assert process.returncode == 0, process.stderr
        description = json.loads(process.stdout)
        assert {key: description[key] for key in case["expected"]} == case["expected"], case["name"]
