"""Parsers of single files. Each gives positions in the file's own axes and units, with NaN for a missing joint."""
