"""Solvers for error-correction machines and networks."""
