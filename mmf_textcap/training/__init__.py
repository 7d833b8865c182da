"""Trains, evaluates and predicts with any model. It needs no MMF."""
