"""The study: from options and data to a verdict and a model."""
