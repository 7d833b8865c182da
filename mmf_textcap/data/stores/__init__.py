"""Feature stores: a (regions, F) array for each image."""
