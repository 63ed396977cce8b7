"""Bibliographic records: reading them, their similarity, and its tuning."""
