"""The method registry, nested cross-validation, blending and permutation tests."""
