"""Nested hyperparameter search with Optuna."""
