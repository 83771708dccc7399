"""Out-of-core fits, compared with the same fits in memory and with HiGHS."""

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

import decisionplane as dp
from decisionplane.data.chunked import summary
from decisionplane.exceptions import InputError
from tests.helpers.chunked_tables import ROW_COUNT, make_tall_table, to_dask_array
from tests.helpers.markers import mark_slow_except
from tests.helpers.oracles import solve_hinge_with_highs

pytestmark = [
    pytest.mark.usefixtures("small_working_sets"),
    pytest.mark.filterwarnings("ignore:The optimum is the trivial", "error:.*did not converge"),
]

MODELS = [
    dp.LinearSVM(),
    dp.LinearSVM(0.1, loss="squared_hinge", class_weight="balanced"),
    dp.LinearProgramClassifier(),
    dp.LinearProgramClassifier("smith"),
    dp.LinearProgramClassifier(alpha=0.01),
]
TABLE_KINDS = [
    "separable",
    "one wrong label",
    "sorted by class",
    "offset and scales",
    "single precision",
    "no signal",
    "few distinct rows",
    "bits",
    "rare class",
    "outlier",
    "rare direction",
    "three separable",
    "three overlapping",
    "ill-conditioned 2",
    "ill-conditioned 3",
    "ill-conditioned 4",
]


@pytest.mark.parametrize("kind", mark_slow_except(TABLE_KINDS, {"separable", "sorted by class", "three overlapping"}))
def test_chunked_fit_matches_the_in_memory_objective(kind):
    X, y = make_tall_table(kind)
    for model in MODELS:
        in_memory_model = clone(model).fit(X, y)
        chunked_model = clone(model).fit(to_dask_array(X), y)
        assert chunked_model.objective_ == pytest.approx(in_memory_model.objective_, rel=1e-7)
        assert chunked_model.n_passes_ < 30
        assert chunked_model.classes_.tolist() == in_memory_model.classes_.tolist()
        assert getattr(chunked_model, "useless_", None) == getattr(in_memory_model, "useless_", None)


def test_chunked_linear_program_matches_the_highs_objective(monkeypatch):
    monkeypatch.setattr(summary, "WORKING_SET_CELLS", 1)
    X, y = make_tall_table("overlapping")
    X, y = X[:1500], y[:1500]
    model = dp.LinearProgramClassifier("smith", class_weight={1: 2.5}).fit(to_dask_array(X, 400), y)
    costs = np.where(y, 2.5, 1)
    signs = 2 * y - 1
    objective = costs @ np.maximum(1 - signs * model.decision_function(X), 0)
    expected = solve_hinge_with_highs(signs[:, None] * np.c_[X, np.ones(len(X))], costs)
    assert objective == pytest.approx(expected, rel=1e-7)


def test_chunked_hard_margin_matches_in_memory_and_rejects_inseparable_data():
    X, y = make_tall_table("separable")
    in_memory_model = dp.LinearSVM(np.inf).fit(X, y)
    chunked_model = dp.LinearSVM(np.inf).fit(to_dask_array(X), y)
    assert chunked_model.margin_ == pytest.approx(in_memory_model.margin_, rel=1e-6)
    assert ((2 * y - 1) * chunked_model.decision_function(X)).min() == pytest.approx(1)
    assert chunked_model.support_ is None
    _, inseparable_y = make_tall_table("one wrong label")
    with pytest.raises(InputError, match="A hard margin needs a plane"):
        dp.LinearSVM(np.inf).fit(to_dask_array(X), inseparable_y)


