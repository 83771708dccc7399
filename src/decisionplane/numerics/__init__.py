"""Decompositions, linear operators and optimisers that are independent of any method."""
