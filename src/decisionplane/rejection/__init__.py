"""Fitting of the rejection threshold and the applicability domain."""
