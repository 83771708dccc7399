"""Detection of rows that are replicates of one specimen."""
