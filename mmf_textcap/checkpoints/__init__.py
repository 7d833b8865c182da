"""Our weights on disk, in every version of their formats."""
