"""What to run: the study language, its expansion into trials, and the bundled studies."""
