"""Validation of the read options, and the keys under which they are stored."""

import inspect
from dataclasses import fields

import pytest

import decisionplane as dp
from decisionplane.cli.messages import format_error
from decisionplane.io.options import ReadOptions
from tests.helpers.small_tables import CLEAN_CSV


def test_user_options_has_every_keyword_of_read_in_order():
    keywords = [name for name in inspect.signature(dp.read).parameters if name not in {"path", "model"}]
    read_options = ReadOptions(**{field.name: field.name for field in fields(ReadOptions)})
    assert list(read_options.user_options.items()) == [(keyword, keyword) for keyword in keywords]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"samples_in": "x"}, "--samples-in must be 'rows' or 'columns'; got 'x'."),
        ({"bin_width": 0}, "--bin-width must lie between 0.00001 and 1000; got 0."),
        ({"sheet": "Raw"}, "--sheet does not apply to "),
    ],
)
def test_read_names_invalid_option(write_table, options, expected_message):
    with pytest.raises(dp.InputError) as exception_info:
        dp.read(write_table(CLEAN_CSV), **options)
    assert [exception_info.value.parameter] == list(options)
    assert format_error(exception_info.value).startswith(expected_message)
