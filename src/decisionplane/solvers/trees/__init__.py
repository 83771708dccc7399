"""Solvers for oblique decision trees, whose nodes split on planes."""
