"""From stored trials to means, intervals, comparisons and tables."""
