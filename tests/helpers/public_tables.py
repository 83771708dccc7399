"""Public data: the tables bundled with scikit-learn, and the files in the shared directory beside the checkout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

SHARED_DIRECTORY = Path(__file__).resolve().parents[3] / "shared"
FORMATS_DIRECTORY = SHARED_DIRECTORY / "formats"

# The shared tables with a `class` column and numeric features that the tests read in full.
CLASSIFICATION_TABLES = (
    "breast_cancer_wisconsin",
    "bupa",
    "coffee_mir",
    "enose_qcm_alcohol",
    "glass",
    "heart_cleveland",
    "ionosphere",
    "letter",
    "magic_gamma",
    "meats_mir",
    "olive_oil_mir",
    "phenyl_ms",
    "pima",
    "qsar_biodeg",
    "sacurine",
    "sonar",
    "strawberry_mir",
)

IRIS = load_iris(return_X_y=True)
WINE = load_wine(return_X_y=True)
WDBC = load_breast_cancer(return_X_y=True)
# Versicolor, as the positive class, against virginica.
VERSICOLOR = IRIS[0][50:], np.where(IRIS[1][50:] == 1, 1, -1)
# Setosa, as the positive class, against versicolor.
SETOSA = IRIS[0][:100], np.where(IRIS[1][:100] == 0, 1, -1)


def get_shared_table_path(name):
    """Return the path of the shared table `name`, or skip the test if the file is absent."""
    path = SHARED_DIRECTORY / "data" / f"{name}.csv.gz"
    if not path.exists():
        pytest.skip("the public data sets are not beside this checkout")
    return path


def get_shared_format_path(name):
    """Return the path of `name` among the shared instrument files, or skip the test if their directory is absent."""
    if not FORMATS_DIRECTORY.exists():
        pytest.skip("the public format files are not beside this checkout")
    return FORMATS_DIRECTORY / name


def read_shared_frame(name):
    """Return X, y and the full frame of the shared table `name`, read by pandas rather than by the code under test."""
    frame = pd.read_csv(get_shared_table_path(name))
    X = frame.drop(columns=["id", "class", "group", "target"], errors="ignore")
    label_column = "class" if "class" in frame else "target"
    return X, frame[label_column].to_numpy(), frame
