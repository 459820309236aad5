"""The study language: reading, checking and merging study files."""
