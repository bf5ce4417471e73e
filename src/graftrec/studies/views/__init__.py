"""Ways to show comparisons. Each gives sections of a report."""
