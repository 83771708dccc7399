"""Solvers that model each class separately: Gaussian densities, SIMCA and CAIMAN."""
