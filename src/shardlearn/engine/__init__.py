"""Shards of rows, and the places where they live."""
