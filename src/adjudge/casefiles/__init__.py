"""Case files: JSON Lines, CSV, TSV, xlsx and Parquet."""
