"""Parsing: from files, frames and databases to a `Dataset`, and from results back to files."""
