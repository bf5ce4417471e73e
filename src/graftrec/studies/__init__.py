"""Fair comparisons of models, the papers' studies, and their reports."""
