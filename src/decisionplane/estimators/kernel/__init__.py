"""Kernel classifiers and regressors."""
