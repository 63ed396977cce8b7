"""Table files in and out, as Arrow batches."""
