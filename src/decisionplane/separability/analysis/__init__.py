"""Analyses that follow a separability verdict."""
