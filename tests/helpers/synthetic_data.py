"""Seeded generators of small synthetic data sets."""

import numpy as np
import pandas as pd

XOR = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([1, 1, -1, -1])


def make_blobs(class_sizes=(20, 20), feature_count=6, separation=3.0, seed=0):
    """Return X and y for spherical Gaussian classes. The first two centroids are `separation` apart."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    centroids = rng.normal(size=(len(class_sizes), feature_count))
    centroids *= separation / np.linalg.norm(centroids[0] - centroids[1])
    X = rng.normal(size=(len(y), feature_count)) + centroids[y]
    return X, y


def make_replicates(X, y, replicate_count=3, noise_std=0.3, seed=0):
    """Return X, y and groups with each row repeated `replicate_count` times, plus independent Gaussian noise."""
    rng = np.random.default_rng([seed, 99])
    groups = np.repeat(np.arange(len(y)), replicate_count)
    noise = noise_std * rng.normal(size=X[groups].shape)
    return X[groups] + noise, y[groups], groups


def make_spectra(row_count=40, point_count=60, seed=0):
    """Return a frame whose columns are wavelengths, and y, for two classes of smooth spectra with scatter effects."""
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    wavelengths = np.linspace(1000, 1000 + 2 * (point_count - 1), point_count)
    band_count = 8
    band_centres = np.linspace(wavelengths[5], wavelengths[-5], band_count)
    bands = np.exp(-(((wavelengths - band_centres[:, None]) / 9) ** 2))
    class_effect = 0.4 * np.eye(band_count)[3] * y[:, None]
    amplitudes = 1 + 0.1 * rng.normal(size=(row_count, band_count)) + class_effect
    gains = rng.uniform(0.7, 1.3, (row_count, 1))
    baselines = rng.uniform(0, 1, (row_count, 1))
    noise = 0.002 * rng.normal(size=(row_count, point_count))
    X = (amplitudes @ bands) * gains + baselines + noise
    return pd.DataFrame(X, columns=[f"{wavelength:g}" for wavelength in wavelengths]), y


def make_ill_conditioned_data(seed, row_count, feature_count):
    """Return X and y for two classes, with label noise from none to dominant. `seed % 6` selects the kind of column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, feature_count))
    match seed % 6:
        case 1:  # Tied values.
            X = X.round()
        case 2:  # Heavy tails.
            X = np.exp(1.5 * X)
        case 3:  # Binary columns with about four ones each.
            X[:, ::2] = rng.random(X[:, ::2].shape) < 4 / row_count
        case 4:  # A linearly dependent column and a constant one.
            X = np.column_stack([X[:, :-1], X[:, :2].sum(axis=1), np.ones(row_count)])
        case 5:  # Correlated columns with an offset.
            X = X.cumsum(axis=1) + 30
    scores = X @ rng.normal(size=X.shape[1])
    noise_std = scores.std() * rng.choice([0, 0.05, 0.7, 100])
    y = scores + noise_std * rng.normal(size=row_count) > np.quantile(scores, 0.7)
    y[:2] = True, False
    return X, y.astype(int)


def make_nonlinear_data(kind, row_count=200, seed=0):
    """Return X and y for two classes with a nonlinear boundary. `kind` is "xor", "spirals" or "rings"."""
    rng = np.random.default_rng(seed)
    if kind == "xor":
        X = rng.uniform(-1, 1, (row_count, 2))
        return X, (X[:, 0] * X[:, 1] > 0).astype(int)
    y = np.arange(row_count) % 2
    angle = 4 * np.pi * np.sqrt(rng.uniform(0.02, 1, row_count))
    if kind == "spirals":
        radius = angle
        angle = angle + np.pi * y
    else:
        radius = 3 + 2 * y
        angle = rng.uniform(0, 7, row_count)
    directions = np.c_[np.cos(angle), np.sin(angle)]
    noise = 0.3 * rng.normal(size=(row_count, 2))
    return radius[:, None] * directions + noise, y
