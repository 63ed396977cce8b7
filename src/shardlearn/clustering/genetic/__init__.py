"""Genetic k-means (Jia, Guan and Li)."""
