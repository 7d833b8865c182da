"""M4C-Captioner, and through its settings CNMT, L-M4C and L-CNMT."""
