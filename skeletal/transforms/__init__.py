"""Pure batched tensor functions, used alike for training, test sets and figures."""
