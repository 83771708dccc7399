"""Classifiers and transformers with the scikit-learn interface."""
