"""Spectra with little scatter, and spoiled scans, for the tests of the applicability domain."""

import numpy as np
import pandas as pd

AXIS = np.linspace(800, 1900, 120)
SPOILAGE_KINDS = ("noise", "offset", "spike", "gain", "blank")


def make_precise_spectra(row_count=100, seed=0, band_shift=0):
    """Return a frame whose columns are `AXIS`, and y, for two classes of spectra that vary by about 1 %."""
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    bands = np.exp(-(((AXIS - np.linspace(950, 1750, 6)[:, None] - band_shift) / 45) ** 2))
    amplitudes = 1 + 0.01 * rng.normal(size=(row_count, 6)) + 0.05 * np.eye(6)[2] * y[:, None]
    X = 0.1 + amplitudes @ bands + 0.0005 * rng.normal(size=(row_count, len(AXIS)))
    return pd.DataFrame(X, columns=[f"{position:.1f}" for position in AXIS]), y


def spoil_rows(X, rows, kinds):
    """Return a copy of the array `X`, in which each of `rows` has the corresponding defect in `kinds`."""
    rng = np.random.default_rng(0)
    spoiled = np.array(X)
    for row, kind in zip(rows, kinds, strict=True):
        match kind:
            case "noise":
                spoiled[row] += 0.03 * rng.normal(size=spoiled.shape[1])
            case "offset":
                spoiled[row] += 0.1
            case "spike":
                spoiled[row, rng.integers(spoiled.shape[1])] += 1
            case "gain":
                spoiled[row] *= 0.5
            case "blank":
                spoiled[row] = 0
    return spoiled
