"""Readers for files of whole spectra (JCAMP-DX, two-column text, MSP and MGF) and for directories of them."""
