"""Fixtures that take a simulated frame through a CSV file."""

import pytest

import decisionplane as dp


@pytest.fixture
def write_frame(tmp_path):
    def write_csv(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write_csv


@pytest.fixture
def study_frame(write_frame):
    def run_study(frame, read_options=None, **options):
        settings = {"method": "least-squares", "repeats": 1, "permutations": 99} | options
        return dp.study(dp.read(write_frame(frame), **read_options or {}), **settings)

    return run_study
