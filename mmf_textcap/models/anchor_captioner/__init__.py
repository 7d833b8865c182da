"""Anchor-Captioner."""
