"""Classification, rejection and regression scores, and their confidence intervals."""
