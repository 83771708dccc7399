"""Fixtures for the tests of the readers."""

import pytest

from tests.helpers.file_writers import format_csv


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes bytes, text or a list of rows to a temporary file, and returns its path."""

    def write_content(content, name="table.csv"):
        if isinstance(content, list):
            content = format_csv(content)
        if isinstance(content, str):
            content = content.encode()
        path = tmp_path / name
        path.write_bytes(content)
        return path

    return write_content
