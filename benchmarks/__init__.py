"""graftrec's benchmarks. docs/benchmarks.md has their method and their results."""
