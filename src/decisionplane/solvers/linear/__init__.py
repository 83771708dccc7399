"""Solvers for linear classifiers."""
