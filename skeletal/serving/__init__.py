"""Trained models outside a sweep: their file, and running them on new recordings."""
