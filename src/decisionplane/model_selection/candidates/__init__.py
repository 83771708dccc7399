"""The candidates that a search compares."""
