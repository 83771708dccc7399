"""Array, validation, formatting, hashing and file utilities without domain knowledge."""
