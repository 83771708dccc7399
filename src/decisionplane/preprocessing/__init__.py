"""Parsing of recipes and fitting of their transforms."""
