"""Rendering of results as text, figures, HTML, JSON and CSV."""
