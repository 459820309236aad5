"""The Parquet record of finished trials, and what lies beside it."""
