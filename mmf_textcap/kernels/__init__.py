"""Matrix products by the fastest way that a CPU has."""
