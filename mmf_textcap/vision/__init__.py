"""Features from pixels."""
