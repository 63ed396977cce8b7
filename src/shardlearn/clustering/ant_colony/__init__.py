"""Ant colony clustering (Kao and Cheng; Ortiz Martin)."""
