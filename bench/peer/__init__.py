"""holdfast's training and evaluation steps in PyTorch, as fast as we can make them. `compare.py` runs them."""
