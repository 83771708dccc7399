"""Inference in NumPy alone: `Model`, its file format, and the transforms and predictors that it consists of."""
