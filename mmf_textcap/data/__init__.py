"""Reads annotations and features, turns them into tensors, and fetches what is missing."""
