"""One table gives the same dataset in every supported file form."""

import os
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import decisionplane as dp
from decisionplane.data.labels import encode_classes
from decisionplane.resampling.replicates.grouping import resolve_groups
from tests.helpers.file_forms import FORMS, SampleTable
from tests.helpers.oracles import is_same_partition
from tests.helpers.public_tables import CLASSIFICATION_TABLES, read_shared_frame
from tests.helpers.synthetic_data import make_spectra

# Set FULL_TABLES=1 to write every row and column, which takes several minutes.
USE_FULL_TABLES = bool(os.environ.get("FULL_TABLES"))
PUBLIC_TABLE_NAMES = [*CLASSIFICATION_TABLES, "tecator_nir"]


@cache
def load_table(name):
    """Return the simulated or public table `name`, reduced to about 100 rows and 40 columns by default."""
    if name == "simulated":
        X, y = make_spectra()
        groups = np.array([f"g{index % 2}x{index // 4}y" for index in range(len(y))])
        return SampleTable(X, np.array(["Öl", "Fett"])[y], groups=groups)
    X, y, frame = read_shared_frame(name)
    if name == "tecator_nir":
        y = np.where(y > 15, "fat", "lean")
    if not USE_FULL_TABLES:
        stride = 1 if len(y) < 130 else len(y) // 100
        rows = np.arange(0, len(y), stride)
        X = X.iloc[rows, :40]
        y = y[rows]
        frame = frame.iloc[rows]
    ids = frame["id"].astype(str) if "id" in frame else None
    return SampleTable(X, y, ids=ids, groups=frame.get("group"))


def can_hold_table(form, name):
    """Return whether the file form `form` can hold the table `name`."""
    requirements = FORMS[form].requirements
    is_spectral = name == "simulated" or name.endswith(("_mir", "_nir"))
    if "axis" in requirements and not is_spectral:
        return False
    # An .xls workbook has 256 columns, and an .xlsx workbook 16,384.
    is_too_wide = "narrow" in requirements and name == "phenyl_ms"
    is_too_long = form == "workbook_with_label_sheet" and name in {"letter", "magic_gamma"}
    return not (USE_FULL_TABLES and (is_too_wide or is_too_long))


def build_cases():
    """Return each table with each form that can hold it. The cases of the public tables are marked slow."""
    cases = []
    for name in ["simulated", *PUBLIC_TABLE_NAMES]:
        marks = [] if name == "simulated" else [pytest.mark.slow]
        cases.extend(pytest.param(name, form, marks=marks) for form in FORMS if can_hold_table(form, name))
    return cases


@pytest.mark.parametrize(("name", "form"), build_cases())
def test_read_gives_same_data_for_every_form(name, form, tmp_path):
    table = load_table(name)
    path, options = FORMS[form].write(table, tmp_path)
    data = dp.read(path, **options)
    order = [data.ids.tolist().index(sample_id) for sample_id in table.ids] if path.is_dir() else slice(None)
    # openpyxl writes 16 digits.
    rtol = 1e-15 if path.suffix == ".xlsx" else 0
    assert_allclose(data.X[order], table.X, rtol=rtol)
    assert data.y[order].tolist() == table.y
    assert data.unlabelled is None
    if table.has_axis and form != "svmlight":
        assert data.axis.tolist() == list(map(float, table.feature_names))
    if table.groups is None:
        assert data.groups is None
    elif not (form == "class_subdirectories" and name == "simulated"):
        _, class_codes = encode_classes(data.y)
        assert is_same_partition(resolve_groups(data, class_codes, None).codes[order], list(table.groups))
