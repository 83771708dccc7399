"""Training algorithms, which take NumPy or SciPy arrays and return predictors."""
