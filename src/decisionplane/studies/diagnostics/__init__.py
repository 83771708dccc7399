"""Diagnostics that accompany the verdict of a study."""
