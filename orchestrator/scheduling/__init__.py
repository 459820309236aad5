"""Cutting trials into packs, and running them through Ray Tune."""
