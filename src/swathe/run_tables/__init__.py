"""Runs made elsewhere: from a table as a person or a tool saved it, to a row for each run."""

from swathe.run_tables.reading import ImportedRuns, read_runs

__all__ = ["ImportedRuns", "read_runs"]
