"""Importing this package registers its model, its loss and its metric."""

from . import loss, metric, model

__all__ = ["loss", "metric", "model"]
