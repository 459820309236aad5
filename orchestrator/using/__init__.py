"""Bringing data in and taking models away."""
