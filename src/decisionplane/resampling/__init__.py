"""Sample designs, replicate detection, folds and label permutations."""
