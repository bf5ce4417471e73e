"""Plumbing that is not particular to recommending: files, memory, threads and progress."""
