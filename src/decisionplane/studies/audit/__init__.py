"""Checks of the study design for confounding factors."""
