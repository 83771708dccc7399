"""Error-correction machines and networks."""
