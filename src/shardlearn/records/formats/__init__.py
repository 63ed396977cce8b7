"""One reader for each family of export files."""
