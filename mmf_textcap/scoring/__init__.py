"""Caption scores as pycocoevalcap computes them, without Java or torch."""
