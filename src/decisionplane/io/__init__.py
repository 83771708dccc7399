"""Readers that convert tables, spectra and svmlight files into datasets."""
