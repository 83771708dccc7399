"""Plain-text descriptions of results."""
