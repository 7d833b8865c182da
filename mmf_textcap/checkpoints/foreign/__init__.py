"""Checkpoints of MMF and of CNMT."""
