"""The experiments of the two papers, and the data sets that they read."""
