"""Classifiers that model the distribution of each class."""
