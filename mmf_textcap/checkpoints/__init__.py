"""Weights on disk: our own, MMF's M4C-Captioner, and pretrained parts."""
