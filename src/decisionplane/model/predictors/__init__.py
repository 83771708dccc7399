"""Fitted classifiers and regressors that need only NumPy to predict."""
