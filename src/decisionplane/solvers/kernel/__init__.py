"""Kernel solvers: Gram matrices, the SVM and SVR dual, kernel least squares and proximal planes."""
