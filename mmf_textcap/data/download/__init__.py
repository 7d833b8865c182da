"""Fetches the files that a run lacks."""
