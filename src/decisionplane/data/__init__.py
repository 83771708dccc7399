"""The `Dataset` class, with its schema, axis, labels, molecules and chunked form."""
