"""Linear solvers for chunked tables."""
