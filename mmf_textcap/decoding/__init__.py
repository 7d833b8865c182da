"""Writes captions with any network that has `prefill()` and `step()`."""
