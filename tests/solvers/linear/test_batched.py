"""The batched solvers against single fits that share none of their factorisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

import decisionplane as dp
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.solvers.linear.pls_batched import PLSSolver
from tests.helpers.oracles import predict_textbook_pls
from tests.helpers.public_tables import read_shared_frame
from tests.helpers.synthetic_data import make_blobs


def compute_score_contrasts(solver, X, label_sets, X_new, exact=True):
    """Return each later class's score minus the first's, as (n_label_sets, n_settings, len(X_new), n_classes - 1)."""
    basis = compute_principal_basis(X, exact=exact)
    class_means = ClassMeans.from_centred_rows(basis.coordinates, label_sets, label_sets.max() + 1)
    contrasts, offsets = solver.solve_batch(class_means, basis)
    offset_contrasts = offsets[..., 1:] - offsets[..., :1]
    return (contrasts @ basis.project_rows(X_new).T).swapaxes(2, 3) + offset_contrasts[:, :, None]


@pytest.mark.parametrize("exact", [True, False])
def test_pls_solver_matches_sklearn_with_twenty_components_on_real_spectra(exact):
    frame, fat_content, _ = read_shared_frame("tecator_nir")
    X_train, X_test = np.split(frame.to_numpy(), [172])
    y_train = (fat_content[:172] > 15).astype(int)
    expected = PLSRegression(20, scale=False).fit(X_train, 2.0 * y_train - 1).predict(X_test)
    assert_allclose(dp.PLSDA(20).fit(X_train, y_train).decision_function(X_test), expected, atol=1e-5)
    contrasts = compute_score_contrasts(PLSSolver((20,)), X_train, y_train[None], X_test, exact)
    assert_allclose(contrasts[0, 0, :, 0], expected, atol=1e-5)


@pytest.mark.parametrize("feature_count", [14, 120])
def test_pls_solver_matches_textbook_pls_for_several_classes_and_label_sets(feature_count):
    X, y = make_blobs((9, 12, 7, 10, 8), feature_count)
    label_sets = np.random.default_rng(0).permuted(np.tile(y, (5, 1)), axis=1)
    component_counts = (1, 4, 10)
    batch = compute_score_contrasts(PLSSolver(component_counts), X, label_sets, X + 1)
    for labels, contrasts in zip(label_sets, batch, strict=True):
        responses = np.array([predict_textbook_pls(X, np.eye(5)[labels], X + 1, count) for count in component_counts])
        assert_allclose(contrasts, responses[..., 1:] - responses[..., :1], atol=1e-7)


def test_pls_solver_never_predicts_a_class_absent_from_training():
    X, y = make_blobs((10, 10))
    contrasts = compute_score_contrasts(PLSSolver((2,), "lda", "equal"), X, y[None] + 1, X)[0, 0]
    assert (contrasts > 1e100).all()
