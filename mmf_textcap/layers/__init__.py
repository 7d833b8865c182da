"""The parts of networks, in plain PyTorch. `structures` has the legend of tensor shapes."""
