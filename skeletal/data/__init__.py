"""Datasets as their publishers ship them, cut into windows and folds. Nothing here imports PyTorch."""
