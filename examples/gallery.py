"""Draw the decision regions of docs/choosing.md. It needs the `examples` extra.

Usage: python examples/gallery.py docs/gallery.png
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from PIL import Image
from sklearn.pipeline import make_pipeline

import decisionplane as dp

ESTIMATORS = {
    "FisherLDA": dp.FisherLDA(),
    "LearningMachine": dp.LearningMachine(),
    "GaussianBayes": dp.GaussianBayes(),
    "SIMCA": dp.SIMCA(1),
    "CAIMAN": dp.CAIMAN(),
    "NPPC": dp.NPPC(),
    "PiecewiseLinearMachine": dp.PiecewiseLinearMachine(4),
    "CommitteeMachine": dp.CommitteeMachine(7),
    "MinimalNeuralNetwork": dp.MinimalNeuralNetwork(4),
    "ThresholdNetwork": dp.ThresholdNetwork(),
    "AnnealedClassifier": dp.AnnealedClassifier(n_units=4),
    "CART": dp.CART(),
    "RosenblattPerceptron": dp.RosenblattPerceptron(),
    "RBFNetwork": dp.RBFNetwork(20),
    "MultilayerPerceptron": dp.MultilayerPerceptron((30,), alpha=0.01, max_iter=2000),
    "NearestNeighbours": dp.NearestNeighbours(3),
    "KernelLeastSquares": dp.KernelLeastSquares(0.1, gamma=3),
    "KernelSVMCV": dp.KernelSVMCV(),
}
COLUMN_COUNT = 6
POINT_COLOURS = ListedColormap(["#0072B2", "#D55E00"])
REGION_COLOURS = ListedColormap(["#cfe6f5", "#f9dcc6"])
AXIS_LIMITS = (-1.15, 1.15)


def sample_xor(rng, y):
    X = rng.uniform(0.05, 1, (len(y), 2)) * rng.choice([-1, 1], (len(y), 1))
    return X * np.c_[np.ones(len(y)), 2 * y - 1]


def sample_spirals(rng, y):
    angles = 3 * np.pi * np.sqrt(rng.uniform(0.02, 1, len(y)))
    points = angles[:, None] * np.c_[np.cos(angles + np.pi * y), np.sin(angles + np.pi * y)]
    return (points + 0.35 * rng.normal(size=points.shape)) / 10


def sample_two_clusters(rng, y):
    outer_centres = rng.choice([-0.65, 0.65], (len(y), 1)) * [1, 0.5] + [0, 0.1]
    centres = np.where(y[:, None], [0, -0.1], outer_centres)
    return centres + rng.normal(size=centres.shape) * [0.15, 0.22]


def draw_regions(axes, estimator, sample_points):
    """Draw the decision regions, training points and test accuracy for data from `sample_points(rng, y)`."""
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = sample_points(rng, y)
    model = make_pipeline(dp.Autoscale(), estimator).fit(X, y)
    coordinates = np.linspace(*AXIS_LIMITS, 160)
    grid = np.dstack(np.meshgrid(coordinates, coordinates)).reshape(-1, 2)
    regions = model.predict(grid).reshape(len(coordinates), -1)
    axes.imshow(regions, cmap=REGION_COLOURS, vmin=0, vmax=1, origin="lower", extent=(*AXIS_LIMITS, *AXIS_LIMITS))
    for label, marker in enumerate("o^"):
        axes.scatter(*X[y == label].T, color=POINT_COLOURS(label), marker=marker, s=5, linewidths=0)
    y_test = np.tile(y, 10)
    accuracy = model.score(sample_points(rng, y_test), y_test)
    background = {"facecolor": "white", "linewidth": 0, "pad": 1}
    axes.text(1.1, -1.1, f"{100 * accuracy:.0f} %", ha="right", va="bottom", size=9, bbox=background)
    axes.set(xticks=[], yticks=[], xlim=AXIS_LIMITS, ylim=AXIS_LIMITS)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    output_path = sys.argv[1]
    warnings.simplefilter("ignore")  # Most of the estimators warn that they cannot fit some of the problems.
    problems = {"XOR": sample_xor, "spirals": sample_spirals, "two clusters": sample_two_clusters}
    figure = plt.figure(figsize=(10.5, 16), layout="constrained")
    subfigures = figure.subfigures(len(ESTIMATORS) // COLUMN_COUNT)
    axes_grids = [subfigure.subplots(len(problems), COLUMN_COUNT) for subfigure in subfigures]
    for index, (name, estimator) in enumerate(ESTIMATORS.items()):
        grid_index, column_index = divmod(index, COLUMN_COUNT)
        column_axes = axes_grids[grid_index][:, column_index]
        column_axes[0].set_title(name, size=9.5)
        for axes, (problem_name, sample_points) in zip(column_axes, problems.items(), strict=True):
            draw_regions(axes, estimator, sample_points)
            if column_index == 0:
                axes.set_ylabel(problem_name)
    figure.savefig(output_path, dpi=90)
    Image.open(output_path).convert("RGB").quantize(48).save(output_path, optimize=True)


if __name__ == "__main__":
    main()
