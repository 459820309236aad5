"""A sweep from start to end: what is missing, running it, and recording it."""
