"""Scoring a trained model on held-out clips."""
