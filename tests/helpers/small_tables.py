"""Small tables, and builders of their rows, for the tests of the table readers."""

import numpy as np

CLEAN_CSV = "id,class,a,b\n007,Öl,0.5,1\n7,NA,-1.25,2\n1E5,Öl,3,0.001\nx,NA,4.5,1e-3\n"
CLEAN_VALUES = [[0.5, 1], [-1.25, 2], [3, 0.001], [4.5, 0.001]]

# The labels and three uninformative features of 24 samples, sorted by class.
SORTED_LABELS = np.repeat(["ctl", "case"], 12)
NOISE_COLUMNS = {name: np.random.default_rng(seed).normal(size=24).round(3) for seed, name in enumerate("uvw")}


def build_rows(**columns):
    """Return a header and the rows of a table with the given columns."""
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def build_labelled_rows(labels="aabb", **columns):
    """Return the rows of a table with the columns "id", "class" and `columns`, which default to one feature "v"."""
    ids = [f"s{index}x" for index in range(len(labels))]
    columns = columns or {"v": range(len(labels))}
    return build_rows(**{"id": ids, "class": labels}, **columns)


def format_unquoted_csv(**columns):
    """Return the CSV text of a table with the given columns, without quoting any cell."""
    return "".join(",".join(map(str, row)) + "\n" for row in build_rows(**columns))
