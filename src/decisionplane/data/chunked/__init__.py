"""Tables that are too large for memory, read one chunk at a time."""
