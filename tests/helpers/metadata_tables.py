"""Tables with a block of measurements beside numeric metadata, whose names are random words."""

from string import ascii_lowercase

import numpy as np
import pandas as pd

import decisionplane as dp

ROW_COUNT = 80
IS_CASE = np.arange(ROW_COUNT) % 2 == 1


def draw_word(rng):
    """Return nine random letters."""
    return "".join(rng.choice(list(ascii_lowercase), 9))


def draw_concentrations(rng, names=None, column_count=60):
    """Return a frame of positive, skewed columns of different sizes, named by `names` or by random words."""
    names = names or [draw_word(rng) for _ in range(column_count)]
    noise = rng.uniform(0.4, 0.9, len(names)) * rng.normal(size=(ROW_COUNT, len(names)))
    return pd.DataFrame(np.exp(rng.normal(4, 1.2, len(names)) + noise).round(3), columns=names)


def draw_descriptors(rng, column_count=40):
    """Return a frame in which counts, flags and real numbers alternate, named by random words."""
    generators = (
        lambda: rng.normal(400, 80, ROW_COUNT).round(2),
        lambda: rng.poisson(2, ROW_COUNT),
        lambda: rng.normal(size=ROW_COUNT).round(3),
        lambda: rng.integers(0, 2, ROW_COUNT),
    )
    return pd.DataFrame({draw_word(rng): generators[index % 4]() for index in range(column_count)})


def draw_metadata(rng):
    """Return a frame of eleven kinds of numeric metadata, named after their kinds."""
    return pd.DataFrame(
        {
            "weight": rng.normal(75, 8, ROW_COUNT).round(1),
            "age": rng.integers(20, 80, ROW_COUNT),
            "bmi": rng.normal(26, 3, ROW_COUNT).round(1),
            "smoker": rng.integers(0, 2, ROW_COUNT),
            "barcode": rng.integers(10**8, 10**9, ROW_COUNT),
            "score": rng.normal(size=ROW_COUNT),
            "hospital": rng.integers(1, 4, ROW_COUNT),
            "person": 1000 + rng.integers(0, 25, ROW_COUNT),
            "potency": 7 + np.where(IS_CASE, 1, -1) * rng.uniform(0.02, 2, ROW_COUNT).round(2),
            "stage": IS_CASE * rng.integers(1, 5, ROW_COUNT),
            "position": rng.permutation(ROW_COUNT) + 1,
        }
    )


def build_class_column():
    """Return a frame with the column "class"."""
    return pd.DataFrame({"class": np.where(IS_CASE, "case", "control")})


def write_frames(directory, *frames):
    """Write `frames` side by side, after a column of IDs, and return the path of the CSV file."""
    ids = pd.DataFrame({"sample": [f"S{row:03}x" for row in range(ROW_COUNT)]})
    path = directory / "table.csv"
    pd.concat([ids, *frames], axis=1).to_csv(path, index=False)
    return path


def read_frames(directory, *frames, **options):
    """Return the dataset that is read from the CSV file of `frames`."""
    return dp.read(write_frames(directory, *frames), **options)


def get_metadata_names(data):
    """Return the names of the metadata columns of `data`."""
    return [column.name for column in data.metadata]
