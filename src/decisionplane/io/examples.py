"""Built-in example datasets."""

import numpy as np
lazy from sklearn.datasets import load_wine

from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError


def load_example(name: str) -> Dataset:
    """Return the example dataset called `name`.

    The only one is "wine": 13 analyses of 178 wines from three cultivars (Forina et al.), from scikit-learn.
    """
    if name.lower() != "wine":
        raise InputError(f"There is no example '{name}'. Try `example=\"wine\"`.", parameter="example")
    wine = load_wine()
    return Dataset(
        X=wine.data,
        y=wine.target_names[wine.target],
        ids=np.array([f"wine{number:03}" for number in range(1, len(wine.data) + 1)]),
        feature_names=tuple(wine.feature_names),
        label_name="class",
        source="wine",
    )
