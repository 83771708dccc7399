"""The ConvergenceWarning of estimators that run an iterative solver."""

from sklearn.exceptions import ConvergenceWarning

from decisionplane.numerics.status import SolverStatus
from decisionplane.utils.warnings import warn_caller


class ConvergenceMixin:
    """Mixin that issues a `ConvergenceWarning` naming the estimator."""

    def _check_convergence(self, status: SolverStatus, detail: str) -> None:
        """Issue the warning unless `status` is converged. `detail` completes its message."""
        if not status.converged:
            self._warn_not_converged(detail)

    def _warn_not_converged(self, detail: str) -> None:
        """Issue the warning, with `detail` completing its message."""
        warn_caller(f"{type(self).__name__} did not converge: {detail}", ConvergenceWarning)