def test_chunked_fit_is_independent_of_the_chunk_layout():
    X_full, y_full = make_tall_table("overlapping")
    row_mask = X_full[:, 0] < 1
    X, y = X_full[row_mask], y_full[row_mask]
    class_names = np.array(["no", "yes"], object)
    # Filtering by a lazy mask gives chunks of unknown sizes.
    X_lazy, y_lazy = to_dask_array(X_full), to_dask_array(y_full)
    lazy_mask = X_lazy[:, 0] < 1
    X_unknown_sizes = X_lazy[lazy_mask]
    expected = dp.LinearSVM().fit(X, y).objective_
    for rows, labels in [
        (X_unknown_sizes, y_lazy[lazy_mask]),
        (X_unknown_sizes, list(class_names[y])),
        (da.from_array(X, chunks=(9000, 4)), to_dask_array(class_names[y], 2500)),
        (da.from_array(X, chunks=((0, 1, len(X) - 1), (6,))), to_dask_array(1.0 * y[:, None])),
        (to_dask_array(X, 200), y),
    ]:
        assert dp.LinearSVM().fit(rows, labels).objective_ == pytest.approx(expected, rel=1e-7)
    assert np.isnan(X_unknown_sizes.shape[0])


@pytest.mark.parametrize("kind", ["sorted by class", "three overlapping"])
def test_chunked_predictions_are_lazy_and_unaffected_by_a_refit(kind):
    X, y = make_tall_table(kind)
    model = dp.LinearSVM().fit(X, y)
    X_lazy = da.from_array(X, (7000, 4))
    lazy_scores = [model.decision_function(X_lazy), model.signed_distance(X_lazy)]
    expected_scores = [model.decision_function(X), model.signed_distance(X)]
    lazy_labels = model.predict(X_lazy[X_lazy[:, 0] > 0])
    expected_labels = model.predict(X[X[:, 0] > 0])
    assert model.score(X_lazy, y) == model.score(X_lazy, to_dask_array(y, 3000)) == model.score(X, y)
    with pytest.raises(ValueError, match="features"):
        model.predict(X_lazy[:, :3])
    model.fit(-X[::50], y[::50])
    assert (lazy_labels.compute() == expected_labels).all()
    for scores, expected in zip(lazy_scores, expected_scores, strict=True):
        assert scores.shape == expected.shape
        np.testing.assert_allclose(scores.compute(), expected, atol=1e-12)


def test_chunked_fit_rejects_invalid_input():
    X, y = make_tall_table("overlapping")
    X_with_nan = X.copy()
    X_with_nan[[8000, 19000], 1] = np.nan
    X_with_inf = X.copy()
    X_with_inf[3, 0] = np.inf
    for rows, labels, message in [
        (to_dask_array(X_with_nan), y, "sample '8001' has no value"),
        (to_dask_array(X_with_inf), y, "has the value inf"),
        (to_dask_array(X), y[1:], "one entry for each"),
        (to_dask_array(X), None, "pass y"),
        (to_dask_array(X), 0 * y, "only one class"),
        (to_dask_array(X), to_dask_array(X[:, 0]), "more than 100 different"),
        (to_dask_array(X), to_dask_array(np.where(np.arange(ROW_COUNT) == 9000, np.nan, y)), "missing at index 9000"),
        (to_dask_array(X[:, 0]), y, "one row per sample"),
        (to_dask_array(X + 0j), y, "real numbers"),
        (da.zeros((ROW_COUNT, 3000)), y, "at most 2,000"),
        (to_dask_array(X).map_blocks(lambda chunk: chunk + np.random.default_rng().random()), y, "changed between"),
    ]:
        with pytest.raises(InputError, match=message):
            dp.LinearSVM().fit(rows, labels)
    with pytest.raises(InputError, match="sample_weight"):
        dp.LinearSVM().fit(to_dask_array(X), y, np.random.default_rng(0).random(ROW_COUNT))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_linear_program_separates_many_rows_close_to_the_plane(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30_000, 20))
    rotation, _ = np.linalg.qr(rng.normal(size=(20, 20)))
    X[:, 0] *= 10 ** rng.uniform(-4, 0, len(X))
    y = X[:, 0] > 0
    X = X @ rotation
    chunked_model = dp.LinearProgramClassifier().fit(da.from_array(X, chunks=(10_000, 20)), y)
    assert (chunked_model.objective_, chunked_model.score(X, y)) == (0, 1)
    assert chunked_model.n_passes_ <= 10
    in_memory_model = dp.LinearProgramClassifier().fit(X[:10_000], y[:10_000])
    assert (in_memory_model.objective_, in_memory_model.score(X[:10_000], y[:10_000])) == (0, 1)
